package rest

import (
	"context"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
)

// ChangeTasks implements RunbookService.
func (s *Server) ChangeTasks(ctx context.Context, req *sessionv1.ChangeTasksRequest) (*sessionv1.ChangeTasksResponse, error) {
	req.Among = access.From(ctx).GetAgents()
	req.Actor = access.From(ctx).Actor()
	return s.runbooks.ChangeTasks(ctx, req)
}

// GetRunbook implements RunbookService.
func (s *Server) GetRunbook(ctx context.Context, req *sessionv1.GetRunbookRequest) (*sessionv1.GetRunbookResponse, error) {
	req.Among = access.From(ctx).GetAgents()
	return s.runbooks.GetRunbook(ctx, req)
}

// GetReply implements RunbookService.
func (s *Server) GetReply(ctx context.Context, req *sessionv1.GetReplyRequest) (*sessionv1.GetReplyResponse, error) {
	req.Among = access.From(ctx).GetAgents()
	return s.runbooks.GetReply(ctx, req)
}
