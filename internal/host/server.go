package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"buf.build/go/protovalidate"
	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	validating "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

const (
	// maxRequestBytes fits a batch of large messages.
	maxRequestBytes = 16 << 20
	// Goroutines that are kept for calls, so that each need not grow a stack anew. It is no limit.
	streamWorkers = 64
	// Fixed flow-control windows. To size them itself, gRPC follows nearly every message with a ping.
	streamWindow, connWindow = 256 << 10, 16 << 20
)

// Guard decides whether a call to the gRPC method may go ahead, and in which context.
type Guard func(ctx context.Context, method string) (context.Context, error)

// NewServer returns a gRPC server whose calls are traced, guarded and validated,
// and whose errors become statuses. A nil guard lets every call in.
func (e *Env) NewServer(guard Guard, options ...grpc.ServerOption) *grpc.Server {
	if guard == nil {
		guard = func(ctx context.Context, _ string) (context.Context, error) { return ctx, nil }
	}
	around := func(ctx context.Context, method string, call func(context.Context) error) error {
		guarded, err := guard(ctx, method)
		if err == nil {
			err = call(guarded)
		}
		return e.toStatus(ctx, method, err)
	}
	unary := func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (resp any, err error) {
		err = around(ctx, info.FullMethod, func(ctx context.Context) error {
			resp, err = handler(ctx, req)
			return err
		})
		return resp, err
	}
	stream := func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return around(stream.Context(), info.FullMethod, func(ctx context.Context) error {
			return handler(server, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: ctx})
		})
	}
	return grpc.NewServer(append(options,
		grpc.StatsHandler(otelgrpc.NewServerHandler(e.traceOptions()...)),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connWindow),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}),
		grpc.ChainUnaryInterceptor(unary, recovery.UnaryServerInterceptor(), validating.UnaryServerInterceptor(protovalidate.GlobalValidator)),
		grpc.ChainStreamInterceptor(stream, recovery.StreamServerInterceptor(), validating.StreamServerInterceptor(protovalidate.GlobalValidator)),
	)...)
}

// serveGRPC serves each member to the others in memory, and all of them on the
// gRPC port.
func (p *process) serveGRPC(ctx context.Context) error {
	for _, m := range p.members {
		server := m.env.NewServer(nil)
		m.service.Register(server)
		grpc_health_v1.RegisterHealthServer(server, healthServer{ready: m.service.Ready})
		p.serve(server, m.pipe)
	}
	env := p.members[0].env
	if env.GRPCPipe != nil {
		p.serveAll(env.NewServer(nil), env.GRPCPipe)
	}
	token, tokenErr := env.Secrets.Get(secrets.MeshToken)
	mutual, tlsErr := env.MeshTLS.credentials()
	switch unguarded := token == "" && mutual == nil && !env.Dev; {
	case tokenErr != nil || tlsErr != nil || env.GRPCListen == "":
		return errors.Join(tokenErr, tlsErr)
	case unguarded && len(p.members) == 1:
		return fmt.Errorf("a service on its own needs --mesh-tls-cert, or the secret %s, the same for all services", secrets.MeshToken)
	case unguarded:
		env.Logger.InfoContext(ctx, "no gRPC port is open, since neither --mesh-tls-cert nor the secret "+secrets.MeshToken+" is set")
		return nil
	}
	listener, err := Listen(ctx, env.GRPCListen, "--grpc-listen")
	if err != nil {
		return err
	}
	if !IsLoopback(listener.Addr()) && (env.Dev || (mutual == nil && !env.AllowPlaintext)) {
		return errors.Join(errors.New("without --mesh-tls-cert, gRPC listens only on loopback; outside dev, --allow-plaintext lifts that for a network you trust"), listener.Close())
	}
	// A client looks for new replicas only when a connection ends. Calls under way go on.
	renew := grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 5 * time.Minute})
	var guard Guard
	if token != "" {
		guard = env.requireMeshToken
	}
	env.Logger.InfoContext(ctx, "serving gRPC", "address", listener.Addr().String())
	p.serveAll(env.NewServer(guard, grpc.Creds(mutual), renew), listener)
	return nil
}

func (p *process) serveAll(server *grpc.Server, listener net.Listener) {
	for _, m := range p.members {
		m.service.Register(server)
	}
	grpc_health_v1.RegisterHealthServer(server, healthServer{ready: p.ready})
	reflection.Register(server)
	p.serve(server, listener)
}

func (p *process) serve(server *grpc.Server, listener net.Listener) {
	p.spawn("gRPC", func() error { return server.Serve(listener) }, func() {
		defer time.AfterFunc(stopTimeout, server.Stop).Stop()
		server.GracefulStop()
	})
}

func (e *Env) requireMeshToken(ctx context.Context, method string) (context.Context, error) {
	if e.Dev || strings.HasPrefix(method, healthMethods) {
		return ctx, nil
	}
	return ctx, RequireToken(e.Secrets, secrets.MeshToken, bearerToken(ctx))
}

// Listen opens a TCP port, and names the flag that picks another if it cannot.
func Listen(ctx context.Context, address, flag string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}

// IsLoopback reports whether only this machine can reach the address.
func IsLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}
