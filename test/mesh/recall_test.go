package mesh_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

// fireTwice resolves a first incident after ten minutes, and returns the note on a second with its alert.
func fireTwice(t *testing.T, m *harness.Mesh) string {
	first := m.Pager.Open("Q1")
	first.CreatedAt = time.Now().Add(-10 * time.Minute).Format(time.RFC3339)
	m.Await(m.Send("triggered", first, ""), "delivered")
	m.Send("resolved", first, "")
	m.Send("annotated", first, "Resolution Note: killed the backup")
	m.Await(m.Send("triggered", m.Pager.Open("Q2"), ""), "delivered")
	return onlyNote(t, m, "Q2")
}

func TestEveryKindOfAgentIsGivenTheLastFiring(t *testing.T) {
	t.Parallel()
	const remark = "On Call wrote: Resolution Note: killed the backup"
	// Each agent finds a lock, unless it is told of that, and then says what it was told.
	recalling := func(prompt string) string {
		_, earlier, found := strings.Cut(prompt, "Earlier incident")
		if !found {
			return "It is a lock."
		}
		return earlier
	}
	agUI, _ := aguiAgent(t, func(w http.ResponseWriter, _ *http.Request, run aguiRun) {
		emit(w, textEvent(recalling(run.said())), runFinished)
	})
	for _, agent := range []string{
		polling(a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
			return taskIn("COMPLETED", strings.Trim(string(agui.JSON(recalling(call.prompt()))), `"`))
		})),
		"agui: {url: " + agUI + "}\n",
		modelAgent(t, "", func(w http.ResponseWriter, r modelRequest) { modelSays(w, recalling(r.Messages[1].Content)) }),
	} {
		testkit.Contains(t, fireTwice(t, harness.Start(t, harness.Setup{Agent: agent + postingNotes})), "resolved after 10m", "Finding then: It is a lock.", remark)
	}
	testkit.Contains(t, fireTwice(t, harness.Start(t, harness.Setup{})), "Fired before: Incident #", "resolved after 10m", "Finding: Incident #", remark)

	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	m.Work(worker.Turns, func(_ context.Context, turn *worker.Work) error {
		return turn.Reply("Before: " + append(turn.Earlier, nil)[0].GetFinding())
	})
	equal(t, fireTwice(t, m), "Before: Before:")
}

func TestOutsideAgentInvestigatesOverMCP(t *testing.T) {
	t.Parallel()
	agent, calls := listeningAgent(t, "It is a lock.")
	m := harness.Start(t, withCallers(harness.Setup{
		Agent: agent + `channels: {pagerduty: {deliver_replies: true, rules: [{when: 'event.text == "private"', do: skip}]}}`,
		Extra: "default_agent: responder", Others: "second: {brief: {}}",
	}))
	fireTwice(t, m)
	m.Send("annotated", sandbox.NewIncident("Q1"), "private")
	equal(t, (<-calls).Params.Message.Parts[1].Data["mcpUrl"], harness.PublicURL+"/mcp")
	equal(t, []int{m.Do(http.MethodPost, "/mcp", nil).Status, m.Do(http.MethodPost, "/mcp", nil, as("bot")...).Status}, []int{401, 403})

	client := connectMCP(m, "viewer")
	testkit.Contains(t, client("get_incident", `{"session": "pagerduty:Q2"}`), "eu-1", "It is a lock.")
	testkit.Contains(t, client("find_earlier_incidents", `{"session": "pagerduty:Q2"}`), "pagerduty:Q1", "killed the backup")
	events, open := client("list_incident_events", `{"session": "pagerduty:Q1"}`), client("list_open_incidents", `{}`)
	testkit.Contains(t, events, "killed the backup")
	testkit.Contains(t, open, "pagerduty:Q2")
	testkit.Lacks(t, events+open, "private", "pagerduty:Q1")
	testkit.Contains(t, client("list_open_incidents", `{"agent": "second"}`), "may not use the agent second")
	testkit.Contains(t, client("get_incident", `{"session": "none"}`), "has no session")
}

// connectMCP returns what calls a tool with the official client.
func connectMCP(m *harness.Mesh, caller string) func(tool, arguments string) string {
	transport := &http.Transport{}
	m.T.Cleanup(transport.CloseIdleConnections)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "sleuth"}, nil).Connect(m.T.Context(), &mcp.StreamableClientTransport{
		Endpoint: m.URL + "/mcp", HTTPClient: &http.Client{Transport: &oauth2.Transport{Base: transport, Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: caller + "-token"})}},
	}, nil)
	testkit.Must(m.T, err)
	m.T.Cleanup(func() { _ = session.Close() })
	return func(tool, arguments string) string {
		result, err := session.CallTool(m.T.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		testkit.Must(m.T, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
}
