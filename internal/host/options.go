package host

import (
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

// Options are a process's settings.
type Options struct {
	Config  *config.File
	Secrets secrets.Store
	// Dev lets local callers in without credentials, and listens only on loopback.
	Dev bool

	// Listen is ingress's HTTP address, unless Listener is set.
	Listen string
	// Listener serves a caller that has to know the port before the start.
	Listener net.Listener
	// GRPCListen is the address of the gRPC APIs. Empty opens no port.
	GRPCListen string
	// GRPCPipe serves them, with no token, to a caller in this process.
	GRPCPipe net.Listener
	// OpsListen is the address of /healthz, /readyz and /metrics. Empty opens no port.
	OpsListen string
	// The gRPC targets of services that run in another process.
	SessionAddr, WritebackAddr, AgentProxyAddr string
	// MeshTLS secures gRPC, and TLS ingress's HTTP. Their zero values are plaintext.
	MeshTLS MutualTLS
	TLS     Certificate
	// AllowPlaintext lets gRPC, and with it the mesh token, leave loopback unencrypted.
	AllowPlaintext bool

	RedisURL, RedisMode string
	// AllowVolatileRedis accepts a Redis that may lose what it acknowledged.
	AllowVolatileRedis bool
	// Lease is how long work is held without a heartbeat. Zero means ten
	// seconds. Less finds a dead worker sooner, and takes a slow one for dead.
	Lease time.Duration

	Log      io.Writer
	LogLevel slog.Level
	LogJSON  bool
}
