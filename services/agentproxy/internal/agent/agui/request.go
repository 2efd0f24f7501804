package agui

import (
	"encoding/json"
	"fmt"
	"slices"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

// asked is the continuation of a run that ended by asking: how it asked, so that
// the answer has the same form. Calls are named by their ids in the session.
type asked struct {
	Deferred   []string    `json:"deferred,omitempty"`
	Interrupts []interrupt `json:"interrupts,omitempty"`
}

type interrupt struct {
	ID string `json:"id"`
	// Call is empty for a question.
	Call string `json:"call,omitempty"`
}

func (a *Agent) cutover() bool { return a.config.GetDialect() == "cutover" }

// addRun makes a payload into a request. The payload can replace neither the
// thread, the run and the messages, nor an answer.
func (a *Agent) addRun(body object, turn *agent.Turn, history *agent.History, approved []*sessionv1.ToolCall) {
	for _, key := range []string{"threadId", "thread_id", "runId", "run_id", "messages", "resume", "deferred_tool_results"} {
		delete(body, key)
	}
	// Several SDKs drop keys that they do not know, so the standard has the payload twice.
	thread, run, props, forwarded := "threadId", "runId", "forwardedProps", protocol.JSON(body)
	if a.cutover() {
		thread, run, props, forwarded = "thread_id", "run_id", "forwarded_props", json.RawMessage("{}")
	}
	for key, value := range (object{"state": []byte("{}"), "tools": []byte("[]"), "context": []byte("[]"), props: forwarded}) {
		if body[key] == nil {
			body[key] = value
		}
	}
	body[thread], body[run] = protocol.JSON(turn.ConversationID()), protocol.JSON(agent.DeriveID(turn.ID(), fmt.Sprint(turn.GetAttempt())))
	body["messages"] = protocol.JSON(a.messages(history))
	addAnswers(body, turn, approved)
}

func (a *Agent) messages(history *agent.History) []protocol.Message {
	messages := []protocol.Message{}
	for _, entry := range history.Entries {
		message := protocol.Message{ID: entry.ID, Role: protocol.Assistant, Content: protocol.NewContent(entry.Text, entry.Attachments...)}
		if entry.FromUser {
			message.Role = protocol.User
		}
		var results []protocol.Message
		for _, call := range entry.Calls {
			id := agent.AgentsID(call.GetId())
			message.ToolCalls = append(message.ToolCalls, protocol.ToolCall{ID: id, Type: "function", Function: protocol.Function{Name: call.GetName(), Arguments: call.GetArguments()}})
			if call.Result != nil {
				results = append(results, protocol.Message{ID: entry.ID + "-tool-" + id, Role: protocol.Tool, ToolCallID: id, Content: protocol.NewContent(call.Result.GetContent())})
			}
		}
		if a.cutover() {
			message.SnakeCalls, message.ToolCalls = message.ToolCalls, nil
		}
		messages = append(append(messages, message), results...)
	}
	return messages
}

func askedBy(turn *agent.Turn) (open asked) {
	_ = json.Unmarshal(turn.GetResumes().GetContinuation(), &open) // With none, nothing was asked.
	return open
}

func addAnswers(body object, turn *agent.Turn, approved []*sessionv1.ToolCall) {
	open := askedBy(turn)
	allowed := func(id string) bool {
		return slices.ContainsFunc(approved, func(call *sessionv1.ToolCall) bool { return call.GetId() == id })
	}
	if len(open.Deferred) > 0 {
		results := protocol.DeferredResults{Approvals: map[string]bool{}}
		for _, id := range open.Deferred {
			results.Approvals[agent.AgentsID(id)] = allowed(id)
		}
		body["deferred_tool_results"] = protocol.JSON(results)
	}
	var resumes []protocol.Resume
	for _, i := range open.Interrupts {
		resume := protocol.Resume{InterruptID: i.ID, Status: protocol.Resolved}
		switch {
		case turn.GetStop() != "":
			resume.Status = protocol.Canceled
		case allowed(i.Call):
			resume.Payload = json.RawMessage(`{"approved":true}`)
		case i.Call != "":
			resume.Payload = fmt.Appendf(nil, `{"approved":false,"reason":%s}`, protocol.JSON(approval.Denial(turn.GetDecided())))
		case turn.GetDecided() == nil:
			resume.Payload = protocol.JSON(turn.Words())
		default:
			resume.Status = protocol.Canceled // It was asked beside an approval, and nobody saw it.
		}
		resumes = append(resumes, resume)
	}
	if len(resumes) > 0 {
		body["resume"] = protocol.JSON(resumes)
	}
}
