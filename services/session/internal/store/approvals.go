package store

import (
	"context"
	"encoding/hex"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// Approvals returns the approval with this code, or for "" the open ones.
func (s *Store) Approvals(ctx context.Context, agent, code string) ([]*sessionv1.Approval, error) {
	reply, err := s.run(ctx, s.scripts.listApprovals, agent, with(strings.ToUpper(code)))
	if err != nil {
		return nil, err
	}
	var approvals []*sessionv1.Approval
	for reply.more() {
		approvals = append(approvals, reply.list().approval(agent))
	}
	return approvals, reply.err()
}

// Decide decides an open approval. A key that is not empty is the session that it must belong to.
func (s *Store) Decide(ctx context.Context, agent, key string, decision *sessionv1.Decision) (*sessionv1.Approval, error) {
	args := with(key)
	args.addDecision(decision)
	reply, err := s.runDurably(ctx, s.scripts.decide, agent, args)
	if err != nil {
		return nil, err
	}
	switch result := reply.string(); result {
	case "done":
		decided := reply.list().approval(agent)
		return decided, reply.err()
	case "unknown":
		return nil, UnknownCode(decision.GetCode())
	default:
		return nil, fault.New(fault.Refused, "%s", refusalsOf(decision.GetCode())[result])
	}
}

// UnknownCode is the error for an approval that does not exist.
func UnknownCode(code string) error {
	return fault.New(fault.NotFound, "%s", refusalsOf(code)["unknown"])
}

// refusalsOf words each result of decide that is not "done".
func refusalsOf(code string) map[string]string {
	return map[string]string{
		"unknown":  code + " is an unknown code",
		"approved": code + " is already decided: it was approved",
		"rejected": code + " is already decided: it was rejected",
		"expired":  code + " has expired",
		"void":     code + " is void, since the incident was resolved or the turn was stopped",
	}
}

// approval reads the values that approval_view returned.
func (r *reader) approval(agent string) *sessionv1.Approval {
	a := &sessionv1.Approval{
		Agent: agent, Key: r.string(),
		State:  wire.Enum[sessionv1.ApprovalState](r.string()),
		WorkId: r.string(),
	}
	asked, decided := r.event(), &sessionv1.Event{}
	r.message(decided)
	a.Request, a.AskedAt, a.Sequence = asked.GetTurnEnded().GetApproval(), asked.GetTime(), asked.GetSequence()
	a.Decision = decided.GetApprovalDecided().GetDecision()
	return a
}

func decidedEvent(code string, state sessionv1.ApprovalState, decision *sessionv1.Decision) *sessionv1.Event {
	return &sessionv1.Event{Kind: &sessionv1.Event_ApprovalDecided{ApprovalDecided: &sessionv1.ApprovalDecided{Code: code, State: state, Decision: decision}}}
}

// addDecision appends what take_decision reads.
func (a *arguments) addDecision(decision *sessionv1.Decision) {
	decision.Code = strings.ToUpper(decision.GetCode())
	state, standing := sessionv1.ApprovalState_APPROVAL_STATE_APPROVED, ""
	switch decision.GetChoice() {
	case sessionv1.Choice_CHOICE_REJECT:
		state = sessionv1.ApprovalState_APPROVAL_STATE_REJECTED
	case sessionv1.Choice_CHOICE_ALLOW_TOOL:
		standing = "tool"
	case sessionv1.Choice_CHOICE_ALLOW_ALL:
		standing = "*"
	}
	a.add(decision.GetCode(), wire.Word(state), standing, decidedEvent(decision.GetCode(), state, decision))
}

// addAttempt appends an event for each way in which it can fail, since only the
// script knows which applies, and it cannot write one.
func (a *arguments) addAttempt(attempt *sessionv1.Attempt) {
	if a.add(attempt != nil); attempt == nil {
		return
	}
	a.addDecision(attempt.GetDecision())
	refusals := refusalsOf(attempt.GetDecision().GetCode())
	refusals["forbidden"] = attempt.GetForbidden()
	a.add(attempt.GetForbidden() != "", strings.Join(attempt.GetAnswerTo().GetQueues(), " "), len(refusals))
	for result, reason := range refusals {
		a.add(result, &sessionv1.Event{Kind: &sessionv1.Event_DecisionRefused{DecisionRefused: &sessionv1.DecisionRefused{Decision: attempt.GetDecision(), Reason: reason}}})
	}
}

// addAsk appends what take_ask reads, if the event is a turn's end that asks for approval.
func (a *arguments) addAsk(end *sessionv1.Event) {
	request := end.GetTurnEnded().GetApproval()
	if a.add(request != nil); request == nil {
		return
	}
	var tools []string
	for _, call := range request.GetCalls() {
		if !call.GetHighImpact() {
			tools = append(tools, "t"+hex.EncodeToString([]byte(call.GetName())))
		}
	}
	settled, code := proto.CloneOf(end), request.GetCode()
	settled.GetTurnEnded().GetApproval().Settled = true
	a.add(code, time.Until(request.GetExpiresAt().AsTime()), turnPrefix+randomID(), strings.Join(tools, " "), len(tools) == len(request.GetCalls()), settled,
		decidedEvent(code, sessionv1.ApprovalState_APPROVAL_STATE_APPROVED, nil),
		decidedEvent(code, sessionv1.ApprovalState_APPROVAL_STATE_EXPIRED, nil),
		decidedEvent(code, sessionv1.ApprovalState_APPROVAL_STATE_VOID, nil),
		len(request.GetCalls()))
	for _, call := range request.GetCalls() {
		a.add(call.GetId())
	}
}
