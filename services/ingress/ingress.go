// Package ingress is the service that faces outward. It authenticates callers,
// translates their protocols to session events and applies the rules. It knows
// nothing of Redis or of how agents are called.
package ingress

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"
	"google.golang.org/grpc"

	"github.com/incidentmesh/incidentmesh"
	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/a2a"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/agui"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/chat"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/console"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/gateway"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/mcp"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/receive"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/rest"
)

// Run runs the service on its own until ctx ends.
func Run(ctx context.Context, options host.Options) error { return host.Run(ctx, options, Spec()) }

// Spec lets the service share a process with others.
func Spec() host.Spec { return host.Spec{Name: host.Ingress, New: newService} }

type service struct {
	env      *host.Env
	drainer  *host.Drainer
	gate     *access.Gate
	intake   *intake.Intake
	chats    *chat.Chats
	webhooks *receive.Server
	a2a      *a2a.Server
	rest     *rest.Server
	// Nil for plain HTTP.
	tls *tls.Config
}

func newService(env *host.Env) (host.Service, error) {
	in, err := intake.New(env)
	if err != nil {
		return nil, err
	}
	s := &service{env: env, drainer: host.NewDrainer(), gate: access.NewGate(env), intake: in}
	if _, err := env.Metering.Meter("incidentmesh/ingress").Int64ObservableGauge("incidentmesh.ingress.up", metric.WithDescription("1 while an ingress runs."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error { o.Observe(1); return nil })); err != nil {
		return nil, err
	}
	s.chats = chat.New(env, s.intake, s.drainer)
	s.rest = rest.New(env, s.chats, s.drainer)
	var webhookErr, a2aErr, urlErr, tlsErr error
	s.tls, tlsErr = env.TLS.ForHTTP()
	s.webhooks, webhookErr = receive.New(env, s.intake)
	s.a2a, a2aErr = a2a.New(env, s.intake, s.chats)
	if env.Config.GetPublicUrl() == "" && !env.Dev {
		urlErr = env.Config.At("public_url").Errorf("set it to the address at which others reach the mesh; only `dev` does without")
	}
	return s, errors.Join(webhookErr, a2aErr, urlErr, tlsErr)
}

// registerForGateway adds the calls that need a caller, which only HTTP has.
func (s *service) registerForGateway(registrar grpc.ServiceRegistrar) {
	s.Register(registrar)
	ingressv1.RegisterA2AServiceServer(registrar, s.a2a)
	ingressv1.RegisterAguiServiceServer(registrar, agui.New(s.env, s.chats, s.drainer))
	ingressv1.RegisterChatServiceServer(registrar, s.chats)
	s.rest.Register(registrar)
}

func (s *service) Register(registrar grpc.ServiceRegistrar) {
	ingressv1.RegisterWebhookServiceServer(registrar, s.webhooks)
}

func (s *service) Ready(ctx context.Context) error { return s.env.SessionReady(ctx) }
func (s *service) Close() error                    { return nil }

func (s *service) Run(ctx context.Context) (err error) {
	listener, err := s.listen(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // Serving closes it too.

	// What serves a request stops only after the last request has its answer.
	var background sync.WaitGroup
	defer background.Wait()
	admitting, stopAdmitting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopAdmitting()
	background.Go(func() { s.intake.Run(admitting) })
	background.Go(func() { s.webhooks.Run(admitting) })

	defer context.AfterFunc(ctx, s.drainer.Drain)()
	pipe, server := host.NewPipe(), s.env.NewServer(s.gate.Guard)
	defer server.Stop()
	s.registerForGateway(server)
	background.Go(func() { _ = server.Serve(pipe) }) // A pipe fails only by being stopped.

	conn, err := s.env.DialPipe(pipe)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	calls, err := gateway.New(ctx, conn)
	if err != nil {
		return err
	}
	s.env.Logger.InfoContext(ctx, "serving HTTP", "address", listener.Addr().String())
	return host.ServeHTTP(ctx, listener, s.routes(calls))
}

// routes adds the few plain handlers to the calls.
func (s *service) routes(calls http.Handler) http.Handler {
	routes, mux := http.NewServeMux(), http.NewServeMux()
	routes.Handle("/", calls)
	routes.Handle("/mcp", s.gate.Require(access.Read, mcp.New(s.rest)))
	routes.Handle("GET /openapi.json", s.gate.Require(access.Read, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "openapi.json", time.Time{}, strings.NewReader(incidentmesh.OpenAPI))
	})))
	console.Handle(routes, s.gate)
	mux.Handle("/", gateway.Front(routes, s.env.Tracing))
	mux.Handle("GET /metrics", s.gate.Require(access.Read, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(access.From(r.Context()).GetAgents()) > 0 {
			http.Error(w, "the metrics tell of all agents, and this caller is limited to some", http.StatusForbidden)
			return
		}
		s.env.Metering.ServeHTTP(w, r)
	})))
	host.HandleProbes(mux, s.Ready)
	if s.env.Dev {
		return gateway.RefuseForeign(mux, s.env.Config.GetPublicUrl())
	}
	return mux
}

func (s *service) listen(ctx context.Context) (listener net.Listener, err error) {
	if listener = s.env.Listener; listener == nil {
		listener, err = host.Listen(ctx, s.env.Listen, "--listen")
	}
	if err != nil || s.tls == nil {
		return listener, err
	}
	return tls.NewListener(listener, s.tls), nil
}

func (s *service) Check(context.Context, bool) []host.Finding {
	return append(s.webhooks.Check(), s.gate.Check()...)
}
