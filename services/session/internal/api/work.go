package api

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/grpc"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/services/session/internal/store"
	"github.com/incidentmesh/incidentmesh/worker"
)

// Claim implements WorkService.
func (s *Server) Claim(ctx context.Context, req *sessionv1.ClaimRequest) (*sessionv1.ClaimResponse, error) {
	agents, err := s.agentsFor(req.GetAgent(), nil)
	if err != nil {
		return nil, err
	}
	claim := store.Claim{Agents: agents, Queue: req.GetQueue(), Max: int(req.GetMax()), Wait: req.GetWait().AsDuration()}
	var limits *configv1.Limits
	if claim.Queue == worker.Turns {
		if req.GetAgent() == "" {
			return nil, invalid("name the agent whose turns to claim")
		}
		limits = s.config.GetAgents()[req.GetAgent()].GetLimits()
	}
	claim.Limit, claim.Hourly = int(limits.GetConcurrency()), int(limits.GetTurnsPerHour())
	resp := &sessionv1.ClaimResponse{}
	err = s.drainer.Do(ctx, func(ctx context.Context) (err error) {
		resp.Work, err = s.store.Claim(ctx, claim)
		return err
	})
	for _, work := range resp.GetWork() {
		work.TimeLimit = limits.GetTurnTimeout()
	}
	return resp, err
}

// Heartbeat implements WorkService.
func (s *Server) Heartbeat(ctx context.Context, req *sessionv1.HeartbeatRequest) (*sessionv1.HeartbeatResponse, error) {
	statuses, err := byAgent(ctx, req.GetLeases(), func(lease *sessionv1.Lease) *sessionv1.Lease { return lease }, s.store.Heartbeat)
	return &sessionv1.HeartbeatResponse{Statuses: statuses}, err
}

// WatchStops implements WorkService.
func (s *Server) WatchStops(req *sessionv1.WatchStopsRequest, stream grpc.ServerStreamingServer[sessionv1.WatchStopsResponse]) error {
	return s.drainer.Do(stream.Context(), func(ctx context.Context) error {
		return s.store.WatchStops(ctx, req.GetAgent(), func() error { return stream.Send(&sessionv1.WatchStopsResponse{}) })
	})
}

// Append implements WorkService.
func (s *Server) Append(ctx context.Context, req *sessionv1.AppendRequest) (*sessionv1.AppendResponse, error) {
	for _, progress := range req.GetProgress() {
		s.redactor.Message(progress.GetUpdate())
		for _, event := range progress.GetEvents() {
			if err := s.screen(event, progress.GetLease()); err != nil {
				return nil, err
			}
		}
	}
	statuses, err := byAgent(ctx, req.GetProgress(), (*sessionv1.Progress).GetLease, s.store.Append)
	return &sessionv1.AppendResponse{Statuses: statuses}, err
}

// screen lets through the events that a worker may write, with secrets masked.
func (s *Server) screen(event *sessionv1.Event, lease *sessionv1.Lease) error {
	switch kind := event.GetKind().(type) {
	case *sessionv1.Event_ToolCall:
		return s.screenCall(kind.ToolCall)
	case *sessionv1.Event_TextDelta:
		if store.KindOf(lease) != sessionv1.WorkKind_WORK_KIND_TURN {
			return invalid("only a turn has text deltas")
		}
	case *sessionv1.Event_DetailsFetched, *sessionv1.Event_AgentMessage, *sessionv1.Event_ToolResult, *sessionv1.Event_Prompted, *sessionv1.Event_HighImpactTools:
	default:
		return invalid("a worker may append only fetched details, text deltas, agent messages, prompts, and what concerns tools")
	}
	s.redactor.Message(event)
	return nil
}

// screenCall refuses what it may not mask: that would show a person something other than what runs.
func (s *Server) screenCall(call *sessionv1.ToolCall) error {
	if s.redactor.Contains(call.GetArguments()) {
		return invalid("the arguments of the tool call contain a secret")
	}
	return nil
}

// Finish implements WorkService.
func (s *Server) Finish(ctx context.Context, req *sessionv1.FinishRequest) (*sessionv1.FinishResponse, error) {
	for _, result := range req.GetResults() {
		if err := s.prepareAsk(result.GetLease().GetAgent(), result.GetDone().GetTurn()); err != nil {
			return nil, err
		}
	}
	batch := spans{tracer: s.tracer}
	for _, result := range req.GetResults() {
		s.redactor.Message(result.GetDone())
		s.redactor.Message(result.GetRetry())
		s.redactor.Message(result.GetFail())
		if result.GetTrace() != nil {
			result.Trace = batch.start(ctx, result.GetTrace(), "finish", attribute.String("incidentmesh.work", result.GetLease().GetWorkId()))
		}
	}
	statuses, err := byAgent(ctx, req.GetResults(), (*sessionv1.Result).GetLease, s.store.Finish)
	batch.end(err)
	return &sessionv1.FinishResponse{Statuses: statuses}, err
}

// byAgent makes one write for each agent in a batch, since no write spans
// agents, and returns the answers in the order of the items.
func byAgent[Item any](
	ctx context.Context, items []Item, leaseOf func(Item) *sessionv1.Lease,
	write func(context.Context, string, []Item) ([]*sessionv1.LeaseStatus, error),
) ([]*sessionv1.LeaseStatus, error) {
	groups := map[string][]Item{}
	for _, item := range items {
		agent := leaseOf(item).GetAgent()
		groups[agent] = append(groups[agent], item)
	}
	answers := map[string][]*sessionv1.LeaseStatus{}
	for agent, group := range groups {
		statuses, err := write(ctx, agent, group)
		if err != nil {
			return nil, err
		}
		answers[agent] = statuses
	}
	statuses := make([]*sessionv1.LeaseStatus, len(items))
	for i, item := range items {
		agent := leaseOf(item).GetAgent()
		statuses[i], answers[agent] = answers[agent][0], answers[agent][1:]
	}
	return statuses, nil
}
