package agui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/respond"
)

// resultPrefix, before a call's id, makes the id of its result.
const resultPrefix = "result-"

// A writer alone opens and closes messages and calls, so that the stream is always
// in order. After a failed write it writes nothing more.
type writer struct {
	events *respond.Events
	in     *input
	err    error

	// The open message and what it has been sent, and the last message of any kind.
	open, last string
	sent       strings.Builder
	// The messages that this attempt has finished before tool calls, and how many it has begun.
	said  []string
	count int

	// The calls that the caller knows, and those whose result its history had.
	announced, results map[string]bool
	// The calls that the turn carries on from and that have no result yet, and their approval.
	asked   []*sessionv1.ToolCall
	decided *sessionv1.ApprovalDecided

	highImpact []string
	// The text of the agent's messages that the caller has, by id. A client would add a repeat to it.
	had   map[string]string
	begun bool
}

func newWriter(events *respond.Events, in *input) *writer {
	w := &writer{events: events, in: in, announced: map[string]bool{}, results: map[string]bool{}, had: map[string]string{}}
	for _, message := range in.messages {
		w.results[message.ToolCallID] = true
		if strings.HasPrefix(message.ID, "turn_") || strings.HasPrefix(message.ID, resultPrefix) {
			w.had[message.ID], _ = protocol.ReadContent(message.Content)
		}
		for _, call := range message.ToolCalls {
			w.announced[call.ID] = true
		}
	}
	return w
}

func (w *writer) send(event protocol.Event) {
	if w.err == nil {
		w.err = w.events.Send(event.Type, event)
	}
}

func (w *writer) start(highImpact []string) {
	w.send(protocol.Event{Type: protocol.RunStarted, ThreadID: w.in.threadID, RunID: w.in.runID, ProtocolVersion: protocol.Version})
	w.markHighImpact(highImpact)
}

func (w *writer) finish(outcome protocol.Outcome) error {
	w.closeMessage()
	w.send(protocol.Event{Type: protocol.RunFinished, ThreadID: w.in.threadID, RunID: w.in.runID, Outcome: outcome})
	return w.err
}

func (w *writer) fail(code, message string) error {
	w.closeMessage()
	w.send(protocol.Event{Type: protocol.RunError, Code: code, Message: message})
	return w.err
}

func (w *writer) tell(event *sessionv1.Event) {
	switch kind := event.GetKind().(type) {
	case *sessionv1.Event_TurnStarted:
		w.closeMessage()
		w.said, w.count, w.last = nil, 0, ""
	case *sessionv1.Event_TextDelta:
		w.text(event, kind.TextDelta.GetText())
	case *sessionv1.Event_AgentMessage:
		if said := kind.AgentMessage.GetText(); kind.AgentMessage.GetStreamed() {
			w.said = append(w.said, said)
			w.complete(event, said)
		} else {
			w.say(fmt.Sprint(event.GetWorkId(), "-at-", event.GetSequence()), said)
		}
	case *sessionv1.Event_ToolCall:
		w.call(kind.ToolCall)
	case *sessionv1.Event_ToolResult:
		w.result(kind.ToolResult.GetCallId(), kind.ToolResult.GetContent())
	case *sessionv1.Event_HighImpactTools:
		w.markHighImpact(kind.HighImpactTools.GetNames())
	case *sessionv1.Event_ApprovalDecided:
		w.decided = kind.ApprovalDecided
	}
}

// endTurn sends the rest of the reply, and a result for each decided call that the
// agent gave none, which a client would show as running for ever.
func (w *writer) endTurn(event *sessionv1.Event) {
	for _, call := range slices.Clone(w.asked) {
		if approval.Allows(w.decided, call.GetId()) {
			w.result(call.GetId(), "The call was approved. The agent reported no result for it.")
		} else {
			w.result(call.GetId(), approval.Denial(w.decided))
		}
	}
	w.complete(event, text.Unsaid(event.GetTurnEnded().GetReply(), w.said))
}

func (w *writer) text(event *sessionv1.Event, more string) {
	if w.open == "" {
		if more = strings.TrimLeft(more, "\n"); more == "" {
			return
		}
		w.count++
		w.open = fmt.Sprint(event.GetWorkId(), "-", event.GetAttempt(), "-", w.count)
	}
	known := max(w.sent.Len(), len(w.had[w.open]))
	if w.sent.WriteString(more); w.sent.Len() <= known {
		return
	}
	if !w.begun {
		w.begun = true
		w.send(protocol.Event{Type: protocol.TextStart, MessageID: w.open, Role: protocol.Assistant})
	}
	w.send(protocol.Event{Type: protocol.TextContent, MessageID: w.open, Delta: w.sent.String()[known:]})
}

// complete ends the open message as the whole text. If it began otherwise, that gets a new one.
func (w *writer) complete(event *sessionv1.Event, whole string) {
	rest, continues := text.Remainder(whole, w.sent.String())
	if !continues {
		w.closeMessage()
	}
	w.text(event, rest)
	w.closeMessage()
}

func (w *writer) closeMessage() {
	if w.begun {
		w.send(protocol.Event{Type: protocol.TextEnd, MessageID: w.open})
	}
	if w.open != "" {
		w.open, w.last, w.begun = "", w.open, false
		w.sent.Reset()
	}
}

// say sends a whole message, beside any that is open.
func (w *writer) say(id, said string) {
	if said != "" && w.had[id] == "" {
		w.send(protocol.Event{Type: protocol.TextStart, MessageID: id, Role: protocol.Assistant})
		w.send(protocol.Event{Type: protocol.TextContent, MessageID: id, Delta: said})
		w.send(protocol.Event{Type: protocol.TextEnd, MessageID: id})
	}
}

// call announces a call once in a thread: a second time corrupts it in older clients.
func (w *writer) call(call *sessionv1.ToolCall) {
	if id := call.GetId(); id != "" && !w.announced[id] {
		w.announced[id] = true
		w.send(protocol.Event{Type: protocol.CallStart, ToolCallID: id, ToolCallName: cmp.Or(call.GetName(), "unnamed"), ParentMessageID: w.last})
		w.send(protocol.Event{Type: protocol.CallArgs, ToolCallID: id, Delta: cmp.Or(call.GetArguments(), "{}")})
		w.send(protocol.Event{Type: protocol.CallEnd, ToolCallID: id})
	}
}

func (w *writer) result(id, content string) {
	if i := slices.IndexFunc(w.asked, func(call *sessionv1.ToolCall) bool { return call.GetId() == id }); i >= 0 {
		w.call(w.asked[i])
		w.asked = slices.Delete(w.asked, i, i+1)
	}
	_, had := w.had[resultPrefix+id]
	if w.last = ""; w.announced[id] && !had {
		w.send(protocol.Event{Type: protocol.CallResult, MessageID: resultPrefix + id, ToolCallID: id, Role: protocol.Tool, Content: protocol.NewContent(content)})
	}
}

// markHighImpact sends the whole list each time that it grows, in case a reader keeps only the last.
func (w *writer) markHighImpact(names []string) {
	known := len(w.highImpact)
	if w.highImpact = slices.Compact(slices.Sorted(slices.Values(append(w.highImpact, names...)))); len(w.highImpact) > known {
		w.custom(protocol.HighImpactTools, protocol.JSON(protocol.ToolNames{Names: w.highImpact}))
	}
}

func (w *writer) custom(name string, value json.RawMessage) {
	w.send(protocol.Event{Type: protocol.Custom, Name: name, Value: value})
}
