package mesh_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

const approving = "channels: {pagerduty: {deliver_replies: true, approvers: [assignees], rules: [{do: turn}]}}\n"

// asking triggers an incident for which the agent wants a restart, and returns the code.
func asking(m *harness.Mesh, id string) (*pagerduty.Incident, string) {
	incident := m.Pager.Open(id)
	incident.Title = "It needs a restart"
	m.Await(m.Send("triggered", incident, ""), "delivered")
	return incident, m.Session("pagerduty:" + id).GetOpenApproval()
}

// awaitNote waits until a note on the incident has the text.
func awaitNote(m *harness.Mesh, id, text string) {
	m.T.Helper()
	testkit.Eventually(m.T, "a note says "+text, func() bool { return strings.Contains(strings.Join(m.Pager.Notes(id), "\n"), text) })
}

func decideAs(m *harness.Mesh, caller, code, choice string) harness.Answer {
	return m.Do(http.MethodPost, "/v1/approvals/"+code+"/decide", []byte(`{"choice": "CHOICE_`+choice+`"}`), as(caller)...)
}

func TestActionIsApprovedByNoteAndRunsOnce(t *testing.T) {
	t.Parallel()
	for _, deferred := range []bool{false, true} {
		o := newOperator(t, deferred)
		m := harness.Start(t, harness.Setup{Agent: o.yaml() + approving})
		incident, code := asking(m, "Q1")
		_, otherCode := asking(m, "Q2")
		testkit.Contains(t, onlyNote(t, m, "Q1"), `restart {"host":"db_7"}`, `"approve `+code+`"`)

		m.Post(harness.DeliveryBy(t, &pagerduty.Reference{ID: "POTHER", Type: "user_reference"}, "annotated", incident, "approve "+code))
		awaitNote(m, "Q1", "POTHER is not an approver")
		m.Send("annotated", incident, "approve "+otherCode)
		awaitNote(m, "Q1", otherCode+" is an unknown code")
		equal(t, o.ran.Load(), 0)

		note := harness.Delivery(t, "annotated", incident, " Approve: "+strings.ToLower(code)+"!\n")
		equal(t, []string{m.Post(note).GetDecision(), m.Post(note).GetDecision()}, []string{"skip", "duplicate"})
		awaitNote(m, "Q1", "Done: "+code+" was approved by On Call.")
		awaitNote(m, "Q1", "It is done.")
		m.Send("annotated", incident, "reject "+code)
		awaitNote(m, "Q1", code+" is already decided: it was approved")
		equal(t, []int{int(o.ran.Load()), len(m.Pager.Notes("Q1")), len(o.runs)}, []int{1, 6, 3})
	}
}

func TestApprovalExpires(t *testing.T) {
	t.Parallel()
	o := newOperator(t, false)
	m := harness.Start(t, harness.Setup{Agent: o.yaml() + approving + "approvals: {expire_after: 200ms}"})
	incident, _ := asking(m, "Q1")
	awaitNote(m, "Q1", "It is left alone.")
	<-o.runs
	testkit.Contains(t, (<-o.runs).Body, "not approved in time")
	m.Send("annotated", incident, regexp.MustCompile(`approve \w{6}`).FindString(m.Pager.Notes("Q1")[0]))
	awaitNote(m, "Q1", "has expired")
	equal(t, o.ran.Load(), 0)
}

func TestOtherTurnsWaitAndAResolveVoids(t *testing.T) {
	t.Parallel()
	o := newOperator(t, true)
	m := harness.Start(t, withCallers(harness.Setup{Agent: o.yaml() + postingNotes}))
	incident, code := asking(m, "Q1")
	m.Do(http.MethodPost, "/v1/sessions/pagerduty:Q1/messages", []byte(`{"text": "And then?"}`), as("responder")...)
	testkit.Contains(t, m.Do(http.MethodGet, "/v1/approvals", nil, as("viewer")...).Body, code, "db_7")
	equal(t, []int{decideAs(m, "viewer", code, "ALLOW_ONCE").Status, decideAs(m, "responder", "ZZZZZ9", "REJECT").Status, len(o.runs)}, []int{403, 404, 1})

	m.Send("resolved", incident, "")
	testkit.Contains(t, decideAs(m, "responder", code, "ALLOW_ONCE").Body, "is void")
	<-o.runs
	equal(t, testkit.Receive(t, o.runs).Deferred.Approvals, map[string]bool{"c1": false})
	testkit.Contains(t, strings.Join(testkit.Receive(t, o.runs).history(), "\n"), "tool:This call was not approved", "And then?")
	equal(t, o.ran.Load(), 0)
}

func TestStandingApprovalsNeverCoverHighImpact(t *testing.T) {
	t.Parallel()
	o := newOperator(t, true)
	m := harness.Start(t, withCallers(harness.Setup{Agent: o.yaml() + "approvals: {high_impact: [dr*]}"}))
	var said []string
	for _, step := range []struct{ tool, choice string }{
		{"restart", "ALLOW_ONCE"}, {"restart", "ALLOW_TOOL"}, {"restart", ""},
		{"delete", "ALLOW_TOOL"}, {"delete", "ALLOW_ALL"}, {"delete", "ALLOW_ONCE"}, {"drain", "ALLOW_ONCE"}, {"restart", ""},
	} {
		said = append(said, step.tool)
		story := runAs(m, "responder", thread("", said...)).story()
		if step.choice == "" {
			equal(t, story, "May I?[restart](ok)It is done. finished")
			continue
		}
		equal(t, story, "May I?["+step.tool+"] interrupt")
		equal(t, decideAs(m, "responder", m.Session("caller:responder:t").GetOpenApproval(), step.choice).Status, http.StatusOK)
	}
	equal(t, o.ran.Load(), 8)
}

func TestApprovedActionIsNotSentAgainAfterABreak(t *testing.T) {
	t.Parallel()
	url, runs := aguiAgent(t, func(w http.ResponseWriter, r *http.Request, run aguiRun) {
		if len(run.Resume) > 0 {
			<-r.Context().Done()
			return
		}
		emit(w, callEvent("c1", "restart"), `{"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": [{"id": "i1", "toolCallId": "c1"}]}}`)
	})
	m := harness.Start(t, harness.Setup{Agent: "agui: {url: " + url + "}\n" + approving})
	incident, code := asking(m, "Q1")
	m.Send("annotated", incident, "approve "+code)
	<-runs
	testkit.Receive(t, runs)
	m.Stop()
	m.Run()
	awaitNote(m, "Q1", "its outcome is unknown")
	equal(t, len(runs), 0)
}

func TestKagentAsksAndIsAnsweredInItsOwnForm(t *testing.T) {
	t.Parallel()
	const waiting = `{"id": "t1", "contextId": "c", "status": {"state": "TASK_STATE_INPUT_REQUIRED", "message": {"messageId": "q", "parts": [{"text": "May I?"}],
		"metadata": {"https://kagent.dev/extensions/hitl/v1": {"type": "tool_approval_request", "tools": [
			{"id": "a", "name": "restart", "args": {"host": "db_7"}}, {"id": "b", "name": "drain", "args": {}}]}}}}}`
	answers := make(chan a2aCall, 10)
	m := harness.Start(t, withCallers(harness.Setup{Agent: polling(a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		switch {
		case call.Method == "GetTask":
			return `"result": ` + waiting
		case call.Params.Message.TaskID == "":
			return `"result": {"task": ` + waiting + `}`
		}
		answers <- call
		return taskIn("COMPLETED", "It is done.")
	}))}))
	task := callAs(m, "responder", rpc("SendMessage", saying("m", "fix it", ""))).task(t)
	question := task.Status.Message.Parts[0].Text()
	testkit.Contains(t, question, `restart {"host":"db_7"}`, "drain {}")
	task = callAs(m, "responder", rpc("SendMessage", saying("n", regexp.MustCompile(`approve \w{6}`).FindString(question), `"taskId": "`+string(task.ID)+`",`))).task(t)
	equal(t, task.Status.State, a2a.TaskStateCompleted)
	answer := <-answers
	testkit.Contains(t, answer.Header.Get("A2A-Extensions"), "hitl/v1")
	testkit.Contains(t, string(answer.Params.Message.Metadata), "tool_approval_response", `[{"id":"a","approved":true},{"id":"b","approved":true}]`)
}

func TestOwnAgentAsks(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Agent: ownAgent}))
	m.Work(worker.Turns, func(ctx context.Context, turn *worker.Work) error {
		if turn.GetDecided() == nil {
			return turn.Ask("May I?", &sessionv1.ToolCall{Id: "a", Name: "restart", Arguments: "{}"}, &sessionv1.ToolCall{Id: "b", Name: "drain", Arguments: "{}"})
		}
		calls, err := turn.Approved(ctx)
		if err != nil {
			return err
		}
		return turn.Reply(fmt.Sprint(len(calls), " ran: ", calls[0].GetName()))
	})
	runAs(m, "responder", thread("", "fix it"))
	testkit.Contains(t, m.Do(http.MethodPost, "/v1/agui", thread(`"deferred_tool_results": {"approvals": {"a": true}},`, "fix it"), as("responder")...).Body, "b has no answer")
	testkit.Contains(t, runAs(m, "responder", thread(`"deferred_tool_results": {"approvals": {"a": false, "b": true}},`, "fix it")).story(), "1 ran: drain finished")
}

func TestAgentThatKeepsAskingComesToAnEnd(t *testing.T) {
	t.Parallel()
	var ran atomic.Int32
	m := harness.Start(t, withCallers(harness.Setup{Agent: ownAgent + postingNotes}))
	m.Work(worker.Turns, func(ctx context.Context, turn *worker.Work) error {
		calls, err := turn.Approved(ctx)
		ran.Add(int32(len(calls)))
		return cmp.Or(err, turn.Ask("", &sessionv1.ToolCall{Id: turn.ID(), Name: "restart"}))
	})
	incident, code := asking(m, "Q1")
	decideAs(m, "responder", code, "ALLOW_ALL")
	testkit.Eventually(t, "a person is asked again", func() bool { return len(m.Pager.Notes("Q1")) == 2 })
	m.Send("resolved", incident, "")
	awaitNote(m, "Q1", "it kept asking")
	equal(t, []int{int(ran.Load()), len(m.Pager.Notes("Q1"))}, []int{51, 3})
}

func TestStopAnswersTheInterruptAndWordsDecideInAThread(t *testing.T) {
	t.Parallel()
	o := newOperator(t, false)
	m := harness.Start(t, withCallers(harness.Setup{Agent: o.yaml()}))
	runAs(m, "responder", thread("", "restart"))
	postAs(m, "responder", "/v1/sessions/caller:responder:t/stop", "")
	<-o.runs
	equal(t, testkit.Receive(t, o.runs).Resume, []agui.Resume{{InterruptID: "i1", Status: agui.Canceled}})

	runAs(m, "responder", thread("", "restart", "drain"))
	approve := "approve " + m.Session("caller:responder:t").GetOpenApproval()
	equal(t, runAs(m, "responder", thread("", "restart", "drain", approve)).story(), "[drain](ok)It is done. finished")
	equal(t, o.ran.Load(), 1)
}
