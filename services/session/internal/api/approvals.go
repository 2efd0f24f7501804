package api

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/tracectx"
	"github.com/incidentmesh/incidentmesh/services/session/internal/store"
)

// maxAskBytes bounds what a person is asked to read.
const maxAskBytes = 256 << 10

// prepareAsk checks a turn's request for approval, if it has one, and fills in what is session's to set.
func (s *Server) prepareAsk(agent string, ended *sessionv1.TurnEnded) error {
	request, settings := ended.GetApproval(), s.config.GetAgents()[agent].GetApprovals()
	switch {
	case request == nil:
		return nil
	case ended.GetOutcome() != sessionv1.Outcome_OUTCOME_NEEDS_HUMAN:
		return invalid("a turn that asks for approval must end as OUTCOME_NEEDS_HUMAN")
	case proto.Size(request) > maxAskBytes:
		return invalid("the calls to approve are larger than %d KiB", maxAskBytes>>10)
	}
	seen := map[string]bool{"": true}
	for _, call := range request.GetCalls() {
		if seen[call.GetId()] || call.GetName() == "" {
			return invalid("each call to approve needs a name and an id of its own")
		}
		if err := s.screenCall(call); err != nil {
			return err
		}
		seen[call.GetId()], call.HighImpact = true, call.GetHighImpact() || approval.Matches(settings.GetHighImpact(), call.GetName())
	}
	request.Code, request.Settled = approval.NewCode(), false
	request.ExpiresAt = timestamppb.New(time.Now().Add(settings.GetExpireAfter().AsDuration()))
	return nil
}

func checkDecision(decision *sessionv1.Decision) error {
	if len(decision.GetRejectedCallIds()) > 0 && decision.GetChoice() != sessionv1.Choice_CHOICE_ALLOW_ONCE {
		return invalid("rejected_call_ids goes only with CHOICE_ALLOW_ONCE")
	}
	return nil
}

// ListApprovals implements ApprovalService.
func (s *Server) ListApprovals(ctx context.Context, req *sessionv1.ListApprovalsRequest) (*sessionv1.ListApprovalsResponse, error) {
	approvals, err := s.approvals(ctx, req.GetAgent(), req.GetAmong(), "")
	return &sessionv1.ListApprovalsResponse{Approvals: approvals}, err
}

// GetApproval implements ApprovalService.
func (s *Server) GetApproval(ctx context.Context, req *sessionv1.GetApprovalRequest) (*sessionv1.GetApprovalResponse, error) {
	found, err := s.approvals(ctx, req.GetAgent(), req.GetAmong(), req.GetCode())
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, store.UnknownCode(req.GetCode())
	case len(found) > 1:
		return nil, invalid("several agents have an approval with this code; name one")
	default:
		return &sessionv1.GetApprovalResponse{Approval: found[0]}, nil
	}
}

func (s *Server) approvals(ctx context.Context, name string, among []string, code string) ([]*sessionv1.Approval, error) {
	return gather(ctx, s, name, among, func(ctx context.Context, agent string) ([]*sessionv1.Approval, error) {
		return s.store.Approvals(ctx, agent, code)
	})
}

// Decide implements ApprovalService.
func (s *Server) Decide(ctx context.Context, req *sessionv1.DecideRequest) (*sessionv1.DecideResponse, error) {
	decision := req.GetDecision()
	if err := checkDecision(decision); err != nil {
		return nil, err
	}
	found, err := s.GetApproval(ctx, &sessionv1.GetApprovalRequest{Agent: req.GetAgent(), Among: req.GetAmong(), Code: decision.GetCode()})
	if err != nil {
		return nil, err
	}
	// A misspelt id would allow the call that it was meant to reject.
	for _, id := range decision.GetRejectedCallIds() {
		if !slices.ContainsFunc(found.GetApproval().GetRequest().GetCalls(), func(call *sessionv1.ToolCall) bool { return call.GetId() == id }) {
			return nil, invalid("the approval has no call %q", id)
		}
	}
	s.redactor.Message(decision.GetActor())
	decision.Trace = tracectx.From(ctx)
	decided, err := s.store.Decide(ctx, found.GetApproval().GetAgent(), req.GetKey(), decision)
	return &sessionv1.DecideResponse{Approval: decided}, err
}
