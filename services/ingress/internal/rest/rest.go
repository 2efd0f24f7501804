// Package rest offers session's read and redrive calls to the gateway.
package rest

import (
	"context"

	"google.golang.org/grpc"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/host"
)

// Sessions forwards the calls of SessionService that have an HTTP route.
type Sessions struct {
	sessionv1.UnimplementedSessionServiceServer
	Client  sessionv1.SessionServiceClient
	Drainer *host.Drainer
}

// GetSession implements SessionService.
func (s *Sessions) GetSession(ctx context.Context, req *sessionv1.GetSessionRequest) (*sessionv1.GetSessionResponse, error) {
	return s.Client.GetSession(ctx, req)
}

// ListSessions implements SessionService.
func (s *Sessions) ListSessions(ctx context.Context, req *sessionv1.ListSessionsRequest) (*sessionv1.ListSessionsResponse, error) {
	return s.Client.ListSessions(ctx, req)
}

// ListEvents implements SessionService.
func (s *Sessions) ListEvents(ctx context.Context, req *sessionv1.ListEventsRequest) (*sessionv1.ListEventsResponse, error) {
	return s.Client.ListEvents(ctx, req)
}

// ListIgnoredEvents implements SessionService.
func (s *Sessions) ListIgnoredEvents(ctx context.Context, req *sessionv1.ListIgnoredEventsRequest) (*sessionv1.ListIgnoredEventsResponse, error) {
	return s.Client.ListIgnoredEvents(ctx, req)
}

// ListDeadLetters implements SessionService.
func (s *Sessions) ListDeadLetters(ctx context.Context, req *sessionv1.ListDeadLettersRequest) (*sessionv1.ListDeadLettersResponse, error) {
	return s.Client.ListDeadLetters(ctx, req)
}

// Redrive implements SessionService.
func (s *Sessions) Redrive(ctx context.Context, req *sessionv1.RedriveRequest) (*sessionv1.RedriveResponse, error) {
	return s.Client.Redrive(ctx, req)
}

// Watch implements SessionService.
func (s *Sessions) Watch(req *sessionv1.WatchRequest, out grpc.ServerStreamingServer[sessionv1.WatchResponse]) error {
	return s.Drainer.Do(out.Context(), func(ctx context.Context) error {
		in, err := s.Client.Watch(ctx, req)
		for err == nil {
			var next *sessionv1.WatchResponse
			if next, err = in.Recv(); err == nil {
				err = out.Send(next)
			}
		}
		return err
	})
}
