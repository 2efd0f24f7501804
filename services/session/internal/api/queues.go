package api

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/worker"
)

// GetStatus implements QueueService.
func (s *Server) GetStatus(ctx context.Context, req *sessionv1.GetStatusRequest) (*sessionv1.GetStatusResponse, error) {
	agents, err := gather(ctx, s, req.GetAgent(), req.GetAmong(), func(ctx context.Context, agent string) ([]*sessionv1.AgentStatus, error) {
		status, err := s.store.Status(ctx, agent)
		if err == nil {
			limits := s.config.GetAgents()[agent].GetLimits()
			status.Throttled = limits.GetTurnsPerHour() > 0 && status.GetTurnsLastHour() >= limits.GetTurnsPerHour()
			status.Holdup = holdupOf(status, limits)
		}
		return []*sessionv1.AgentStatus{status}, err
	})
	return &sessionv1.GetStatusResponse{Agents: agents}, err
}

func holdupOf(status *sessionv1.AgentStatus, limits *configv1.Limits) string {
	var turns *sessionv1.QueueStatus
	if i := slices.IndexFunc(status.GetQueues(), func(q *sessionv1.QueueStatus) bool { return q.GetName() == worker.Turns }); i >= 0 {
		turns = status.GetQueues()[i]
	}
	holdup := whyTurnsWait(status, turns, limits)
	if turns.GetReady()+turns.GetDelayed()-status.GetOpenApprovals() >= limits.GetBacklog() {
		return strings.TrimPrefix(holdup+"; the backlog is full, so new incidents get 503", "; ")
	}
	return holdup
}

func whyTurnsWait(status *sessionv1.AgentStatus, turns *sessionv1.QueueStatus, limits *configv1.Limits) string {
	const unclaimedAfter = 15 * time.Second
	switch {
	case status.GetPaused():
		return "the agent is paused"
	case turns.GetReady() == 0:
		return ""
	case status.GetThrottled():
		return fmt.Sprintf("the agent has reached turns_per_hour, which is %d", limits.GetTurnsPerHour())
	case turns.GetRunning() >= limits.GetConcurrency():
		return fmt.Sprintf("all %d of the agent's slots are busy", limits.GetConcurrency())
	case turns.GetRunning() == 0 && turns.GetAge().AsDuration() > unclaimedAfter:
		return "no service is claiming the agent's turns"
	default:
		return ""
	}
}

// PauseAgent implements QueueService.
func (s *Server) PauseAgent(ctx context.Context, req *sessionv1.PauseAgentRequest) (*sessionv1.PauseAgentResponse, error) {
	return &sessionv1.PauseAgentResponse{}, s.setPaused(ctx, req.GetAgent(), true)
}

// ResumeAgent implements QueueService.
func (s *Server) ResumeAgent(ctx context.Context, req *sessionv1.ResumeAgentRequest) (*sessionv1.ResumeAgentResponse, error) {
	return &sessionv1.ResumeAgentResponse{}, s.setPaused(ctx, req.GetAgent(), false)
}

func (s *Server) setPaused(ctx context.Context, name string, paused bool) error {
	agent, err := s.config.ResolveAgent(name)
	if err != nil {
		return err
	}
	return s.store.SetPaused(ctx, agent, paused)
}
