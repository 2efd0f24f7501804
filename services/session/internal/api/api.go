// Package api serves session's gRPC calls: it finds the agent, masks secrets,
// keeps each item in its trace, and leaves every decision about state to the store.
package api

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/tracectx"
	"github.com/incidentmesh/incidentmesh/services/session/internal/store"
)

// Server is all of session's services.
type Server struct {
	sessionv1.UnimplementedSessionServiceServer
	sessionv1.UnimplementedWorkServiceServer
	sessionv1.UnimplementedTaskServiceServer
	sessionv1.UnimplementedApprovalServiceServer
	sessionv1.UnimplementedRunbookServiceServer
	sessionv1.UnimplementedQueueServiceServer

	store    *store.Store
	config   *config.File
	redactor *redact.Redactor
	tracer   trace.Tracer
	drainer  *host.Drainer
}

// New returns a Server on the store.
func New(env *host.Env, state *store.Store, drainer *host.Drainer) *Server {
	return &Server{store: state, config: env.Config, redactor: env.Redactor, tracer: env.Tracing.Tracer("incidentmesh/session"), drainer: drainer}
}

// Register adds the services to a gRPC server.
func (s *Server) Register(registrar grpc.ServiceRegistrar) {
	sessionv1.RegisterSessionServiceServer(registrar, s)
	sessionv1.RegisterWorkServiceServer(registrar, s)
	sessionv1.RegisterTaskServiceServer(registrar, s)
	sessionv1.RegisterApprovalServiceServer(registrar, s)
	sessionv1.RegisterRunbookServiceServer(registrar, s)
	sessionv1.RegisterQueueServiceServer(registrar, s)
}

// agentsFor returns the named agent, or for "" all of them. Among narrows all.
func (s *Server) agentsFor(name string, among []string) ([]string, error) {
	if name == "" {
		return slices.DeleteFunc(s.config.AgentNames(), func(name string) bool { return len(among) > 0 && !slices.Contains(among, name) }), nil
	}
	_, err := s.config.ResolveAgent(name)
	return []string{name}, err
}

// spans are the spans of one batch: one for each item, in that item's trace.
type spans struct {
	tracer trace.Tracer
	open   []trace.Span
}

// start returns the context that the item's work continues in.
func (s *spans) start(ctx context.Context, parent *sessionv1.TraceContext, name string, attributes ...attribute.KeyValue) *sessionv1.TraceContext {
	if values := metadata.ValueFromIncomingContext(ctx, "traceparent"); parent == nil && len(values) > 0 {
		parent = &sessionv1.TraceContext{Traceparent: values[0]}
	}
	ctx, span := s.tracer.Start(tracectx.Continue(ctx, parent), name, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(attributes...))
	s.open = append(s.open, span)
	return tracectx.From(ctx)
}

func (s *spans) end(err error) {
	for _, span := range s.open {
		if err != nil {
			span.SetStatus(codes.Error, "not stored")
		}
		span.End()
	}
}

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }
