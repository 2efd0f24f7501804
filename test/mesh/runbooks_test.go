package mesh_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func postAs(m *harness.Mesh, caller, path, body string) harness.Answer {
	return m.Do(http.MethodPost, path, []byte(body), as(caller)...)
}

func startTask(m *harness.Mesh, number int, prompt, task string) harness.Answer {
	return postAs(m, "bot", fmt.Sprint("/v1/runbooks/77/tasks/", number, "/start"), fmt.Sprintf(`{"prompt": %q, "task": {%s}}`, prompt, task))
}

func setTask(m *harness.Mesh, number int, state string) harness.Answer {
	return postAs(m, "bot", fmt.Sprint("/v1/runbooks/77/tasks/", number, "/state"), `{"state": "RUNBOOK_TASK_STATE_`+state+`"}`)
}

func taskLog(number int) *ingressv1.ReceiveResponse {
	return &ingressv1.ReceiveResponse{Session: fmt.Sprint("runbook:77:", number)}
}

// TestCutoversTwelveSteps is the list under "Test your custom agent" in Cutover's guide.
func TestCutoversTwelveSteps(t *testing.T) {
	t.Parallel()
	o := newOperator(t, true)
	m := harness.Start(t, withCallers(harness.Setup{Secrets: map[string]string{"KEY": "the-credential"}, Agent: `agui:
  url: ` + o.url + `
  dialect: cutover
  auth: {bearer: {secret: KEY}}
  headers: {X-Runbook: "{{Runbook.name}}"}
  payload: '{"task_id": {{Task.id}}, "runbook_id": {{Runbook.id}}, "task_name": "{{Task.name}}", "stage": "{{Task.stage}}"}'`}))
	const inTask = `"session": "runbook:77:4",`

	t.Log("1: the connection")
	testkit.Contains(t, m.Check(true), "AG-UI, cutover dialect")

	t.Log("2, 3: starting a task sends its prompt")
	equal(t, startTask(m, 4, "Check {{Task.name}}", `"name": "the \"db\"", "stage": "in-progress", "runbook": {"name": "Failover"}`).Status, http.StatusOK)
	run := testkit.Receive(t, o.runs)
	equal(t, run.history(), []string{`user:Check the "db"`})

	t.Log("7, 8: the payload, the credential and the headers")
	testkit.Contains(t, run.Body, `"task_id":4`, `"stage":"in-progress"`, `"runbook_id":77`, `"task_name":"the \"db\""`, `"thread_id":`, `"run_id":`, `"forwarded_props":{}`)
	equal(t, []string{run.Header.Get("Authorization"), run.Header.Get("X-Runbook"), run.Header.Get("Accept")}, []string{"Bearer the-credential", "Failover", "text/event-stream"})

	t.Log("4, 5, 9: a message, whose reply streams, with a tool call")
	equal(t, runAs(m, "responder", thread(inTask, "look")).story(), "Looking.[logs](a lock)A lock. finished")
	<-o.runs

	t.Log("6, 10: the history, and an approval")
	asked := runAs(m, "responder", thread(inTask, "look", "restart"))
	equal(t, (<-o.runs).history(), []string{
		`user:Check the "db"`, `assistant:Heard Check the "db"`, "user:look", "assistant:Looking.[logs]", "tool:a lock", "assistant:A lock.", "user:restart",
	})
	testkit.Contains(t, string(agui.JSON(asked)), agui.DeferredToolRequests)
	testkit.Contains(t, runAs(m, "responder", thread(inTask+`"deferred_tool_results": {"approvals": {"c1": true}},`, "look", "restart")).story(), "It is done.")
	run = <-o.runs
	equal(t, []any{run.history()[len(run.Messages)-1], run.Deferred.Approvals}, []any{"assistant:May I?[restart]", map[string]bool{"c1": true}})
	testkit.Contains(t, run.Body, `"tool_calls":`)

	t.Log("11: another task uses its replies")
	startTask(m, 5, "{{AgentResponse['1###4']}} | {{AgentResponse['###4']}}", "")
	equal(t, testkit.Receive(t, o.runs).said(), "Looking.\n\nA lock. | May I?\n\nIt is done.")

	t.Log("12: completing it makes the conversation read-only")
	equal(t, setTask(m, 4, "COMPLETED").Status, http.StatusOK)
	testkit.Contains(t, m.Do(http.MethodPost, "/v1/agui", thread(inTask, "look", "restart", "more"), as("responder")...).Body, "has been completed")
	testkit.Contains(t, m.Do(http.MethodGet, "/v1/sessions/runbook:77:4/events", nil, as("viewer")...).Body, "It is done.")
}

func TestInitialPrompt(t *testing.T) {
	t.Parallel()
	o := newOperator(t, false)
	m := harness.Start(t, withCallers(harness.Setup{Agent: o.yaml()}))
	for _, prompt := range []string{
		"{{ Task.title }}", "{{ SystemParameter['BOT'] }}", "{{ AgentResponse['###9'] }}", "{{ AgentResponse['4'] }}", "{% for i in (1..9) %}x{% endfor %}", "{{ open",
		"{{ Task.name\n| upcase }}", "{% ! " + strings.Repeat("{{ Task.id }}", 101) + " %}", "{{ Task.id" + strings.Repeat("| strip", 99) + " }}",
	} {
		testkit.Contains(t, startTask(m, 1, prompt, "").Body, "Initial prompt could not be resolved")
	}
	testkit.Contains(t, startTask(m, 1, strings.Repeat("{{ Task.description }}", 100), `"description": "`+strings.Repeat("x", 16000)+`"`).Body, "more than 1 MiB")
	equal(t, len(m.Keys()), 0)

	startTask(m, 1, " ", "")
	startTask(m, 2, "{{ Task.name }}", `"name": "{{ Task.id }}"`)
	m.Await(taskLog(2), "turn_ended")
	setTask(m, 2, "COMPLETED")
	testkit.Contains(t, startTask(m, 2, "again", "").Body, "RUNNING")
	startTask(m, 3, "{{ AgentResponse['0###2'] }}", "")
	equal(t, []string{testkit.Receive(t, o.runs).said(), testkit.Receive(t, o.runs).said()}, []string{"{{ Task.id }}", "Heard {{ Task.id }}"})
	testkit.Contains(t, postAs(m, "bot", "/v1/runbooks/other/tasks/1/start", `{"prompt": "{{ AgentResponse['###2'] }}"}`).Body, "could not be resolved")
}

func TestPauseInterruptsAndEachStateRefusesInItsOwnWords(t *testing.T) {
	t.Parallel()
	agent, _ := holding(t)
	m := harness.Start(t, withCallers(harness.Setup{Agent: agent}))
	say := func() string { return postAs(m, "bot", "/v1/sessions/runbook:77:1/messages", `{"text": "hi"}`).Body }
	testkit.Contains(t, say(), "start the task")
	startTask(m, 1, "why?", "")
	m.Await(taskLog(1), "text_delta")
	testkit.Contains(t, startTask(m, 2, "{{ AgentResponse['###1'] }}", "").Body, "0 settled turns")
	setTask(m, 1, "PAUSED")
	equal(t, m.Await(taskLog(1), "turn_ended").GetTurnEnded(), &sessionv1.TurnEnded{
		Outcome: sessionv1.Outcome_OUTCOME_CANCELED, Reply: "The cause is", Reason: "the task was paused by bot",
	})
	testkit.Contains(t, say(), "while the task is paused")
	setTask(m, 1, "RUNNING")
	testkit.Contains(t, say(), "turn_")
	for _, state := range []string{"COMPLETED", "SKIPPED", "ABANDONED", "CANCELED"} {
		startTask(m, 1, "", "")
		setTask(m, 1, state)
		testkit.Contains(t, say(), "has been "+strings.ToLower(state))
		testkit.Contains(t, setTask(m, 1, "RUNNING").Body, "has ended")
	}
	equal(t, postAs(m, "viewer", "/v1/runbooks/77/state", `{"state": "RUNBOOK_TASK_STATE_PAUSED"}`).Status, http.StatusForbidden)
}

func TestRehearsalSkipsOrDeliversNothing(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{
		Agent: "brief: {}\nexecute_in_rehearsal: true\nnotify: [{worker: {queue: audit}}]", Extra: "default_agent: responder", Others: "careful: {brief: {}}",
	}))
	testkit.Contains(t, postAs(m, "bot", "/v1/runbooks/77/tasks/3/start", `{"agent": "careful", "prompt": "go", "task": {"rehearsal": true}}`).Body, "SKIPPED_IN_REHEARSAL")
	testkit.Contains(t, postAs(m, "bot", "/v1/sessions/runbook:77:3/messages", `{"agent": "careful", "text": "hi"}`).Body, "unavailable in rehearsal")
	startTask(m, 1, "go", `"rehearsal": true`)
	startTask(m, 2, "go", "")
	m.Await(taskLog(1), "turn_ended")
	m.Await(taskLog(2), "turn_ended")
	claimed, err := sessionv1.NewWorkServiceClient(m.Conn).Claim(t.Context(), &sessionv1.ClaimRequest{Agent: "responder", Queue: "audit", Max: 9})
	testkit.Must(t, err)
	equal(t, []any{len(claimed.GetWork()), claimed.GetWork()[0].GetSession().GetKey()}, []any{1, "runbook:77:2"})
}

func TestRehearsalApprovesNothingLive(t *testing.T) {
	t.Parallel()
	o := newOperator(t, true)
	m := harness.Start(t, withCallers(harness.Setup{Agent: o.yaml() + "execute_in_rehearsal: true"}))
	open := func() (code string) {
		testkit.Eventually(t, "an approval is open", func() bool { code = m.Session("runbook:77:1").GetOpenApproval(); return code != "" })
		return code
	}
	startTask(m, 1, "restart", `"rehearsal": true`)
	decideAs(m, "responder", open(), "ALLOW_ALL")
	testkit.Eventually(t, "the call has run", func() bool { return m.Session("runbook:77:1").GetTurns() == 2 })
	startTask(m, 1, "restart", "")
	rehearsed := thread(`"rehearsal": true, "session": "runbook:77:1",`, "approve "+open())
	testkit.Contains(t, m.Do(http.MethodPost, "/v1/agui", rehearsed, as("responder")...).Body, "the task is live")
	equal(t, o.ran.Load(), 1)
}
