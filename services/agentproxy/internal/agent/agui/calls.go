package agui

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

// A call is a tool call that is being announced, or has been.
type call struct {
	*sessionv1.ToolCall
	arguments strings.Builder
}

// callFor returns the run's call with the agent's id, and makes it if it is new.
func (r *reader) callFor(id string) *call {
	if r.calls[id] == nil {
		r.calls[id] = &call{ToolCall: &sessionv1.ToolCall{Id: id}}
		if r.history.Knows(id) {
			r.calls[id].Id = r.turn.UniqueID(id)
		}
		r.open = append(r.open, r.calls[id])
	}
	return r.calls[id]
}

// resumed returns the call of the approval that the turn carries on from, if it has the agent's id.
func (r *reader) resumed(id string) *sessionv1.ToolCall {
	calls := r.turn.GetResumes().GetApproval().GetCalls()
	if i := slices.IndexFunc(calls, func(c *sessionv1.ToolCall) bool { return agent.AgentsID(c.GetId()) == id }); i >= 0 {
		return calls[i]
	}
	return nil
}

// mayBeRepeat is true for a resumed call that has no result yet. If it is announced
// again, it is a new call only if approval is asked again.
func (r *reader) mayBeRepeat(id string) bool { return r.resumed(id) != nil && !r.answered[id] }

func (r *reader) addToCall(event protocol.Event) {
	id := event.ToolCallID
	if id == "" && len(r.open) > 0 {
		id = agent.AgentsID(r.open[len(r.open)-1].GetId())
	}
	if id == "" {
		return
	}
	if c := r.callFor(id); slices.Contains(r.open, c) {
		c.Name = cmp.Or(c.GetName(), event.ToolCallName)
		c.arguments.WriteString(event.Delta)
	}
}

// logCalls logs those of the calls that have not been.
func (r *reader) logCalls(ctx context.Context, calls ...*call) error {
	var events []*sessionv1.Event
	for _, c := range slices.Clone(calls) {
		if i := slices.Index(r.open, c); i >= 0 {
			r.open = slices.Delete(r.open, i, i+1)
			c.Name, c.Arguments = cmp.Or(c.GetName(), "unnamed"), cmp.Or(c.arguments.String(), "{}")
			if err := agent.CheckCall(r.redactor, c.ToolCall); err != nil {
				return err
			}
			events = append(events, &sessionv1.Event{Kind: &sessionv1.Event_ToolCall{ToolCall: c.ToolCall}})
		}
	}
	if len(events) == 0 {
		return nil
	}
	r.message = "" // The call has ended the message.
	return r.turn.Append(ctx, events...)
}

func (r *reader) logResult(ctx context.Context, event protocol.Event) error {
	id := event.ToolCallID
	logged := r.resumed(id)
	if c := r.calls[id]; r.mayBeRepeat(id) {
		// It was announced again only because it was about to run.
		r.open = slices.DeleteFunc(r.open, func(other *call) bool { return other == c })
		delete(r.calls, id)
	} else if c != nil {
		if err := r.logCalls(ctx, c); err != nil {
			return err
		}
		logged = c.ToolCall
	}
	if logged == nil {
		return nil // No client could place it.
	}
	r.answered[id] = true
	r.unanswered = slices.DeleteFunc(r.unanswered, func(c *sessionv1.ToolCall) bool { return c == logged })
	content, _ := protocol.ReadContent(event.Content)
	return r.turn.Append(ctx, agent.ResultEvent(r.redactor, &sessionv1.ToolResult{CallId: logged.GetId(), Content: content}))
}

// finish ends the turn as the run did, or with what it asked for.
func (r *reader) finish(ctx context.Context, outcome protocol.Outcome) error {
	ended := &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_COMPLETED, Reply: r.reply()}
	var open asked
	var gated []*sessionv1.ToolCall
	gate := func(c *sessionv1.ToolCall) string {
		if !slices.Contains(gated, c) {
			gated = append(gated, c)
		}
		return c.GetId()
	}
	for _, deferred := range r.deferred {
		c, err := r.deferredCall(deferred)
		if err != nil {
			return err
		}
		open.Deferred = append(open.Deferred, gate(c))
	}
	for _, i := range outcome.Interrupts {
		if c := r.interruptedCall(i); c != nil {
			open.Interrupts = append(open.Interrupts, interrupt{i.ID, gate(c)})
		} else {
			open.Interrupts, ended.Reply = append(open.Interrupts, interrupt{ID: i.ID}), strings.TrimSpace(ended.GetReply()+"\n\n"+i.Message)
		}
	}
	r.open = slices.DeleteFunc(r.open, func(c *call) bool {
		return r.mayBeRepeat(agent.AgentsID(c.GetId())) && !slices.Contains(gated, c.ToolCall)
	})
	if err := r.logCalls(ctx, r.open...); err != nil {
		return err
	}
	switch {
	case outcome.Type == protocol.Canceled:
		ended.Outcome = sessionv1.Outcome_OUTCOME_CANCELED
	case len(open.Deferred)+len(open.Interrupts) > 0:
		ended.Outcome, ended.Continuation = sessionv1.Outcome_OUTCOME_NEEDS_HUMAN, protocol.JSON(open)
		for _, c := range gated {
			c.HighImpact = c.GetHighImpact() || slices.Contains(r.history.HighImpact, c.GetName())
			ended.Approval = &sessionv1.ApprovalRequest{Calls: gated}
		}
	case outcome.Type == protocol.Interrupted:
		ended.Outcome, ended.Reason = sessionv1.Outcome_OUTCOME_FAILED, "its run was interrupted, and does not say by what"
	}
	r.ended = ended
	return nil
}

// deferredCall refuses two accounts of one call, since only one could be approved.
func (r *reader) deferredCall(deferred protocol.DeferredCall) (*sessionv1.ToolCall, error) {
	c, arguments := r.callFor(deferred.ID), agent.Arguments(deferred.Args)
	if c.arguments.Len() == 0 && slices.Contains(r.open, c) {
		c.arguments.WriteString(arguments)
	}
	c.Name, c.HighImpact = cmp.Or(c.GetName(), deferred.Name), c.GetHighImpact() || deferred.HighImpact
	if c.GetName() != cmp.Or(deferred.Name, c.GetName()) || (len(deferred.Args) > 0 && !sameJSON(cmp.Or(c.arguments.String(), "{}"), arguments)) {
		return nil, fault.New(fault.Refused, "the agent asked approval for %s with another name or other arguments than it announced", c.GetName())
	}
	return c.ToolCall, nil
}

func sameJSON(a, b string) bool {
	var valueA, valueB any
	return a == b || (json.Unmarshal([]byte(a), &valueA) == nil && json.Unmarshal([]byte(b), &valueB) == nil && reflect.DeepEqual(valueA, valueB))
}

// interruptedCall returns what an interrupt asks to be approved, or nil if it is a question.
func (r *reader) interruptedCall(i protocol.Interrupt) *sessionv1.ToolCall {
	if c := r.calls[i.ToolCallID]; c != nil {
		return c.ToolCall
	}
	if again := r.resumed(i.ToolCallID); again != nil {
		return r.callAgain(again)
	}
	if i.ToolCallID == "" && i.Reason != "tool_call" && i.Reason != "confirmation" {
		return nil
	}
	// Nothing says which tool it is, so no standing approval may cover it.
	return &sessionv1.ToolCall{Id: r.turn.UniqueID(i.ID), Name: cmp.Or(i.Reason, "unnamed"), HighImpact: true, Arguments: fmt.Sprintf(`{"message":%s}`, protocol.JSON(i.Message))}
}

func (r *reader) callAgain(earlier *sessionv1.ToolCall) *sessionv1.ToolCall {
	c := r.callFor(agent.AgentsID(earlier.GetId()))
	c.Name = earlier.GetName()
	c.arguments.WriteString(earlier.GetArguments())
	return c.ToolCall
}
