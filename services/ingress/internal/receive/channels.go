package receive

import (
	"errors"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source/alertmanager"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source/grafana"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source/pagerduty"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source/webhook"
)

// A channel is one webhook route of one agent.
type channel struct {
	intake.Channel
	source source.Source
}

func (c *channel) attributes() metric.AddOption {
	return metric.WithAttributes(attribute.String("agent", c.Agent), attribute.String("source", c.Name))
}

// channelsOf builds an agent's channels. A new source is added here.
func channelsOf(env *host.Env, in *intake.Intake, agent string) ([]*channel, error) {
	var (
		settings = env.Config.GetAgents()[agent]
		at       = env.Config.At("agents", agent, "channels")
		channels []*channel
		problems []error
	)
	add := func(at config.Place, name string, src source.Source, specs []*configv1.Rule) {
		c, err := in.AddChannel(at, agent, name, specs, src.Types())
		channels, problems = append(channels, &channel{c, src}), append(problems, err)
	}
	groups := func(name string) alertmanager.Groups {
		return alertmanager.Groups{Agent: agent, Channel: name, Sessions: sessionv1.NewSessionServiceClient(env.SessionConn)}
	}

	if c := settings.GetChannels().GetPagerduty(); c != nil {
		add(at, config.PagerDuty, pagerduty.New(env, agent, c), c.GetRules())
	}
	if c := settings.GetChannels().GetAlertmanager(); c != nil {
		add(at, config.Alertmanager, &alertmanager.Source{Groups: groups(config.Alertmanager), Config: c, Secrets: env.Secrets}, c.GetRules())
	}
	if c := settings.GetChannels().GetGrafana(); c != nil {
		add(at, config.Grafana, &grafana.Source{Groups: groups(config.Grafana), Config: c, Secrets: env.Secrets}, c.GetRules())
	}
	generic := settings.GetChannels().GetWebhook()
	for _, name := range slices.Sorted(maps.Keys(generic)) {
		src, err := webhook.New(at.At("webhook", name), name, generic[name], env.Secrets)
		problems = append(problems, err)
		add(at.At("webhook"), name, src, generic[name].GetRules())
	}
	return channels, errors.Join(problems...)
}

// Check reports what would keep a channel from taking deliveries or being of use.
func (s *Server) Check() []host.Finding {
	var findings []host.Finding
	for _, name := range s.env.Config.AgentNames() {
		if len(s.channels[name]) == 0 && len(s.env.Config.GetCallers()) == 0 {
			findings = append(findings, host.Warning.Findingf(name, "it has no channels, so no webhook can wake it"))
		}
		for _, c := range s.channels[name] {
			subject := c.Agent + "/" + c.Name
			_, err := source.SigningSecrets(s.env.Secrets, c.source.Secret())
			switch {
			case errors.Is(err, source.ErrNoSecret):
				findings = append(findings, host.Warning.Findingf(subject, "%v; `serve` answers 503 until it is", err))
			case err != nil:
				findings = append(findings, host.Failure.Findingf(subject, "%v; every delivery is refused", err))
			}
			if len(c.Route.GetQueues()) == 0 {
				findings = append(findings, host.Warning.Findingf(subject, "findings have nowhere to go but the session; add a sink under `notify`, or for PagerDuty set `deliver_replies: true`"))
			}
		}
	}
	return findings
}
