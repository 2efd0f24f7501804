package mesh_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

const incidentUID = "11111111-1111-4111-8111-111111111111"

// solidPingEvent is the request that SolidPing makes for an event of one incident.
func solidPingEvent(event, status string) []byte {
	return rpc("SendMessage", atOnce(`{"message": {"messageId": "of-`+event+`", "contextId": "`+incidentUID+`", "role": "ROLE_USER", "parts": [
		{"text": "api-health is down. You can use the MCP tools."},
		{"data": {"incidentUid": "`+incidentUID+`", "checkUid": "c1", "checkSlug": "api-health", "orgSlug": "acme", "eventType": "incident.`+event+`",
			"status": "`+status+`", "failureReason": "HTTP 500", "startedAt": "2026-10-18T09:12:00Z", "resolvedAt": "",
			"dashboardUrl": "https://solidping.example/d", "mcpUrl": "https://solidping.example/api/v1/mcp"}}]}}`))
}

// quiet fails unless the answer is a message with no text, for which SolidPing posts nothing.
func (a rpcAnswer) quiet(t *testing.T) {
	t.Helper()
	testkit.Contains(t, string(a.Result), `{"message":`)
	testkit.Lacks(t, string(a.Result), `"text"`)
}

const cutForSolidPing = " [cut]\n\nThe rest: " + harness.PublicURL + "/#/sessions/responder/caller:bot:" + incidentUID

func TestSolidPingsSequence(t *testing.T) {
	t.Parallel()
	calls, release := make(chan a2aCall, 10), make(chan struct{})
	m := harness.Start(t, withCallers(harness.Setup{Agent: polling(a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		calls <- call
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return `"result": {"task": ` + strings.Replace(finished, " a lock.", strings.Repeat("<", 400_000), 1) + `}`
	}))}))
	const key = "caller:bot:" + incidentUID

	task := callAs(m, "bot", solidPingEvent("created", "active"), "A2A-Version", "1.0").task(t)
	equal(t, callAs(m, "bot", solidPingEvent("created", "active")).task(t).ID, task.ID)
	call := testkit.Receive(t, calls)
	testkit.Contains(t, call.prompt(), "api-health is down. You can use the MCP tools.")
	equal(t, len(call.Params.Message.Parts[1].Data), 11)
	equal(t, call.Params.Message.Parts[1].Data["mcpUrl"], "https://solidping.example/api/v1/mcp")
	equal(t, callAs(m, "bot", rpc("GetTask", byID(task.ID))).task(t).Status.State, a2a.TaskStateWorking)
	equal(t, m.Session(key).GetIncident().GetTitle(), "api-health: HTTP 500")

	callAs(m, "bot", solidPingEvent("acknowledged", "acknowledged")).quiet(t)
	close(release)
	m.Await(&ingressv1.ReceiveResponse{Session: key}, "turn_ended")
	polled := callAs(m, "bot", rpc("GetTask", byID(task.ID)))
	equal(t, []int{len(polled.task(t).Artifacts), len(polled.task(t).Artifacts[0].Parts), len(polled.task(t).Artifacts[0].Parts[0].Text()), len(polled.Result) >> 19}, []int{1, 1, 4096, 0})
	testkit.Contains(t, polled.task(t).Artifacts[0].Parts[0].Text(), "<"+cutForSolidPing)

	callAs(m, "bot", solidPingEvent("resolved", "resolved")).quiet(t)
	callAs(m, "bot", solidPingEvent("unacknowledged", "active")).quiet(t)
	equal(t, m.Session(key).GetIncident().GetStatus(), "resolved")
	callAs(m, "bot", solidPingEvent("reopened", "active")).task(t)
	testkit.Contains(t, testkit.Receive(t, calls).prompt(), "Status: triggered", "incident.resolved")
}

func TestSolidPingsRulesAndLateEvents(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Agent: `
brief: {}
channels: {solidping: {rules: [{when: 'event.type == "incident.resolved" && incident.service.name == "api-health" && payload.orgSlug == "acme"'}]}}`}))
	callAs(m, "bot", solidPingEvent("resolved", "resolved")).task(t)
	callAs(m, "bot", solidPingEvent("created", "active")).quiet(t)
	equal(t, m.Session("caller:bot:"+incidentUID).GetIncident().GetStatus(), "resolved")
	testkit.Contains(t, m.Log("caller:bot:"+incidentUID), "it came after the incident was resolved")
}

func TestSolidPingGetsACommentOnlyForWhatPollingMissed(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var comments []string
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case r.Header.Get("Authorization") != "Bearer solidping-token" || !strings.HasPrefix(r.URL.Path, "/api/v1/orgs/acme/incidents/"+incidentUID):
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, `{"data": [{"uid": "e1", "payload": {"text": %q}}]}`, comments[0])
		default:
			var comment struct{ Text string }
			_ = json.NewDecoder(r.Body).Decode(&comment)
			comments = append(comments, comment.Text)
			w.WriteHeader(http.StatusBadGateway) // It is saved all the same.
		}
	})
	m := harness.Start(t, withCallers(harness.Setup{
		Agent: ownAgent + "channels: {solidping: {callers: [bot]}}\nnotify: [{solidping: {url: " + url + ", polls_for: 3s}}]",
		Lease: 2 * time.Second, Secrets: map[string]string{"SOLIDPING_TOKEN": "solidping-token"},
	}))
	session := &ingressv1.ReceiveResponse{Session: "caller:bot:" + incidentUID}

	callAs(m, "bot", solidPingEvent("created", "active"))
	replying(m, strings.Repeat("é", 5000))
	missed := m.Await(session, "delivered")
	equal(t, missed.GetDelivered().GetReceipt(), "e1")

	waiting := bytes.Replace(solidPingEvent("reopened", "active"), []byte("true"), []byte("false"), 1)
	callAs(m, "bot", waiting).task(t)
	testkit.Contains(t, m.Await(harness.After(session, missed), "delivered").GetDelivered().GetReceipt(), "fetched it itself")
	mu.Lock()
	defer mu.Unlock()
	equal(t, []any{len(comments), len(comments[0]) <= 4096, strings.HasSuffix(comments[0], "é"+cutForSolidPing)}, []any{1, true, true})
}

func TestAnotherCallerCannotPassForSolidPing(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Agent: "brief: {}\nnotify: [{worker: {queue: audit}}]"}))
	callAs(m, "bot", bytes.Replace(solidPingEvent("created", "active"), []byte("true"), []byte("false"), 1)).task(t)
	claimed, err := sessionv1.NewWorkServiceClient(m.Conn).Claim(t.Context(), &sessionv1.ClaimRequest{Queue: "audit", Max: 1})
	testkit.Must(t, err)
	equal(t, len(claimed.GetWork()), 0)
	equal(t, m.Session("caller:bot:"+incidentUID).GetIncident().GetAlertKey(), "")
}

func TestSolidPingIsToldToDecideByCommand(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Agent: ownAgent + "channels: {solidping: {callers: [bot]}}"}))
	m.Work(worker.Turns, func(_ context.Context, turn *worker.Work) error {
		return turn.Ask(strings.Repeat("x", 5000), &sessionv1.ToolCall{Id: "1", Name: "terminate", Arguments: "{}"})
	})
	task := callAs(m, "bot", bytes.Replace(solidPingEvent("created", "active"), []byte("true"), []byte("false"), 1)).task(t)
	equal(t, task.Status.State, a2a.TaskStateInputRequired)
	testkit.Contains(t, task.Status.Message.Parts[0].Text(), "terminate", "incidentmesh approvals approve ", "x"+cutForSolidPing)
	equal(t, len(task.Status.Message.Parts[0].Text()), 4096)
	testkit.Lacks(t, task.Status.Message.Parts[0].Text(), "message on this task")
}
