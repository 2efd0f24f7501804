package api

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/grpc"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/worker"
)

// Admit implements SessionService.
func (s *Server) Admit(ctx context.Context, req *sessionv1.AdmitRequest) (*sessionv1.AdmitResponse, error) {
	agent, err := s.config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	for _, admission := range req.GetAdmissions() {
		if err := checkAdmission(admission); err != nil {
			return nil, err
		}
	}
	batch := spans{tracer: s.tracer}
	for _, admission := range req.GetAdmissions() {
		// Masking must not make two ids one.
		id := admission.GetMessage().GetId()
		s.redactor.Message(admission.GetMessage())
		s.redactor.Message(admission.GetUpdate())
		s.redactor.Message(admission.GetAttempt())
		admission.Message.Id = id
		admission.Trace = batch.start(ctx, admission.GetTrace(), "admit",
			attribute.String("incidentmesh.agent", agent), attribute.String("incidentmesh.session", admission.GetKey()))
		if decision := admission.GetAttempt().GetDecision(); decision != nil {
			decision.Trace = admission.GetTrace()
		}
	}
	results, err := s.store.Admit(ctx, agent, s.config.GetAgents()[agent].GetLimits(), req.GetAdmissions())
	batch.end(err)
	if i := slices.IndexFunc(results, (*sessionv1.Admitted).GetBacklogFull); i >= 0 && !req.GetReportBacklog() {
		return nil, fault.New(fault.Unavailable, "%s", results[i].GetRefusal())
	}
	return &sessionv1.AdmitResponse{Results: results}, err
}

func checkAdmission(admission *sessionv1.Admission) error {
	action, queue := admission.GetMessage().GetAction(), admission.GetQueue()
	switch {
	case admission.GetKey() == "" && action != sessionv1.Action_ACTION_SKIP:
		return invalid("a message needs a session key unless its action is ACTION_SKIP")
	case action == sessionv1.Action_ACTION_JOB && (queue == "" || queue == worker.Turns):
		return invalid("a job needs a queue other than %q", worker.Turns)
	case admission.GetAttempt() != nil && (action != sessionv1.Action_ACTION_SKIP || admission.GetKey() == ""):
		return invalid("an attempt at a decision needs a session key and ACTION_SKIP")
	default:
		return checkDecision(admission.GetAttempt().GetDecision())
	}
}

// Stop implements SessionService.
func (s *Server) Stop(ctx context.Context, req *sessionv1.StopRequest) (*sessionv1.StopResponse, error) {
	agent, err := s.config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	s.redactor.Message(req.GetActor())
	ids, err := s.store.Stop(ctx, agent, req)
	return &sessionv1.StopResponse{WorkIds: ids}, err
}

// GetSession implements SessionService.
func (s *Server) GetSession(ctx context.Context, req *sessionv1.GetSessionRequest) (*sessionv1.GetSessionResponse, error) {
	agent, err := s.config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	session, err := s.store.Session(ctx, agent, req.GetKey())
	return &sessionv1.GetSessionResponse{Session: session}, err
}

// FindEvent implements SessionService.
func (s *Server) FindEvent(ctx context.Context, req *sessionv1.FindEventRequest) (*sessionv1.FindEventResponse, error) {
	agent, err := s.config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	return s.store.Find(ctx, agent, req)
}

// ListSessions implements SessionService.
func (s *Server) ListSessions(ctx context.Context, req *sessionv1.ListSessionsRequest) (*sessionv1.ListSessionsResponse, error) {
	agents, err := s.agentsFor(req.GetAgent(), req.GetAmong())
	if err != nil {
		return nil, err
	}
	return s.store.Sessions(ctx, agents, req)
}

// ListEvents implements SessionService.
func (s *Server) ListEvents(ctx context.Context, req *sessionv1.ListEventsRequest) (*sessionv1.ListEventsResponse, error) {
	agent, err := s.config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	events, more, err := s.store.Events(ctx, agent, req.GetKey(), req.GetAfter())
	return &sessionv1.ListEventsResponse{Events: events, More: more}, err
}

// Watch implements SessionService.
func (s *Server) Watch(req *sessionv1.WatchRequest, stream grpc.ServerStreamingServer[sessionv1.WatchResponse]) error {
	agent, err := s.config.ResolveAgent(req.GetAgent())
	if err != nil {
		return err
	}
	return s.drainer.Do(stream.Context(), func(ctx context.Context) error {
		return s.store.Watch(ctx, agent, req.GetKey(), req.GetAfter(), func(event *sessionv1.Event) error {
			return stream.Send(&sessionv1.WatchResponse{Event: event})
		})
	})
}

// ListIgnoredEvents implements SessionService.
func (s *Server) ListIgnoredEvents(ctx context.Context, req *sessionv1.ListIgnoredEventsRequest) (*sessionv1.ListIgnoredEventsResponse, error) {
	ignored, err := gather(ctx, s, req.GetAgent(), req.GetAmong(), s.store.Ignored)
	return &sessionv1.ListIgnoredEventsResponse{Ignored: ignored}, err
}

// ListDeadLetters implements SessionService.
func (s *Server) ListDeadLetters(ctx context.Context, req *sessionv1.ListDeadLettersRequest) (*sessionv1.ListDeadLettersResponse, error) {
	letters, err := gather(ctx, s, req.GetAgent(), req.GetAmong(), s.store.DeadLetters)
	return &sessionv1.ListDeadLettersResponse{DeadLetters: letters}, err
}

// gather joins the lists of the named agent, or of all agents.
func gather[Item any](ctx context.Context, s *Server, name string, among []string, list func(context.Context, string) ([]Item, error)) (all []Item, err error) {
	agents, err := s.agentsFor(name, among)
	if err != nil {
		return nil, err
	}
	for _, agent := range agents {
		items, err := list(ctx, agent)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}

// Redrive implements SessionService.
func (s *Server) Redrive(ctx context.Context, req *sessionv1.RedriveRequest) (*sessionv1.RedriveResponse, error) {
	agents, err := s.agentsFor(req.GetAgent(), req.GetAmong())
	if err != nil {
		return nil, err
	}
	for _, agent := range agents {
		if err = s.store.Redrive(ctx, agent, req.GetWorkId()); !fault.Is(err, fault.NotFound) {
			break
		}
	}
	return &sessionv1.RedriveResponse{}, err
}
