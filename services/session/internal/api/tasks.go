package api

import (
	"context"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// GetTask implements TaskService.
func (s *Server) GetTask(ctx context.Context, req *sessionv1.GetTaskRequest) (*sessionv1.GetTaskResponse, error) {
	agent, err := s.config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	task, err := s.store.Task(ctx, agent, req)
	return &sessionv1.GetTaskResponse{Task: task}, err
}

// ListTasks implements TaskService.
func (s *Server) ListTasks(ctx context.Context, req *sessionv1.ListTasksRequest) (*sessionv1.ListTasksResponse, error) {
	agent, err := s.config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	return s.store.Tasks(ctx, agent, req)
}
