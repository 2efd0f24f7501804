package pagerduty

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	pd "github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

// Check reports missing settings. If live, it also tries the token, names the
// self user, and looks at the subscriptions that post to one of the URLs.
func (c *Channel) Check(ctx context.Context, live bool, webhookURLs []string) []host.Finding {
	var (
		subject   = c.agent + "/" + config.PagerDuty
		settings  = c.client.config
		stated    []string
		infer     bool
		findings  []host.Finding
		_, unset  = c.client.credential()
		base, err = c.client.baseURL()
	)
	if err == nil {
		stated, infer, err = config.StatedSelfUsers(settings, c.client.credentials.Secrets)
	}
	if err = cmp.Or(err, config.CheckApprovers(settings, stated)); err != nil {
		return []host.Finding{host.Failure.Findingf(subject, "%v", err)}
	}
	if unset != nil {
		findings = append(findings, host.Warning.Findingf(subject, "%v, so no alert details are fetched and no note is posted", unset))
	}
	if len(stated) == 0 && (unset != nil || !infer) {
		findings = append(findings, host.Warning.Findingf(subject,
			"the secret %s is not set and no token stands in for it, so the mesh cannot tell its own actions from a person's", config.SelfUserSecret(settings)))
	}
	if !live || unset != nil {
		return findings
	}

	if err := c.client.do(ctx, http.MethodGet, "/incidents?limit=1", nil, nil); err != nil {
		return append(findings, host.Failure.Findingf(subject, "at %s: %v", base, err))
	}
	findings = append(findings, host.OK.Findingf(subject, "the token can read incidents at %s", base))
	findings = append(findings, c.checkSelfUser(ctx, subject, stated))
	return append(findings, c.checkSubscriptions(ctx, subject, webhookURLs)...)
}

// checkSelfUser looks the token's user up even if one is stated: the two should
// agree, and a token that is nobody needs a From address to write.
func (c *Channel) checkSelfUser(ctx context.Context, subject string, stated []string) host.Finding {
	self, err := c.self.lookUp(ctx)
	from, _ := c.client.from() // The lookup has read it too.
	approverErr := config.CheckApprovers(c.client.config, []string{self.ID})
	switch delivers := c.client.config.GetDeliverReplies(); {
	case err != nil:
		return host.Failure.Findingf(subject, "cannot look up the mesh's own user: %v", err)
	case approverErr != nil:
		return host.Failure.Findingf(subject, "%v", approverErr)
	case self.ID != "" && len(stated) > 0 && !slices.Contains(stated, self.ID):
		return host.Warning.Findingf(subject, "the token acts as %s (%s), but only the events of %s are skipped as echoes", self.Name, self.ID, strings.Join(stated, ", "))
	case self.ID != "":
		return host.OK.Findingf(subject, "the mesh acts as %s (%s); this should be a bot user, since all that it does is skipped as an echo", self.Name, self.ID)
	case delivers && len(stated) == 0:
		return host.Failure.Findingf(subject, "notes will be held: %s", self.Problem)
	case delivers && !strings.Contains(from, "@"):
		return host.Failure.Findingf(subject, "notes will be refused: %s", self.Problem)
	default:
		return host.Warning.Findingf(subject, "cannot tell whom the token writes as: %s", self.Problem)
	}
}

func (c *Channel) checkSubscriptions(ctx context.Context, subject string, webhookURLs []string) []host.Finding {
	subscriptions, _, err := list[pd.Subscription](ctx, c.client, "/webhook_subscriptions", "webhook_subscriptions", url.Values{}, maxOffset)
	if err != nil {
		return []host.Finding{host.Warning.Findingf(subject, "cannot list the webhook subscriptions: %v", err)}
	}
	var findings []host.Finding
	for _, s := range subscriptions {
		switch {
		case !slices.Contains(webhookURLs, s.DeliveryMethod.URL):
		case s.DeliveryMethod.TemporarilyDisabled:
			findings = append(findings, host.Failure.Findingf(subject,
				"PagerDuty has disabled subscription %s after failed deliveries, and drops its events; check the signing secret, then enable it again", s.ID))
		case !s.Active:
			findings = append(findings, host.Warning.Findingf(subject, "subscription %s is switched off", s.ID))
		default:
			findings = append(findings, host.OK.Findingf(subject, "subscription %s is active", s.ID))
		}
	}
	if len(findings) == 0 {
		return []host.Finding{host.Warning.Findingf(subject, "no webhook subscription posts to %s", webhookURLs[0])}
	}
	return findings
}
