package host

import (
	"cmp"
	"context"
	"math"
	"net"
	"strings"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/test/bufconn"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/worker"
)

// NewPipe returns a listener that only this process can reach.
func NewPipe() *bufconn.Listener { return bufconn.Listen(256 << 10) }

// DialPipe connects to the gRPC server behind a pipe.
func DialPipe(pipe *bufconn.Listener, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///in-process", append(withWindows(options...),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))...)
}

// DialPipe is [DialPipe] for calls that are traced.
func (e *Env) DialPipe(pipe *bufconn.Listener) (*grpc.ClientConn, error) {
	return DialPipe(pipe, grpc.WithStatsHandler(otelgrpc.NewClientHandler(e.traceOptions()...)))
}

func (e *Env) dial(target string) (*grpc.ClientConn, error) {
	options := withWindows(grpc.WithStatsHandler(otelgrpc.NewClientHandler(e.traceOptions()...)))
	if mutual, err := e.MeshTLS.credentials(); err != nil {
		return nil, err
	} else if mutual != nil {
		options = append(options, grpc.WithTransportCredentials(mutual))
	} else if e.AllowPlaintext {
		options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))
	}
	if addresses := strings.Split(target, ","); len(addresses) > 1 && !strings.Contains(target, "/") {
		replicas, state := manual.NewBuilderWithScheme("replicas"), resolver.State{}
		for _, address := range addresses {
			address = strings.TrimSpace(address)
			state.Addresses = append(state.Addresses, resolver.Address{Addr: address, ServerName: address})
		}
		replicas.InitialState(state)
		target, options = "replicas:///"+state.Addresses[0].Addr, append(options, grpc.WithResolvers(replicas))
	}
	token := func() (string, error) { return e.Secrets.Get(secrets.MeshToken) }
	// A service has no address for a peer that it never calls.
	return worker.DialFunc(cmp.Or(target, "passthrough:///unused"), token, options...)
}

func withWindows(options ...grpc.DialOption) []grpc.DialOption {
	return append(options, grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connWindow))
}

func (e *Env) traceOptions() []otelgrpc.Option {
	return []otelgrpc.Option{
		otelgrpc.WithTracerProvider(e.Tracing),
		otelgrpc.WithPropagators(propagation.TraceContext{}),
		otelgrpc.WithFilter(belongsToOneTrace),
	}
}

// belongsToOneTrace is false for probes, and for the calls that take batches:
// each of their items carries its own trace.
func belongsToOneTrace(call *stats.RPCTagInfo) bool {
	method := call.FullMethodName
	return method != sessionv1.SessionService_Admit_FullMethodName &&
		!strings.HasPrefix(method, "/"+sessionv1.WorkService_ServiceDesc.ServiceName+"/") &&
		!strings.HasPrefix(method, healthMethods)
}
