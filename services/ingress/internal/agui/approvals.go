package agui

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// interruptPrefix, before a call's id, makes the id of its interrupt.
const interruptPrefix = "int-"

// answer applies the request's answers to the approval that we asked. Those to calls
// that we never asked about are ignored, and one that is decided already is only shown.
func (r *run) answer(ctx context.Context, saysMore bool) error {
	ids := slices.Sorted(maps.Keys(r.in.answers))
	if len(ids) == 0 || r.session == nil {
		return nil
	}
	asked, err := r.answered(ctx, ids[:min(len(ids), maxLookups)])
	if err != nil || asked == nil {
		return err
	}
	own := false
	if asked.GetState() == sessionv1.ApprovalState_APPROVAL_STATE_OPEN {
		decision, err := r.decision(asked.GetRequest())
		if err == nil {
			_, err = r.Decide(ctx, decision)
		}
		if own = err == nil; !own && !fault.Is(err, fault.Refused) {
			return err
		}
		r.session.OpenApproval = ""
	} else if saysMore && r.out.results[asked.GetRequest().GetCalls()[0].GetId()] {
		return nil // The caller has seen what came of it, and moved on.
	}
	r.carryOn(asked, own)
	return nil
}

// decideByText takes a message that says just "approve CODE" for a decision. As a turn it
// would wait for the very approval that it names.
func (r *run) decideByText(ctx context.Context, message *sessionv1.Message) error {
	decision := approval.Parse(message.GetText(), message.GetActor())
	if decision == nil || decision.GetCode() != r.session.GetOpenApproval() {
		return nil
	}
	decided, err := r.Decide(ctx, decision)
	if err != nil {
		return err
	}
	message.Action, message.Reason, r.session.OpenApproval, r.in.answers = sessionv1.Action_ACTION_SKIP, "it decides an approval", "", nil
	r.carryOn(decided, true)
	return nil
}

func (r *run) carryOn(asked *sessionv1.Approval, own bool) {
	r.turns[asked.GetWorkId()], r.after, r.seen = own, asked.GetSequence(), asked.GetSequence()
	r.out.asked = asked.GetRequest().GetCalls()
}

// answered returns the approval that has one of the calls, the open one first.
func (r *run) answered(ctx context.Context, callIDs []string) (*sessionv1.Approval, error) {
	if code := r.session.GetOpenApproval(); code != "" {
		open, err := r.Approval(ctx, code)
		if err != nil || slices.ContainsFunc(open.GetRequest().GetCalls(), func(call *sessionv1.ToolCall) bool { return slices.Contains(callIDs, call.GetId()) }) {
			return open, err
		}
	}
	found, err := r.Find(ctx, &sessionv1.FindEventRequest{CallIds: callIDs})
	if err != nil || found.GetEvent() == nil {
		return nil, err
	}
	return r.Approval(ctx, found.GetEvent().GetTurnEnded().GetApproval().GetCode())
}

func (r *run) decision(request *sessionv1.ApprovalRequest) (*sessionv1.Decision, error) {
	decision := &sessionv1.Decision{Code: request.GetCode(), Choice: sessionv1.Choice_CHOICE_ALLOW_ONCE, Actor: r.Caller.Actor()}
	decision.Actor.Name = r.speaker()
	standing := map[string]int{}
	for _, call := range request.GetCalls() {
		given, found := r.in.answers[call.GetId()]
		switch {
		case !found:
			return nil, invalid("the call %s has no answer; answer all of an approval's calls in one request", call.GetId())
		case given.Approved:
			standing[given.Allow]++
		default:
			decision.RejectedCallIds = append(decision.RejectedCallIds, call.GetId())
		}
	}
	switch len(request.GetCalls()) {
	case len(decision.GetRejectedCallIds()):
		decision.Choice, decision.RejectedCallIds = sessionv1.Choice_CHOICE_REJECT, nil
	case standing["tool"]:
		decision.Choice = sessionv1.Choice_CHOICE_ALLOW_TOOL
	case standing["all"]:
		decision.Choice = sessionv1.Choice_CHOICE_ALLOW_ALL
	}
	return decision, nil
}

// ask ends the run with an approval, in Cutover's form and the standard's.
func (w *writer) ask(request *sessionv1.ApprovalRequest) error {
	const schema = `{"type":"object","properties":{"approved":{"type":"boolean"},"allow":{"enum":["once","tool","all"]}},"required":["approved"]}`
	var deferred protocol.Deferred
	var highImpact []string
	outcome := protocol.Outcome{Type: protocol.Interrupted}
	for _, call := range request.GetCalls() {
		w.call(call)
		args := json.RawMessage(call.GetArguments())
		if !json.Valid(args) {
			args = protocol.JSON(call.GetArguments())
		}
		deferred.Approvals = append(deferred.Approvals, protocol.DeferredCall{ID: call.GetId(), Name: call.GetName(), Args: args, HighImpact: call.GetHighImpact()})
		outcome.Interrupts = append(outcome.Interrupts, protocol.Interrupt{
			ID: interruptPrefix + call.GetId(), Reason: "tool_call", ToolCallID: call.GetId(), ResponseSchema: json.RawMessage(schema),
			Message:   fmt.Sprintf("Approval %s: %s", request.GetCode(), approval.Call(call)),
			ExpiresAt: request.GetExpiresAt().AsTime().Format(time.RFC3339),
		})
		if call.GetHighImpact() {
			highImpact = append(highImpact, call.GetName())
		}
	}
	w.markHighImpact(highImpact)
	w.custom(protocol.DeferredToolRequests, protocol.JSON(deferred))
	return w.finish(outcome)
}
