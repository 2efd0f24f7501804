package mesh_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestModelReadsSideBySideAndAsksForTheRest(t *testing.T) {
	t.Parallel()
	var restarts, requests atomic.Int32
	var reading sync.WaitGroup
	reading.Add(2)
	together := func(context.Context) (string, error) { reading.Done(); reading.Wait(); return "a lock", nil }
	k8s := mcpServer(t, map[string]func(context.Context) (string, error){
		"get_pods": together, "get_logs": together,
		"get_events": func(context.Context) (string, error) { return "", errors.New("forbidden") },
		"restart":    func(context.Context) (string, error) { return fmt.Sprint("restart ", restarts.Add(1)), nil },
	})
	script := callingOnce("k8s__get_pods", "k8s__restart {}", "k8s__get_logs {}", "k8s__get_events {}")
	servers := fmt.Sprintf("mcp: {k8s: {url: %s, allow: get_*}, gone: {url: 'http://%s'}}", k8s, testkit.FreeAddress(t))
	m := harness.Start(t, harness.Setup{Secrets: map[string]string{"KEY": "the-credential"}, Agent: "instructions: Be careful.\n" + approving +
		modelAgent(t, "api_key: {secret: KEY}, "+servers, func(w http.ResponseWriter, r modelRequest) {
			testkit.Contains(t, r.Header.Get("Authorization")+r.Messages[0].Content+r.Messages[1].Content, "Bearer the-credential", "The verdict", "Be careful.", "eu-1")
			// The approved call has run by now, and the turn must not run it again.
			if requests.Add(1) == 2 {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			script(w, r)
		})})
	incident, code := asking(m, "Q1")
	testkit.Contains(t, onlyNote(t, m, "Q1"), "k8s__restart {}", "Not checked: the MCP server gone could not be reached")
	equal(t, restarts.Load(), 0)
	m.Send("annotated", incident, "approve "+code)
	awaitNote(m, "Q1", "a lock | a lock | FAILED, so this is not evidence: forbidden | restart 1")
	equal(t, m.Session("pagerduty:Q1").GetLastTurn().GetUsage(), &sessionv1.Usage{Model: "sleuth", Requests: 1, InputTokens: 100, OutputTokens: 10})
	testkit.Contains(t, m.Do(http.MethodGet, "/metrics", nil, "X-Api-Key", harness.AdminToken).Body,
		`gen_ai_client_token_usage_sum{gen_ai_operation_name="chat",gen_ai_provider_name="openai",gen_ai_request_model="sleuth",gen_ai_token_type="input"} 200`)
	testkit.Contains(t, m.Check(true), "the MCP server gone could not be reached")
}

func TestModelFailuresEndInAClearMessage(t *testing.T) {
	t.Parallel()
	var cuts atomic.Int32
	m := harness.Start(t, withCallers(harness.Setup{Agent: modelAgent(t, "max_steps: 6", func(w http.ResponseWriter, r modelRequest) {
		switch said := r.Messages[1].Content; {
		case said == "key":
			http.Error(w, `{"error": {"message": "Incorrect API key"}}`, http.StatusUnauthorized)
		case said == "cut" && cuts.Add(1) == 1:
			emit(w, `{"choices": [{"delta": {"content": "Half"}}]}`)
		case said == "cut":
			modelSays(w, "Whole.")
		case said == "silent":
			modelSays(w, "")
		default:
			modelSays(w, "", said)
		}
	})}))
	postAs(m, "bot", "/v1/runbooks/77/tasks/1/start", "{}")
	for said, want := range map[string]string{
		"key":     "error: the model's provider answered HTTP 401, so check api_key: Incorrect API key",
		"cut":     "Whole. finished",
		"silent":  "error: the model gave no answer",
		"explode": `error: the model keeps making tool calls that cannot run: no tool named "explode"`,
	} {
		testkit.Contains(t, runAs(m, "bot", bytes.Replace(thread("", said), []byte(`"t"`), agui.JSON(said), 1)).story(), want)
	}
	testkit.Contains(t, runAs(m, "bot", thread(`"session": "runbook:77:1",`, `list_tasks {"a`)).story(), "the arguments of list_tasks are not a JSON object")
}

func TestModelLimits(t *testing.T) {
	t.Parallel()
	k8s := mcpServer(t, map[string]func(context.Context) (string, error){"logs": answering(strings.Repeat("é", 100_000))})
	for limits, want := range map[string]string{"max_steps: 12": "its limit of 12 steps", "max_tokens: 300": "its limit of 300 tokens"} {
		m := harness.Start(t, harness.Setup{Agent: postingNotes + modelAgent(t, limits+", context_tokens: 4000, max_tool_output: 2000, mcp: {k8s: {url: "+k8s+", allow: ['*']}}",
			func(w http.ResponseWriter, r modelRequest) {
				if r.Size > 14_000 || !strings.Contains(r.Messages[1].Content, "latency-key") || len(append(r.results(), "")[0]) > 2000 {
					t.Errorf("a request of %d bytes does not fit, or has lost the incident", r.Size)
				}
				if r.ToolChoice == "none" {
					modelSays(w, "Too many logs.")
				} else {
					modelSays(w, "Once more.", "k8s__logs")
				}
			})})
		m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
		equal(t, onlyNote(t, m, "Q1"), "Too many logs.\n\n(The investigation stopped at "+want+".)")
	}
}

func TestBuiltInToolsActOnlyOnTheirOwnIncident(t *testing.T) {
	t.Parallel()
	// If the resolve's webhook came back first, it would void the call that follows.
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) {})
	unheard := sandbox.Options{Webhook: func() (string, string) { return elsewhere, "" }}
	m := harness.Start(t, withCallers(harness.Setup{Sandbox: unheard, Agent: postingNotes + modelAgent(t, "",
		callingOnce("get_incident", "list_alerts", "list_notes", "list_earlier_incidents", `resolve_incident {"id": "Q2"}`, "acknowledge_incident"))}))
	m.Pager.Open("Q2")
	_, code := asking(m, "Q1")
	equal(t, m.Pager.Count(http.MethodPut, ""), 0)
	decideAs(m, "responder", code, "ALLOW_ONCE")
	awaitNote(m, "Q1", "acknowledging would reopen it")
	testkit.Contains(t, m.Pager.Notes("Q1")[1], `"id":"Q1"`, "eu-1")
	equal(t, []int{m.Pager.Count(http.MethodPut, "/Q1"), m.Pager.Count(http.MethodPut, "")}, []int{1, 1})
}

func TestModelKnowsItsRunbook(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Agent: modelAgent(t, "", func(w http.ResponseWriter, r modelRequest) {
		if strings.Contains(r.Messages[0].Content, "Task: 1 Check the database") {
			modelSays(w, "It is a lock.")
		} else {
			callingOnce(`get_task_reply {"task": 1}`)(w, r)
		}
	})}))
	startTask(m, 1, "go", `"name": "Check the database"`)
	m.Await(taskLog(1), "turn_ended")
	startTask(m, 2, "go", "")
	equal(t, m.Await(taskLog(2), "turn_ended").GetTurnEnded().GetReply(), `{"text":"It is a lock."}`)
}

func TestResolveVoidsTheRestOfABatch(t *testing.T) {
	t.Parallel()
	draining, drained := make(chan struct{}), make(chan struct{})
	k8s := mcpServer(t, map[string]func(context.Context) (string, error){
		"drain":       func(context.Context) (string, error) { close(draining); <-drained; return "drained", nil },
		"pods.delete": answering("deleted"),
	})
	m := harness.Start(t, withCallers(harness.Setup{Agent: postingNotes + "approvals: {high_impact: [dr*, k8s__pods.delete]}\n" +
		modelAgent(t, "mcp: {k8s: {url: "+k8s+", allow: '*'}}", func(w http.ResponseWriter, r modelRequest) {
			callingOnce("k8s__drain", r.Tools[len(r.Tools)-1].Function.Name)(w, r)
		})}))
	incident, code := asking(m, "Q1")
	equal(t, strings.Count(onlyNote(t, m, "Q1"), "HIGH IMPACT"), 2)
	decideAs(m, "responder", code, "ALLOW_ONCE")
	testkit.Receive(t, draining)
	m.Send("resolved", incident, "")
	close(drained)
	awaitNote(m, "Q1", "drained | FAILED, so this is not evidence: This call was not approved")
}

func TestModelSeesTheForwardedPayload(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{
		Agent:   modelAgent(t, "", func(w http.ResponseWriter, r modelRequest) { modelSays(w, r.Messages[len(r.Messages)-1].Content) }),
		Secrets: map[string]string{"CUTOVER": "cutover-token"},
		Extra:   "callers: {cutover: {token: {secret: CUTOVER}, scopes: [chat], forward_payload: [stage]}}",
	})
	seen := runAs(m, "cutover", thread(`"stage": "fail-back", "vault": "opaque-value",`, "hi")).story()
	testkit.Contains(t, seen, "fail-back")
	testkit.Lacks(t, seen, "opaque-value")
}
