// Package rest offers other services' calls to the gateway, within the caller's agents.
package rest

import (
	"context"

	"google.golang.org/grpc"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/chat"
)

// Server forwards the calls that have an HTTP route.
type Server struct {
	sessionv1.UnimplementedSessionServiceServer
	sessionv1.UnimplementedApprovalServiceServer
	sessionv1.UnimplementedRunbookServiceServer
	sessionv1.UnimplementedQueueServiceServer
	agentproxyv1.UnimplementedAgentServiceServer
	sessions  sessionv1.SessionServiceClient
	approvals sessionv1.ApprovalServiceClient
	runbooks  sessionv1.RunbookServiceClient
	queues    sessionv1.QueueServiceClient
	agents    agentproxyv1.AgentServiceClient
	chats     *chat.Chats
	drainer   *host.Drainer
}

// New returns a Server, whose watches end when the drainer says.
func New(env *host.Env, chats *chat.Chats, drainer *host.Drainer) *Server {
	return &Server{
		sessions: sessionv1.NewSessionServiceClient(env.SessionConn), agents: agentproxyv1.NewAgentServiceClient(env.AgentProxyConn),
		approvals: sessionv1.NewApprovalServiceClient(env.SessionConn), runbooks: sessionv1.NewRunbookServiceClient(env.SessionConn),
		queues: sessionv1.NewQueueServiceClient(env.SessionConn), chats: chats, drainer: drainer,
	}
}

// Register adds the services to a gRPC server.
func (s *Server) Register(registrar grpc.ServiceRegistrar) {
	sessionv1.RegisterSessionServiceServer(registrar, s)
	sessionv1.RegisterApprovalServiceServer(registrar, s)
	sessionv1.RegisterRunbookServiceServer(registrar, s)
	sessionv1.RegisterQueueServiceServer(registrar, s)
	agentproxyv1.RegisterAgentServiceServer(registrar, s)
}

type agentRequest interface{ GetAgent() string }

// forward makes a call about one agent, if the caller may use it.
func forward[Req agentRequest, Resp any](ctx context.Context, req Req, call func(context.Context, Req, ...grpc.CallOption) (Resp, error)) (resp Resp, err error) {
	if _, err := access.From(ctx).Agent(req.GetAgent()); err != nil {
		return resp, err
	}
	return call(ctx, req)
}

type sessionRequest interface {
	agentRequest
	GetKey() string
}

// forwardRead is forward for a call that reads one session.
func forwardRead[Req sessionRequest, Resp any](ctx context.Context, req Req, call func(context.Context, Req, ...grpc.CallOption) (Resp, error)) (resp Resp, err error) {
	if err := access.From(ctx).RequireRead(req.GetKey()); err != nil {
		return resp, err
	}
	return forward(ctx, req, call)
}

// forwardAmong is forward for a call in which no agent means all of the caller's.
func forwardAmong[Req agentRequest, Resp any](ctx context.Context, req Req, among *[]string, call func(context.Context, Req, ...grpc.CallOption) (Resp, error)) (Resp, error) {
	if allowed := access.From(ctx).GetAgents(); len(allowed) > 0 {
		*among = allowed
	}
	if req.GetAgent() == "" {
		return call(ctx, req)
	}
	return forward(ctx, req, call)
}

// GetSession implements SessionService.
func (s *Server) GetSession(ctx context.Context, req *sessionv1.GetSessionRequest) (*sessionv1.GetSessionResponse, error) {
	return forwardRead(ctx, req, s.sessions.GetSession)
}

// Recall implements SessionService.
func (s *Server) Recall(ctx context.Context, req *sessionv1.RecallRequest) (*sessionv1.RecallResponse, error) {
	return forward(ctx, req, s.sessions.Recall)
}

// ListSessions implements SessionService.
func (s *Server) ListSessions(ctx context.Context, req *sessionv1.ListSessionsRequest) (*sessionv1.ListSessionsResponse, error) {
	return forwardAmong(ctx, req, &req.Among, s.sessions.ListSessions)
}

// ListEvents implements SessionService.
func (s *Server) ListEvents(ctx context.Context, req *sessionv1.ListEventsRequest) (*sessionv1.ListEventsResponse, error) {
	return forwardRead(ctx, req, s.sessions.ListEvents)
}

// ListIgnoredEvents implements SessionService.
func (s *Server) ListIgnoredEvents(ctx context.Context, req *sessionv1.ListIgnoredEventsRequest) (*sessionv1.ListIgnoredEventsResponse, error) {
	return forwardAmong(ctx, req, &req.Among, s.sessions.ListIgnoredEvents)
}

// ListDeadLetters implements SessionService.
func (s *Server) ListDeadLetters(ctx context.Context, req *sessionv1.ListDeadLettersRequest) (*sessionv1.ListDeadLettersResponse, error) {
	return forwardAmong(ctx, req, &req.Among, s.sessions.ListDeadLetters)
}

// Redrive implements SessionService.
func (s *Server) Redrive(ctx context.Context, req *sessionv1.RedriveRequest) (*sessionv1.RedriveResponse, error) {
	return forwardAmong(ctx, req, &req.Among, s.sessions.Redrive)
}

// Stop implements SessionService.
func (s *Server) Stop(ctx context.Context, req *sessionv1.StopRequest) (*sessionv1.StopResponse, error) {
	conversation, err := s.chats.Join(ctx, req.GetAgent(), req.GetKey())
	if err != nil {
		return nil, err
	}
	return conversation.Stop(ctx, req.GetId())
}

// Watch implements SessionService.
func (s *Server) Watch(req *sessionv1.WatchRequest, out grpc.ServerStreamingServer[sessionv1.WatchResponse]) error {
	return s.drainer.Do(out.Context(), func(ctx context.Context) error {
		in, err := forwardRead(ctx, req, s.sessions.Watch)
		for err == nil {
			var next *sessionv1.WatchResponse
			if next, err = in.Recv(); err == nil {
				err = out.Send(next)
			}
		}
		return err
	})
}

// DescribeAgent implements AgentService.
func (s *Server) DescribeAgent(ctx context.Context, req *agentproxyv1.DescribeAgentRequest) (*agentproxyv1.DescribeAgentResponse, error) {
	return forward(ctx, req, s.agents.DescribeAgent)
}
