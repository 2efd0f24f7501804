package mesh_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

// An aguiRun is a request that an AG-UI agent got.
type aguiRun struct {
	Header   http.Header `json:"-"`
	Body     string      `json:"-"`
	ThreadID string
	Messages []agui.Message
	Resume   []agui.Resume
	Deferred agui.DeferredResults `json:"deferred_tool_results"`
}

// said is the text of the last message.
func (r aguiRun) said() string { return wire.Text(r.Messages[len(r.Messages)-1].Content) }

// history has each message as its role, its text and the names of its calls.
func (r aguiRun) history() (lines []string) {
	for _, message := range r.Messages {
		line := message.Role + ":" + wire.Text(message.Content)
		for _, call := range slices.Concat(message.ToolCalls, message.SnakeCalls) {
			line += "[" + call.Function.Name + "]"
		}
		lines = append(lines, line)
	}
	return lines
}

const runFinished = `{"type": "RUN_FINISHED"}`

func emit(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		_, _ = io.WriteString(w, "data: "+event+"\n\n")
	}
	_ = http.NewResponseController(w).Flush()
}

func textEvent(text string) string {
	return fmt.Sprintf(`{"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": %s}`, agui.JSON(text))
}

func callEvent(id, name string) string {
	return fmt.Sprintf(`{"type": "TOOL_CALL_CHUNK", "toolCallId": %q, "toolCallName": %q, "delta": "{\"host\":\"db_7\"}"}`, id, name)
}

func resultEvent(id, content string) string {
	return fmt.Sprintf(`{"type": "TOOL_CALL_RESULT", "toolCallId": %q, "content": %q}`, id, content)
}

// aguiAgent serves a script, and passes each run on to the test.
func aguiAgent(t testing.TB, script func(w http.ResponseWriter, r *http.Request, run aguiRun)) (url string, runs <-chan aguiRun) {
	got := make(chan aguiRun, 1000)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		run := aguiRun{Header: r.Header, Body: string(body)}
		if json.Unmarshal(body, &run) != nil {
			return
		}
		select {
		case got <- run:
		default:
		}
		script(w, r, run)
	}), got
}

var toolWord = regexp.MustCompile(`\b(restart|drain|delete)\b`)

// An operator is an AG-UI agent that asks approval for the first tool that a message
// names, looks something up if it says "look", and otherwise echoes it.
type operator struct {
	url  string
	runs <-chan aguiRun
	// How many approved calls it has run.
	ran atomic.Int32
}

// newOperator asks as Cutover's agents do, or else with an interrupt. It has one id for all its calls.
func newOperator(t testing.TB, deferred bool) *operator {
	o := &operator{}
	o.url, o.runs = aguiAgent(t, func(w http.ResponseWriter, _ *http.Request, run aguiRun) {
		approved, answered := run.Deferred.Approvals["c1"]
		if !deferred && len(run.Resume) > 0 {
			approved, answered = strings.Contains(string(run.Resume[0].Payload), `"approved":true`), run.Resume[0].InterruptID == "i1"
		}
		switch tool := toolWord.FindString(run.said()); {
		case answered && approved:
			o.ran.Add(1)
			emit(w, resultEvent("c1", "ok"), textEvent("It is done."), runFinished)
		case answered:
			emit(w, textEvent("It is left alone."), runFinished)
		case tool != "" && deferred:
			emit(w, `{"type": "CUSTOM", "name": "high_impact_tools", "value": {"tool_names": ["delete"]}}`, textEvent("May I?"),
				`{"type": "CUSTOM", "name": "deferred_tool_requests", "value": {"approvals": [{"tool_call_id": "c1", "tool_name": "`+tool+`", "tool_args": {"host": "db_7"}}]}}`, runFinished)
		case tool != "":
			emit(w, textEvent("May I?"), callEvent("c1", tool),
				`{"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": [{"id": "i1", "reason": "tool_call", "toolCallId": "c1"}]}}`)
		case run.said() == "look":
			emit(w, textEvent("Looking."), callEvent("c0", "logs"), resultEvent("c0", "a lock"), textEvent("A lock."), runFinished)
		default:
			emit(w, textEvent("Heard "), textEvent(run.said()), runFinished)
		}
	})
	return o
}

func (o *operator) yaml() string { return "agui: {url: " + o.url + "}\n" }

// thread returns a request in which a user has said the texts. More is JSON members.
func thread(more string, texts ...string) []byte {
	var messages []agui.Message
	for i, text := range texts {
		messages = append(messages, agui.Message{ID: fmt.Sprint("u", i), Role: agui.User, Content: agui.NewContent(text)})
		if i < len(texts)-1 {
			messages = append(messages, agui.Message{ID: fmt.Sprint("a", i), Role: agui.Assistant, Content: agui.NewContent("As the caller has it.")})
		}
	}
	return fmt.Appendf(nil, `{%s "threadId": "t", "runId": "r", "messages": %s}`, more, agui.JSON(messages))
}

// An aguiAnswer is the events of a whole run.
type aguiAnswer []agui.Event

func runAs(m *harness.Mesh, caller string, body []byte) (answer aguiAnswer) {
	m.T.Helper()
	stream, _ := m.Stream("/v1/agui", body, as(caller)...)
	for data := range stream {
		event, err := agui.ReadEvent("", []byte(data))
		testkit.Must(m.T, err)
		answer = append(answer, event)
	}
	return answer
}

// story has the text, the calls, the results and the ending.
func (a aguiAnswer) story() string {
	var story strings.Builder
	for _, event := range a {
		switch event.Type {
		case agui.TextContent:
			story.WriteString(event.Delta)
		case agui.CallStart:
			story.WriteString("[" + event.ToolCallName + "]")
		case agui.CallResult:
			story.WriteString("(" + wire.Text(event.Content) + ")")
		case agui.RunFinished:
			story.WriteString(" " + cmp.Or(event.Outcome.Type, "finished"))
		case agui.RunError:
			story.WriteString(" error: " + event.Message)
		}
	}
	return story.String()
}

// resume returns the JSON member that answers the run's interrupt.
func (a aguiAnswer) resume(payload string) string {
	return fmt.Sprintf(`"resume": [{"interruptId": %q, "status": "resolved", "payload": %s}],`, a[len(a)-1].Outcome.Interrupts[0].ID, payload)
}
