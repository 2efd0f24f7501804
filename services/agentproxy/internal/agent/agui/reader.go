package agui

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

const maxOpenCalls = 256

// A reader turns a run's events into the session's. It forgives a missing start or
// end and a repeated call, and skips what it does not know.
type reader struct {
	turn     *agent.Turn
	history  *agent.History
	redactor *redact.Redactor

	// The message that text was last added to, and those that are not the agent's.
	message string
	foreign map[string]bool
	// The last message of a snapshot, for an agent that streams no text.
	snapshot string

	// This run's calls by the agent's ids, and those not logged yet, in order.
	calls     map[string]*call
	open      []*call
	announced int
	// The ids that have had a result.
	answered map[string]bool
	// The approved calls that have no result yet.
	unanswered []*sessionv1.ToolCall
	deferred   []protocol.DeferredCall

	// Set by the terminal event.
	ended *sessionv1.TurnEnded
}

func newReader(turn *agent.Turn, history *agent.History, redactor *redact.Redactor, approved []*sessionv1.ToolCall) *reader {
	return &reader{turn: turn, history: history, redactor: redactor, foreign: map[string]bool{}, calls: map[string]*call{}, answered: map[string]bool{}, unanswered: slices.Clone(approved)}
}

func (r *reader) read(ctx context.Context, body io.Reader) error {
	problem := "the agent sent no AG-UI events; it must answer with an event stream"
	for sent, err := range egress.Events(body) {
		if err != nil {
			return fault.New(fault.Refused, "the agent's stream broke off: %w", err)
		}
		event, err := protocol.ReadEvent(sent.Type, []byte(sent.Data))
		// It may be the event that asks for approval. Pings and [DONE] are harmless.
		if err != nil && strings.HasPrefix(strings.TrimSpace(sent.Data), "{") {
			return fault.New(fault.Refused, "the agent sent an event that is not JSON; each of its lines must start with \"data:\"")
		}
		if err := r.take(ctx, event); err != nil || r.ended != nil {
			return err
		}
		problem = "the agent's stream ended before RUN_FINISHED"
	}
	return fault.New(fault.Refused, "%s", problem)
}

func (r *reader) take(ctx context.Context, event protocol.Event) error {
	switch event.Type {
	case protocol.TextStart, protocol.TextContent, protocol.TextChunk:
		return r.addText(ctx, event)
	case protocol.CallStart, protocol.CallArgs, protocol.CallChunk:
		if len(r.open) > maxOpenCalls {
			return fault.New(fault.Refused, "the agent has more than %d tool calls open at once", maxOpenCalls)
		}
		return r.addToCall(event)
	case protocol.CallEnd:
		if !r.mayBeRepeat(event.ToolCallID) {
			return r.logCalls(ctx, r.calls[event.ToolCallID])
		}
	case protocol.CallResult:
		return r.logResult(ctx, event)
	case protocol.MessagesSnapshot:
		if n := len(event.Messages); n > 0 && event.Messages[n-1].Role == protocol.Assistant && !strings.HasPrefix(event.Messages[n-1].ID, "turn_") {
			r.snapshot, _ = protocol.ReadContent(event.Messages[n-1].Content)
		}
	case protocol.Custom:
		return r.takeCustom(ctx, event)
	case protocol.RunError:
		r.ended = &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_FAILED, Reply: r.reply(), Reason: cmp.Or(event.Message, event.Code, "its run failed")}
	case protocol.RunFinished:
		return r.finish(ctx, event.Outcome)
	}
	return nil
}

func (r *reader) addText(ctx context.Context, event protocol.Event) error {
	id := cmp.Or(event.MessageID, r.message)
	if event.Role != "" && event.Role != protocol.Assistant {
		r.foreign[id] = true
	}
	if event.Delta == "" || r.foreign[id] {
		return nil
	}
	if id != r.message && r.message != "" {
		event.Delta = "\n\n" + event.Delta
	}
	r.message = id
	return r.turn.Stream(ctx, event.Delta)
}

func (r *reader) reply() string { return strings.TrimSpace(cmp.Or(r.turn.Streamed(), r.snapshot)) }

func (r *reader) takeCustom(ctx context.Context, event protocol.Event) error {
	switch event.Name {
	case protocol.DeferredToolRequests:
		var value protocol.Deferred
		if json.Unmarshal(event.Value, &value) != nil || slices.ContainsFunc(value.Approvals, func(c protocol.DeferredCall) bool { return c.ID == "" }) {
			return fault.New(fault.Refused, "the agent's deferred_tool_requests is malformed")
		}
		r.deferred = append(r.deferred, value.Approvals...)
	case protocol.HighImpactTools:
		var value protocol.ToolNames
		if json.Unmarshal(event.Value, &value) != nil {
			return fault.New(fault.Refused, "the agent's high_impact_tools is malformed")
		}
		names := slices.DeleteFunc(value.Names, func(name string) bool { return slices.Contains(r.history.HighImpact, name) })
		if r.history.HighImpact = append(r.history.HighImpact, names...); len(names) > 0 {
			return r.turn.Append(ctx, &sessionv1.Event{Kind: &sessionv1.Event_HighImpactTools{HighImpactTools: &sessionv1.HighImpactTools{Names: names}}})
		}
	}
	return nil
}
