package host

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
)

const healthMethods = "/grpc.health.v1.Health/"

// healthServer asks at each check, so that an idle process does nothing.
type healthServer struct {
	grpc_health_v1.UnimplementedHealthServer
	ready func(context.Context) error
}

func (h healthServer) Check(ctx context.Context, _ *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if h.ready(ctx) == nil {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	return &grpc_health_v1.HealthCheckResponse{Status: status}, nil
}

// SessionReady reports why session could not serve a call now.
func (e *Env) SessionReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	resp, err := grpc_health_v1.NewHealthClient(e.SessionConn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	if err == nil && resp.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return errors.New("session cannot reach Redis")
	}
	return err
}

// HandleProbes adds /healthz, which answers while the process runs, and /readyz.
func HandleProbes(mux *http.ServeMux, ready func(context.Context) error) {
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux.HandleFunc("GET /healthz", ok)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if ready(r.Context()) != nil {
			http.Error(w, "not ready: session or Redis cannot be reached", http.StatusServiceUnavailable)
			return
		}
		ok(w, r)
	})
}

func (p *process) serveOps(ctx context.Context) error {
	if p.options.OpsListen == "" {
		return nil
	}
	listener, err := Listen(ctx, p.options.OpsListen, "--ops-listen")
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	HandleProbes(mux, p.ready)
	mux.Handle("GET /metrics", p.members[0].env.Metering)
	own, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p.spawn("probes", func() error { return ServeHTTP(own, listener, mux) }, cancel)
	return nil
}

// ServeHTTP serves until ctx ends, then gives requests a few seconds to finish.
func ServeHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadTimeout: 30 * time.Second, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if server.Shutdown(drain) != nil {
		_ = server.Close() // The time is up; senders retry.
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
