package mesh_test

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

const (
	working  = `{"id": "t1", "contextId": "c", "status": {"state": "TASK_STATE_WORKING", "timestamp": "2026-01-01T10:00:00.123456"}, "artifacts": [{"artifactId": "a", "parts": [{"text": "The cause is"}]}]}`
	finished = `{"id": "t1", "contextId": "c", "status": {"state": "TASK_STATE_COMPLETED", "timestamp": "2026-01-01T10:00:01+00:00"}, "artifacts": [null, {"artifactId": "a", "parts": [{"text": "The cause is"}, {"data": {}}, {"text": " a lock."}]}]}`
)

func polling(url string) string { return "a2a: {url: " + url + ", poll: [10ms]}\n" }

func taskIn(state, said string) string {
	return `"result": {"task": {"id": "t1", "status": {"state": "TASK_STATE_` + state + `", "message": {"messageId": "m", "parts": [{"text": "` + said + `"}]}}}}`
}

func TestNoteWaitsForTheLastChunk(t *testing.T) {
	t.Parallel()
	var polls atomic.Int32
	m := harness.Start(t, harness.Setup{Agent: postingNotes + polling(a2aAgent(t, func(w http.ResponseWriter, call a2aCall) string {
		if call.Method == "SendMessage" {
			return `"result": {"task": ` + working + `}`
		}
		switch polls.Add(1) {
		case 1, 3:
			return `"result": ` + working
		case 2:
			w.WriteHeader(http.StatusBadGateway)
			return ""
		default:
			return `"result": ` + finished
		}
	}))})
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	equal(t, onlyNote(t, m, "Q1"), "The cause is a lock.")
}

func TestEveryEndingIsToldOnTheIncident(t *testing.T) {
	t.Parallel()
	var answer atomic.Value
	m := harness.Start(t, harness.Setup{Agent: postingNotes + polling(a2aAgent(t, func(w http.ResponseWriter, _ a2aCall) string {
		member, _ := answer.Load().(string)
		if member == "" {
			w.WriteHeader(http.StatusForbidden)
		}
		return member
	}))})
	for id, c := range map[string][2]string{
		"QFAILED":   {taskIn("FAILED", "out of tokens"), "The agent could not finish: out of tokens."},
		"QREJECTED": {taskIn("REJECTED", "Not my service"), "it rejected the task. Not my service"},
		"QCANCELED": {taskIn("CANCELED", ""), "The agent's task was canceled."},
		"QASKS":     {taskIn("INPUT_REQUIRED", "Which region?"), "The agent is waiting for a human.\n\nWhich region?"},
		"QAUTH":     {taskIn("AUTH_REQUIRED", "Sign in"), "waiting for a human: it needs authorization"},
		"QSAYS":     {taskIn("COMPLETED", "All clear"), "All clear"},
		"QEMPTY":    {taskIn("COMPLETED", ""), "The agent finished without a reply."},
		"QERROR":    {`"error": {"code": -32602, "message": "bad params"}`, "bad params"},
		"QPANIC":    {`"error": {"code": -32603, "message": "boom", "data": [null]}`, "The agent could not finish"},
		"QGARBAGE":  {`"result": 7`, "not valid A2A"},
		"QDENIED":   {"", "the agent answered HTTP 403"},
	} {
		answer.Store(c[0])
		m.Await(m.Send("triggered", m.Pager.Open(id), ""), "delivered")
		testkit.Contains(t, onlyNote(t, m, id), c[1])
	}
}

func TestTurnTimesOutAndKeepsWhatCame(t *testing.T) {
	t.Parallel()
	var canceled atomic.Bool
	m := harness.Start(t, harness.Setup{Agent: postingNotes + "limits: {turn_timeout: 4s}\n" + polling(a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		if call.Method == "CancelTask" {
			canceled.Store(call.Params.ID == "t1")
		}
		if call.Method == "SendMessage" {
			return `"result": {"task": ` + working + `}`
		}
		return `"result": ` + working
	}))})
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	equal(t, onlyNote(t, m, "Q1"), "The agent did not finish in time: stopped waiting after 4s.\n\nThe cause is")
	equal(t, canceled.Load(), true)
}

func TestSendWhoseAnswerIsLostIsFoundNotRepeated(t *testing.T) {
	t.Parallel()
	sent := make(chan string, 10)
	m := harness.Start(t, harness.Setup{Agent: postingNotes + polling(a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		switch call.Method {
		case "SendMessage":
			sent <- call.Params.Message.MessageID
			panic(http.ErrAbortHandler)
		case "ListTasks":
			return `"result": {"tasks": [{"id": "t1", "status": {"state": "TASK_STATE_WORKING"}, "history": [{"messageId": "` + <-sent + `", "parts": []}]}]}`
		default:
			return `"result": ` + finished
		}
	}))})
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	equal(t, onlyNote(t, m, "Q1"), "The cause is a lock.")
	equal(t, len(sent), 0)
}

func TestAgentThatForgotItsTaskIsAskedAgainWithTheSameID(t *testing.T) {
	t.Parallel()
	sent := make(chan string, 10)
	m := harness.Start(t, harness.Setup{Agent: postingNotes + polling(a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		switch {
		case call.Method == "SendMessage":
			sent <- call.Params.Message.MessageID
			return `"result": {"task": ` + working + `}`
		case call.Method == "ListTasks":
			return `"error": {"code": -32601, "message": "no such method"}`
		case len(sent) == 1:
			return `"error": {"code": -32001, "message": "no such task"}`
		default:
			return `"result": ` + finished
		}
	}))})
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	testkit.Contains(t, m.Await(taken, "postponed").GetPostponed().GetReason(), "no longer knows its task")
	m.Await(taken, "delivered")
	equal(t, <-sent, <-sent)
}

func TestShutdownHandsTheTurnBackAndTheNextStartReattaches(t *testing.T) {
	t.Parallel()
	var sends atomic.Int32
	var done atomic.Bool
	polled := make(chan struct{}, 10_000)
	m := harness.Start(t, harness.Setup{Agent: postingNotes + polling(a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		if call.Method == "SendMessage" {
			sends.Add(1)
			return `"result": {"task": ` + working + `}`
		}
		if polled <- struct{}{}; done.Load() {
			return `"result": ` + finished
		}
		return `"result": ` + working
	}))})
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	testkit.Receive(t, polled)
	m.Stop()
	done.Store(true)
	m.Run()

	equal(t, m.Await(taken, "postponed").GetPostponed().GetReason(), "its worker handed it back")
	m.Await(taken, "delivered")
	equal(t, onlyNote(t, m, "Q1"), "The cause is a lock.")
	equal(t, sends.Load(), 1)
}

func TestCardCannotPointAtAPrivateAddress(t *testing.T) {
	t.Parallel()
	calls := make(chan a2aCall, 10)
	elsewhere := a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		calls <- call
		return taskIn("COMPLETED", "reached")
	})
	card := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"defaultInputModes": ["text/plain"], "supportedInterfaces": [{"url": "`+elsewhere+`", "protocolBinding": "JSONRPC"}]}`)
	})
	setup := harness.Setup{
		Agent:   postingNotes + "a2a: {url: " + card + "/card.json, auth: {api_key: {value: {secret: KEY}}}}",
		Secrets: map[string]string{"KEY": "the-agents-key"},
	}
	closed := harness.Start(t, setup)
	closed.Await(closed.Send("triggered", closed.Pager.Open("Q1"), ""), "delivered")
	testkit.Contains(t, onlyNote(t, closed, "Q1"), "not a public address", "egress.allow")
	equal(t, len(calls), 0)

	setup.Extra = "egress: {allow: ['" + elsewhere[len("http://"):] + "']}"
	allowed := harness.Start(t, setup)
	allowed.Send("triggered", allowed.Pager.Open("Q1"), "")
	call := testkit.Receive(t, calls)
	equal(t, call.Header.Get("X-Api-Key"), "the-agents-key")
	equal(t, len(call.Params.Message.Parts), 1) // This card takes only text.
}
