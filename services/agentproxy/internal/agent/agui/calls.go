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
	arguments        strings.Builder
	logged, answered bool
	// The call that had its id before and has no result, of which this may only be a repeat.
	repeats *call
}

// callFor returns the run's call with the agent's id. It makes one if there is none, or
// if that has had its result.
func (r *reader) callFor(id string) *call {
	if c := r.calls[id]; c != nil && !c.answered {
		return c
	}
	return r.newCall(id)
}

func (r *reader) newCall(id string) *call {
	c, before := &call{ToolCall: &sessionv1.ToolCall{Id: id}}, r.calls[id]
	if r.announced++; before != nil || r.history.Knows(id) {
		c.Id = fmt.Sprint(r.turn.UniqueID(id), "-", r.announced)
	}
	if before != nil && !before.answered {
		c.repeats = before
	}
	r.calls[id], r.open = c, append(r.open, c)
	return c
}

func twoAccounts(name string) error {
	return fault.New(fault.Refused, "the agent gave two accounts of its call of %s, with another name or other arguments", name)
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

func (r *reader) addToCall(event protocol.Event) error {
	id := event.ToolCallID
	if id == "" && len(r.open) > 0 {
		id = agent.AgentsID(r.open[len(r.open)-1].GetId())
	}
	if id == "" {
		return nil
	}
	c := r.callFor(id)
	if c.logged {
		c = r.newCall(id)
	}
	c.arguments.WriteString(event.Delta)
	if c.Name = cmp.Or(c.GetName(), event.ToolCallName); event.ToolCallName != "" && event.ToolCallName != c.GetName() {
		return twoAccounts(c.GetName())
	}
	return nil
}

// logCalls logs those of the calls that have not been.
func (r *reader) logCalls(ctx context.Context, calls ...*call) error {
	var events []*sessionv1.Event
	for _, c := range calls {
		if c == nil || c.logged {
			continue
		}
		c.logged, c.Name, c.Arguments = true, cmp.Or(c.GetName(), "unnamed"), cmp.Or(c.arguments.String(), "{}")
		if err := agent.CheckCall(r.redactor, c.ToolCall); err != nil {
			return err
		}
		switch first := c.repeats; {
		case first == nil:
			events = append(events, &sessionv1.Event{Kind: &sessionv1.Event_ToolCall{ToolCall: c.ToolCall}})
		case first.GetName() == c.GetName() && sameJSON(first.GetArguments(), c.GetArguments()):
			c.Id = first.GetId()
		default:
			return twoAccounts(first.GetName()) // An approval of one would be taken for the other.
		}
	}
	if r.open = slices.DeleteFunc(slices.Clone(r.open), func(c *call) bool { return c.logged }); len(events) == 0 {
		return nil
	}
	r.message = "" // The call has ended the message.
	for chunk := range slices.Chunk(events, maxOpenCalls/2) {
		if err := r.turn.Append(ctx, chunk...); err != nil {
			return err
		}
	}
	return nil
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
		logged, c.answered = c.ToolCall, true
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
	if err := r.logCalls(ctx, slices.DeleteFunc(slices.Clone(r.open), func(c *call) bool { return c.repeats == nil })...); err != nil {
		return err
	}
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
	if c.arguments.Len() == 0 && !c.logged {
		c.arguments.WriteString(arguments)
	}
	c.Name, c.HighImpact = cmp.Or(c.GetName(), deferred.Name), c.GetHighImpact() || deferred.HighImpact
	if c.GetName() != cmp.Or(deferred.Name, c.GetName()) || (len(deferred.Args) > 0 && !sameJSON(cmp.Or(c.arguments.String(), "{}"), arguments)) {
		return nil, twoAccounts(c.GetName())
	}
	return c.ToolCall, nil
}

func sameJSON(a, b string) bool {
	var valueA, valueB any
	return a == b || (json.Unmarshal([]byte(a), &valueA) == nil && json.Unmarshal([]byte(b), &valueB) == nil && reflect.DeepEqual(valueA, valueB))
}

// interruptedCall returns what an interrupt asks to be approved, or nil if it is a question.
func (r *reader) interruptedCall(i protocol.Interrupt) *sessionv1.ToolCall {
	c := r.calls[i.ToolCallID]
	if c != nil && !c.answered {
		return c.ToolCall
	}
	if again := r.resumed(i.ToolCallID); again != nil && c == nil {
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
