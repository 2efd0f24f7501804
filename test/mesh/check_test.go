package mesh_test

import (
	"net/http"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestCheckWarnsOfWhatIsMissing(t *testing.T) {
	t.Parallel()
	complete := harness.Prepare(t, harness.Setup{})
	equal(t, complete.Check(false), "")
	equal(t, complete.Pager.Count(http.MethodGet, ""), 0)

	bare := harness.Prepare(t, harness.Setup{
		Agent:   "brief: {}\nchannels: {pagerduty: {}}",
		Secrets: map[string]string{config.PagerDutyToken: "", config.PagerDutyWebhookSecret: ""},
	})
	const unknownSelf = "warning: the secret PAGERDUTY_USER_ID is not set"
	testkit.Contains(t, bare.Check(false), "warning: the secret PAGERDUTY_WEBHOOK_SECRET is not set", unknownSelf, "warning: findings have nowhere to go")
	bare.SetSecret(config.PagerDutyUserID, "PBOT001")
	testkit.Lacks(t, bare.Check(false), unknownSelf)
}

func TestLiveCheck(t *testing.T) {
	t.Parallel()
	subscription := func(id, url string, disabled bool) pagerduty.Subscription {
		return pagerduty.Subscription{ID: id, Active: true, DeliveryMethod: pagerduty.DeliveryMethod{URL: url, TemporarilyDisabled: disabled}}
	}
	agent, calls := listeningAgent(t, "")
	m := harness.Prepare(t, harness.Setup{Agent: agent + postingNotes, Sandbox: sandbox.Options{Subscriptions: []pagerduty.Subscription{
		subscription("PGOOD", harness.PublicURL+"/responder"+route, false),
		subscription("PDOWN", harness.PublicURL+route, true),
		subscription("PTHEIRS", "https://other.example/hook", true),
	}}})
	findings := m.Check(true)
	testkit.Contains(t, findings, "ok: it answers", "ok: the token can read", "Mesh Bot (sandbox) (PMESHBT); this should be a bot user",
		"ok: subscription PGOOD is active", "error: PagerDuty has disabled subscription PDOWN", `ok: the agent is "sleuth" (A2A 1.0)`)
	testkit.Lacks(t, findings, "PTHEIRS")
	equal(t, len(calls)+m.Pager.Count(http.MethodPost, ""), 0)

	m.SetSecret(config.PagerDutyToken, sandbox.AccountKey)
	testkit.Contains(t, m.Check(true), "error: notes will be held")
	m.SetSecret(config.PagerDutyUserID, "PWRONG1")
	testkit.Contains(t, m.Check(true), "error: notes will be refused", "PAGERDUTY_FROM_EMAIL is not set")
	m.SetSecret(fromEmail, sandbox.BotEmail)
	testkit.Contains(t, m.Check(true), "warning: the token acts as Mesh Bot (sandbox) (PMESHBT), but only the events of PWRONG1")
	m.SetSecret(config.PagerDutyToken, "a-key-of-the-other-region")
	testkit.Contains(t, m.Check(true), "answered 401", "your account's region")
}
