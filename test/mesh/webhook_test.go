package mesh_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

const (
	route = "/v1/channels/pagerduty"
	ping  = `{"event": {"id": "ping-1", "event_type": "pagey.ping", "resource_type": "pagey", "agent": null, "data": {"type": "ping", "message": "Hello"}}}`
)

func TestTriggerBecomesExactlyOneNote(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{})
	neighbour := m.Pager.Open("Q0")
	neighbour.Title = "Disk *full* on <db_1>"
	m.Send("acknowledged", neighbour, "")
	trigger := harness.Delivery(t, "triggered", m.Pager.Open("Q1"), "")

	taken := m.Post(trigger)
	equal(t, taken.GetDecision(), "turn")
	m.Await(taken, "delivered")
	echo := m.Await(taken, "message").GetMessage()
	equal(t, echo.GetAction(), sessionv1.Action_ACTION_SKIP)
	equal(t, m.Post(trigger).GetDecision(), "duplicate")

	testkit.Contains(t, onlyNote(t, m, "Q1"), "Checkout API p99 latency", `{"region":"eu-1"}`, "Also open on Checkout API", "Disk *full* on <db_1>", "not a model")
	session := m.Session("pagerduty:Q1")
	equal(t, session.GetTurns(), 1)
	equal(t, session.GetTurnState(), sessionv1.TurnState_TURN_STATE_IDLE)
	equal(t, m.Pager.Count(http.MethodPost, "/notes"), 1)
}

func TestEveryIncidentEventFindsItsSession(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + "channels: {pagerduty: {rules: [{when: 'event.type != \"\"', do: record, message: '{{ event.family }}'}]}}"})
	incident, families := sandbox.NewIncident("Q1"), map[string]int{}
	for _, kind := range pagerduty.EventTypes() {
		equal(t, m.Send(strings.TrimPrefix(kind.Name, "incident."), incident, "words").GetSession(), "pagerduty:Q1")
	}
	for _, event := range m.Events("pagerduty:Q1") {
		families[event.GetMessage().GetPrompt()]++
		if event.GetMessage().GetPrompt() != "incident" && event.GetMessage().GetText() == "" {
			t.Errorf("%s tells the agent nothing", event.GetMessage().GetType())
		}
	}
	equal(t, families, map[string]int{"incident": 11, "note": 1, "responder": 2, "other": 12})
	equal(t, m.Keys(), []string{"pagerduty:Q1"})
}

func TestByDefaultOnlyTriggerAndReopenStartATurn(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	var starters []string
	for _, kind := range pagerduty.EventTypes() {
		if taken := m.Send(strings.TrimPrefix(kind.Name, "incident."), sandbox.NewIncident("Q1"), ""); taken.GetDecision() != "record" {
			starters = append(starters, kind.Name+" "+taken.GetDecision())
		}
	}
	equal(t, starters, []string{"incident.triggered turn", "incident.reopened turn"})
}

// These bodies are written by hand, so that the sandbox's types are not checked against themselves.
func TestIncidentIDIsFoundWhereverItSits(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	for i, c := range []struct{ eventType, data, want string }{
		{"annotated", `{"id": "PNOTE", "type": "incident_note", "content": "hi", "trimmed": true, "incident": {"id": "Q1", "summary": null}}`, "Q1"},
		{"role.assigned", `{"incident_role_assignments": [{"assignee": null, "role": {"summary": "Lead"}, "incident": {"id": "Q2"}}]}`, "Q2"},
		{"custom_field_values.updated", `{"incident": {"id": "Q3"}, "custom_fields": [{"name": "env", "value": ["a", "b"]}]}`, "Q3"},
		{"triggered", `{"id": "Q4", "incident_key": null, "priority": null, "status": "triggered"}`, "Q4"},
		{"triggered", `{"id": "Q5", "incident_key": null, "priority": null, "status": "triggered"}`, "Q5"},
		{"resolved", `{"id": "Q6", "status": "resolved", "resolve_reason": "a string, as in v2", "number": "seven", "created_at": "soon"}`, "Q6"},
		{"triggered", `{"id": "Q7", "status": "snoozed", "teams": {}, "assignees": [null]}`, "Q7"},
	} {
		body := fmt.Appendf(nil, `{"event": {"id": "%d", "event_type": "incident.%s", "agent": {"id": "P1", "type": "new_kind_reference"}, "data": %s}}`, i, c.eventType, c.data)
		equal(t, m.Post(body).GetSession(), "pagerduty:"+c.want)
	}
	equal(t, len(m.Keys()), 7)
}

func TestWhatIsAuthenticButUnusableGets2xxAndAReason(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{})
	bodies := []string{ping, `{"event": {"id": "x", "event_type": "incident.annotated", "data": {"id": "PNOTE"}}}`,
		`{"event": {"id": "y", "event_type": "incident.invented", "data": {"id": "Q1"}}}`, `{"messages": []}`, `[1]`, `{"event": `, ``}
	for i := range 3 {
		bodies = append(bodies, fmt.Sprintf(`{"event": {"id": "s%d", "event_type": "service.updated", "data": {"id": "PSVC", "type": "service"}}}`, i))
	}
	for _, body := range bodies {
		equal(t, m.Post([]byte(body)).GetSession(), "")
	}
	equal(t, len(m.Keys()), 0)
	ignored := m.Do(http.MethodGet, "/v1/ignored-events", nil, "X-Api-Key", harness.AdminToken).Body
	equal(t, strings.Count(ignored, `"reason"`), len(bodies))
	testkit.Contains(t, ignored, "pagey.ping", "names no incident", "not JSON")
}

func TestSignatureIsOverTheExactBytes(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	body := []byte("\uFEFF" + strings.ReplaceAll(string(harness.Delivery(t, "triggered", sandbox.NewIncident("Q1"), "")), "\n", "\r\n") + " \n")
	good, bad := pagerduty.Sign(harness.SigningSecret, body), pagerduty.Sign("another", body)
	for _, header := range []string{"", bad, "v2=" + good[3:], good[3:], "v1=zz", pagerduty.Sign(harness.SigningSecret, bytes.TrimSpace(body))} {
		equal(t, m.Do(http.MethodPost, route, body, pagerduty.SignatureHeader, header).Status, http.StatusUnauthorized)
	}
	// Metadata from outside is dropped.
	equal(t, m.Do(http.MethodPost, route, body, "Grpc-Metadata-Http-X-PagerDuty-Signature", good).Status, http.StatusUnauthorized)
	equal(t, len(m.Keys()), 0)

	for _, headers := range [][]string{
		{pagerduty.SignatureHeader, good, "Content-Type", "application/x-www-form-urlencoded"},
		{pagerduty.SignatureHeader, "v2=abc, " + bad + ", " + good},
		{pagerduty.SignatureHeader, bad, pagerduty.SignatureHeader, good},
	} {
		equal(t, m.Taken(m.Do(http.MethodPost, "/responder"+route, body, headers...)).GetSession(), "pagerduty:Q1")
	}
	equal(t, m.Do(http.MethodPost, "/nobody"+route, body).Status, http.StatusNotFound)
	equal(t, m.Do(http.MethodPost, "/v1/channels/grafana", body).Status, http.StatusNotFound)
}

func TestSigningSecretsRotateWithoutARestart(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{
		Agent:   ownAgent + "channels: {pagerduty: {webhook_secret: {secret: RENAMED}}}",
		Secrets: map[string]string{"RENAMED": " as is "},
	})
	statuses := func(secrets ...string) (got []int) {
		for _, secret := range secrets {
			got = append(got, m.Signed(secret, []byte(ping)).Status)
		}
		return got
	}
	equal(t, statuses(" as is ", "as is", harness.SigningSecret), []int{202, 401, 401})

	// As Notepad saves it.
	testkit.Must(t, os.WriteFile(filepath.Join(m.Options.Secrets.Dir, "RENAMED"), []byte("\uFEFFold \r\n\r\n  new\r\n"), 0o600))
	equal(t, statuses("old", "new", "old \r\n\r\n  new", ""), []int{202, 202, 401, 401})
	m.SetSecret("RENAMED", "new")
	equal(t, statuses("old", "new"), []int{401, 202})

	lines := slices.Repeat([]string{"other"}, 31)
	m.SetSecret("RENAMED", strings.Join(append(lines, "last"), "\n"))
	equal(t, statuses("last"), []int{202})
	m.SetSecret("RENAMED", strings.Join(append(lines, "last", "one too many"), "\n"))
	equal(t, statuses("other", "last"), []int{503, 503})
	testkit.Contains(t, m.Check(false), "error: the secret RENAMED has 33 lines")
}

func TestWithoutASigningSecret(t *testing.T) {
	t.Parallel()
	unset := map[string]string{config.PagerDutyWebhookSecret: ""}
	serving := harness.Start(t, harness.Setup{Secrets: unset})
	equal(t, serving.Do(http.MethodPost, route, []byte(ping)).Status, http.StatusServiceUnavailable)
	equal(t, serving.Signed("", []byte(ping)).Status, http.StatusServiceUnavailable)
	testkit.Contains(t, serving.Output.String(), "a setting needs attention", config.PagerDutyWebhookSecret)

	dev := harness.Start(t, harness.Setup{Secrets: unset, Dev: true})
	equal(t, dev.Do(http.MethodPost, route, []byte(ping)).Status, http.StatusAccepted)
	equal(t, dev.Do(http.MethodPost, route, []byte(ping), "X-Forwarded-For", "203.0.113.9").Status, http.StatusServiceUnavailable)
	equal(t, dev.Do(http.MethodPost, route, []byte(ping), "Origin", "https://elsewhere.example").Status, http.StatusForbidden)
	dev.SetSecret(config.PagerDutyWebhookSecret, "now-set")
	equal(t, dev.Do(http.MethodPost, route, []byte(ping)).Status, http.StatusUnauthorized)
}

func TestBodyLimit(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{})
	full := []byte(ping + strings.Repeat(" ", 1<<20-len(ping)))
	equal(t, m.Signed(harness.SigningSecret, full).Status, http.StatusAccepted)

	// Neither request is ever completed, so the answer cannot have waited for its end.
	for _, rest := range []string{
		"Content-Length: 1048577\r\n\r\n{",
		fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s \r\n", len(full)+1, full),
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", m.Options.Listen)
		testkit.Must(t, err)
		_, err = conn.Write([]byte("POST " + route + " HTTP/1.1\r\nHost: mesh\r\n" + rest))
		testkit.Must(t, err)
		testkit.Must(t, conn.SetReadDeadline(time.Now().Add(10*time.Second)))
		line, err := bufio.NewReader(conn).ReadString('\n')
		testkit.Must(t, err)
		testkit.Contains(t, line, " 413 ")
		testkit.Must(t, conn.Close())
	}
}

func TestRedisDownGets503AndNothingIsLost(t *testing.T) {
	t.Parallel()
	redis := testkit.StartRedis(t)
	m := harness.Start(t, harness.Setup{RedisURL: redis.URL()})
	trigger := harness.Delivery(t, "triggered", m.Pager.Open("Q1"), "")
	refusedQuickly := func() {
		t.Helper()
		began := time.Now()
		equal(t, m.Signed(harness.SigningSecret, trigger).Status, http.StatusServiceUnavailable)
		if took := time.Since(began); took > 3*time.Second {
			t.Errorf("the 503 took %s", took)
		}
	}
	redis.Signal(syscall.SIGSTOP)
	refusedQuickly()
	redis.Kill()
	refusedQuickly()
	equal(t, m.Do(http.MethodGet, "/readyz", nil).Status, http.StatusServiceUnavailable)
	equal(t, m.Do(http.MethodGet, "/healthz", nil).Status, http.StatusOK)

	redis.Restart()
	m.AwaitReady()
	m.Await(m.Post(trigger), "delivered")
	onlyNote(t, m, "Q1")
}
