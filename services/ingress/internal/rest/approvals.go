package rest

import (
	"context"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
)

// ListApprovals implements ApprovalService.
func (s *Server) ListApprovals(ctx context.Context, req *sessionv1.ListApprovalsRequest) (*sessionv1.ListApprovalsResponse, error) {
	return forwardAmong(ctx, req, &req.Among, s.approvals.ListApprovals)
}

// GetApproval implements ApprovalService.
func (s *Server) GetApproval(ctx context.Context, req *sessionv1.GetApprovalRequest) (*sessionv1.GetApprovalResponse, error) {
	return forwardAmong(ctx, req, &req.Among, s.approvals.GetApproval)
}

// Decide implements ApprovalService.
func (s *Server) Decide(ctx context.Context, req *sessionv1.DecideRequest) (*sessionv1.DecideResponse, error) {
	req.Decision.Actor = access.From(ctx).Actor()
	return forwardAmong(ctx, req, &req.Among, s.approvals.Decide)
}
