// Package ingress is the service that faces outward. It authenticates callers,
// translates their protocols to session events and applies the rules. It knows
// nothing of Redis or of how agents are called.
package ingress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"

	"google.golang.org/grpc"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/gateway"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/receive"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/rest"
)

// Run runs the service on its own until ctx ends.
func Run(ctx context.Context, options host.Options) error { return host.Run(ctx, options, Spec()) }

// Spec lets the service share a process with others.
func Spec() host.Spec { return host.Spec{Name: host.Ingress, New: newService} }

type service struct {
	env      *host.Env
	webhooks *receive.Server
}

func newService(env *host.Env) (host.Service, error) {
	webhooks, err := receive.New(env)
	if env.Config.GetPublicUrl() == "" && !env.Dev {
		err = errors.Join(err, env.Config.At("public_url").Errorf("set it to the address at which others reach the mesh; only `dev` does without"))
	}
	return &service{env: env, webhooks: webhooks}, err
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
	background.Go(func() { s.webhooks.Run(admitting) })

	drainer := host.NewDrainer()
	defer context.AfterFunc(ctx, drainer.Drain)()
	pipe, server := host.NewPipe(), s.env.NewServer(access.Guard(s.env.Secrets, s.env.Dev))
	defer server.Stop()
	s.Register(server)
	sessionv1.RegisterSessionServiceServer(server, &rest.Sessions{Client: sessionv1.NewSessionServiceClient(s.env.SessionConn), Drainer: drainer})
	background.Go(func() { _ = server.Serve(pipe) }) // A pipe fails only by being stopped.

	conn, err := s.env.DialPipe(pipe)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	routes, err := gateway.New(ctx, conn, s.env.Tracing)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", routes)
	host.HandleProbes(mux, s.Ready)
	s.env.Logger.InfoContext(ctx, "serving HTTP", "address", listener.Addr().String())
	return host.ServeHTTP(ctx, listener, mux)
}

func (s *service) listen(ctx context.Context) (net.Listener, error) {
	if s.env.Listener != nil {
		return s.env.Listener, nil
	}
	return host.Listen(ctx, s.env.Listen, "--listen")
}

func (s *service) Check(context.Context, bool) []host.Finding {
	findings := s.webhooks.Check()
	if _, err := s.env.Secrets.Require(secrets.AdminToken); err != nil {
		findings = append(findings, host.Warning.Findingf("rest", "%v, so outside `dev` nobody can use the CLI or REST", err))
	}
	return findings
}
