// Package host runs one service, or all of them, in a process. It gives each
// its config, secrets, telemetry and gRPC connections, and stops them in order.
package host

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"

	"github.com/incidentmesh/incidentmesh/internal/auth"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/telemetry"
)

// The services' names.
const (
	Ingress    = "ingress"
	Session    = "session"
	AgentProxy = "agentproxy"
	Writeback  = "writeback"
)

// Service is one of the mesh's four parts.
type Service interface {
	// Register adds its gRPC API to a server. It may be called for several.
	Register(grpc.ServiceRegistrar)
	// Run does its background work until ctx ends, and returns once it has
	// handed that work back. An error stops the process.
	Run(ctx context.Context) error
	// Ready reports why it could not serve a call now.
	Ready(ctx context.Context) error
	// Check looks for mistakes in its settings. Only if live does it call out.
	Check(ctx context.Context, live bool) []Finding
	// Close frees what its calls use, after the last has returned.
	Close() error
}

// Spec says how to build a service. New starts nothing and opens no port.
type Spec struct {
	Name string
	New  func(*Env) (Service, error)
}

// Env is what the host gives a service.
type Env struct {
	Options
	Logger   *slog.Logger
	Tracing  trace.TracerProvider
	Metering *telemetry.Metrics
	Redactor *redact.Redactor
	Egress   *egress.Policy
	// Connections to the other services. They connect on first use.
	SessionConn, WritebackConn, AgentProxyConn grpc.ClientConnInterface
}

func newEnv(options Options, name string, tracing *telemetry.Tracing, metrics *telemetry.Metrics) *Env {
	redactor := redact.New(options.Secrets, options.Config.Credentials())
	provider := tracing.Provider("incidentmesh-" + name)
	return &Env{
		Options:  options,
		Logger:   telemetry.NewLogger(options.Log, options.LogLevel, options.LogJSON, redactor).With("service", name),
		Tracing:  provider,
		Metering: metrics,
		Redactor: redactor,
		Egress:   egress.New(options.Config.GetEgress(), provider),
	}
}

// Credentials reads the secrets that the service sends to others.
func (e *Env) Credentials() auth.Credentials {
	return auth.Credentials{Secrets: e.Secrets, Redactor: e.Redactor, Egress: e.Egress}
}
