package mesh_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

const streams = `{"streaming": true}`

func push(w http.ResponseWriter, call a2aCall, results ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, result := range results {
		_, _ = io.WriteString(w, `data: {"jsonrpc": "2.0", "id": "`+call.ID+`", "result": `+result+"}\r\n\r\n")
	}
	_ = http.NewResponseController(w).Flush()
}

func TestStreamThatEndsBadlyIsConfirmedByPolling(t *testing.T) {
	t.Parallel()
	const opening = `{"task": ` + working + `}`
	for name, stream := range map[string]func(w http.ResponseWriter, call a2aCall) string{
		"early": func(w http.ResponseWriter, call a2aCall) string { push(w, call, opening); return "" },
		"cut": func(w http.ResponseWriter, call a2aCall) string {
			push(w, call, opening)
			_, _ = io.WriteString(w, `data: {"json`)
			return ""
		},
		"never": func(w http.ResponseWriter, call a2aCall) string {
			push(w, call, opening)
			<-t.Context().Done()
			return ""
		},
		"plain":  func(http.ResponseWriter, a2aCall) string { return `"result": ` + opening },
		"denied": func(http.ResponseWriter, a2aCall) string { return `"error": {"code": -32004, "message": "no"}` },
	} {
		m := harness.Start(t, harness.Setup{Agent: postingNotes + polling(a2aAgentWith(t, streams, func(w http.ResponseWriter, call a2aCall) string {
			switch call.Method {
			case "SendStreamingMessage":
				return stream(w, call)
			case "SendMessage":
				return `"result": ` + opening
			default:
				return `"result": ` + finished
			}
		}))})
		equal(t, m.Await(m.Send("triggered", m.Pager.Open(name), ""), "delivered").GetAttempt(), 1)
		equal(t, onlyNote(t, m, name), "The cause is a lock.")
	}
}

func TestNoteAnswersTheQuestionOnTheSameTask(t *testing.T) {
	t.Parallel()
	const asking = `{"id": "t1", "contextId": "theirs", "status": {"state": "TASK_STATE_INPUT_REQUIRED", "message": {"messageId": "q", "parts": [{"text": "Which region?"}]}}}`
	sent := make(chan a2aCall, 10)
	var polls atomic.Int32
	m := harness.Start(t, harness.Setup{Agent: postingNotes + polling(a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		if call.Method == "SendMessage" {
			sent <- call
			return `"result": {"task": ` + asking + `}`
		}
		// The old question shows for a while after the answer.
		if polls.Add(1) < 4 {
			return `"result": ` + asking
		}
		return `"result": ` + finished
	}))})
	incident := m.Pager.Open("Q1")
	m.Await(m.Send("triggered", incident, ""), "delivered")
	<-sent
	answered := m.Send("annotated", incident, "eu-1")
	equal(t, answered.GetDecision(), "turn")
	m.Await(answered, "delivered")
	answer := <-sent
	equal(t, []string{answer.Params.Message.TaskID, answer.Params.Message.ContextID, answer.prompt()}, []string{"t1", "theirs", "eu-1"})
	testkit.Contains(t, m.Pager.Notes("Q1")[1], "The cause is a lock.")
	equal(t, m.Send("annotated", incident, "thanks").GetDecision(), "record")
}

func TestStoppingATurnCancelsItsTask(t *testing.T) {
	t.Parallel()
	canceled := make(chan string, 1)
	m := harness.Start(t, harness.Setup{Agent: postingNotes + "a2a: {url: " + a2aAgentWith(t, streams, func(w http.ResponseWriter, call a2aCall) string {
		if call.Method == "CancelTask" {
			canceled <- call.Params.ID
			return `"result": ` + working
		}
		push(w, call, `{"task": `+working+`}`, `{"statusUpdate": {"taskId": "t1", "status": {"state": "TASK_STATE_WORKING", "message": {"parts": [{"text": "Reading logs"}]}}}}`)
		<-t.Context().Done()
		return ""
	}) + "}"})
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	equal(t, m.Await(taken, "agent_message").GetAgentMessage().GetText(), "Reading logs")
	testkit.Contains(t, m.Do(http.MethodPost, "/v1/sessions/pagerduty:Q1/stop", nil, "X-Api-Key", harness.AdminToken).Body, taken.GetWorkId())
	m.Await(taken, "delivered")
	equal(t, testkit.Receive(t, canceled), "t1")
	equal(t, onlyNote(t, m, "Q1"), "The agent's task was canceled: stopped by admin.\n\nThe cause is")
}

func TestOldCardNeedsNoPreferredTransportAndItsAddressCanBeReplaced(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, `{"name": "old", "url": "http://agent.invalid/", "protocolVersion": "0.3.0"}`)
			return
		}
		var call a2aCall
		_ = json.NewDecoder(r.Body).Decode(&call)
		fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": "1", "result": {"kind": "message", "messageId": "m", "role": "agent", "parts": [{"kind": "text", "text": "%s (%s)"}]}}`,
			call.Method, r.Header.Get("A2A-Version"))
	})
	m := harness.Start(t, harness.Setup{Agent: postingNotes + "a2a: {url: " + url + ", endpoint: " + url + "/rpc}"})
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	equal(t, onlyNote(t, m, "Q1"), "message/send ()")
	testkit.Contains(t, m.Do(http.MethodGet, "/v1/agents/responder", nil, "X-Api-Key", harness.AdminToken).Body, "A2A 0.3")
}
