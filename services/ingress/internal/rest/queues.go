package rest

import (
	"context"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// GetStatus implements QueueService.
func (s *Server) GetStatus(ctx context.Context, req *sessionv1.GetStatusRequest) (*sessionv1.GetStatusResponse, error) {
	return forwardAmong(ctx, req, &req.Among, s.queues.GetStatus)
}

// PauseAgent implements QueueService.
func (s *Server) PauseAgent(ctx context.Context, req *sessionv1.PauseAgentRequest) (*sessionv1.PauseAgentResponse, error) {
	return forward(ctx, req, s.queues.PauseAgent)
}

// ResumeAgent implements QueueService.
func (s *Server) ResumeAgent(ctx context.Context, req *sessionv1.ResumeAgentRequest) (*sessionv1.ResumeAgentResponse, error) {
	return forward(ctx, req, s.queues.ResumeAgent)
}
