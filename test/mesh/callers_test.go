package mesh_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

// withCallers adds callers whose tokens are their names and "-token".
func withCallers(setup harness.Setup) harness.Setup {
	setup.Extra += `
callers:
  bot: {token: {secret: BOT}, scopes: [chat]}
  responder: {token: {secret: RESPONDER}, scopes: [read, chat, approve]}
  viewer: {token: {secret: VIEWER}, scopes: [read], agents: [responder]}`
	secrets := map[string]string{"BOT": "bot-token", "RESPONDER": "responder-token", "VIEWER": "viewer-token"}
	maps.Copy(secrets, setup.Secrets)
	setup.Secrets = secrets
	return setup
}

func as(caller string) []string { return []string{"Authorization", "Bearer " + caller + "-token"} }

func TestScopesAndAgentsLimitACaller(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Extra: "default_agent: responder", Others: "second: {brief: {}}"}))
	m.Send("triggered", m.Pager.Open("Q1"), "")
	for _, c := range []struct {
		caller, request, body string
		want                  int
	}{
		{"bot", "POST /v1/sessions/caller:bot:1/messages", `{"text": "hi", "agent": "second"}`, 200},
		{"bot", "GET /v1/sessions", "", 403},
		{"bot", "POST /v1/sessions/pagerduty:Q1/messages", `{"text": "hi"}`, 403},
		{"bot", "POST /v1/sessions/pagerduty:Q1/stop", "", 403},
		{"viewer", "GET /v1/sessions/pagerduty:Q1", "", 200},
		{"viewer", "GET /v1/sessions/caller:bot:1?agent=second", "", 403},
		{"viewer", "GET /v1/sessions/caller:bot:1/watch?agent=second", "", 403},
		{"viewer", "GET /v1/sessions?agent=second", "", 403},
		{"viewer", "POST /v1/a2a", "{}", 403},
		{"responder", "POST /v1/sessions/pagerduty:Q1/messages", `{"text": "hi"}`, 200},
		{"responder", "POST /v1/sessions/pagerduty:QNONE/messages", `{"text": "hi"}`, 404},
		{"responder", "POST /v1/sessions/caller:bot:1/messages", `{"text": "hi", "agent": "second"}`, 403},
		{"responder", "POST /v1/dead-letters/x/redrive", "", 403},
		{"nobody", "POST /v1/a2a", "{}", 401},
		{"nobody", "GET /second/.well-known/agent-card.json", "", 200},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if got := m.Do(method, path, []byte(c.body), as(c.caller)...); got.Status != c.want {
			t.Errorf("%s: %s got %v, want %d", c.caller, c.request, got, c.want)
		}
	}
	testkit.Contains(t, m.Do(http.MethodGet, "/v1/sessions", nil, as("responder")...).Body, "caller:bot:1")
	testkit.Lacks(t, m.Do(http.MethodGet, "/v1/sessions?among=second", nil, as("viewer")...).Body, "caller:bot:1")

	m.SetSecret("VIEWER", "responder-token")
	equal(t, m.Do(http.MethodGet, "/v1/sessions", nil, as("responder")...).Status, http.StatusServiceUnavailable)
	testkit.Contains(t, m.Check(false), "error: the callers responder and viewer have the same token")
}
