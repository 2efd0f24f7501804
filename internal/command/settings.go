package command

import (
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

// The default gRPC addresses.
const (
	SessionAddr    = "127.0.0.1:3001"
	AgentProxyAddr = "127.0.0.1:3002"
	WritebackAddr  = "127.0.0.1:3003"
	IngressAddr    = "127.0.0.1:3004"
)

// Settings collects flags and variables. Each method adds one group of flags.
type Settings struct {
	ConfigPath string
	secretsDir string
	options    host.Options
}

// Store returns the secrets that the settings point to.
func (s *Settings) Store() secrets.Store {
	return secrets.Store{Dir: s.secretsDir, Getenv: os.Getenv}
}

// Options returns the settings, still without a config.
func (s *Settings) Options() host.Options {
	options := s.options
	options.Secrets, options.Log = s.Store(), os.Stderr
	return options
}

// Load returns the settings with the config read.
func (s *Settings) Load() (options host.Options, err error) {
	options = s.Options()
	options.Config, err = config.Load(s.ConfigPath)
	return options, err
}

// FileFlags say where the config and the secrets are.
func (s *Settings) FileFlags(flags *pflag.FlagSet) {
	StringFlag(flags, &s.ConfigPath, "config", config.DefaultPath, "the config file")
	StringFlag(flags, &s.secretsDir, "secrets-dir", ".incidentmesh/secrets", "the folder with one file for each secret")
}

// ServerFlags are those of every process that serves.
func (s *Settings) ServerFlags(flags *pflag.FlagSet, grpcListen string) {
	StringFlag(flags, &s.options.GRPCListen, "grpc-listen", grpcListen, "the address of the gRPC APIs")
	StringFlag(flags, &s.options.OpsListen, "ops-listen", "", "an address for /healthz, /readyz and /metrics")
	boolFlag(flags, &s.options.AllowPlaintext, "allow-plaintext", "let unencrypted gRPC leave loopback")
	StringFlag(flags, &s.options.MeshTLS.Cert, "mesh-tls-cert", "", "the PEM certificate for mutual TLS between the services")
	StringFlag(flags, &s.options.MeshTLS.Key, "mesh-tls-key", "", "its key")
	StringFlag(flags, &s.options.MeshTLS.CA, "mesh-tls-ca", "", "the authority whose certificates have full rights")
	boolFlag(flags, &s.options.LogJSON, "log-json", "log JSON in place of key=value lines")
	flags.TextVar(&s.options.LogLevel, "log-level", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	FromVariable(flags, "log-level", variableFor("log-level"))
}

// HTTPFlags are those of ingress.
func (s *Settings) HTTPFlags(flags *pflag.FlagSet) {
	StringFlag(flags, &s.options.Listen, "listen", "127.0.0.1:3000", "the address for webhooks, chats and REST")
}

// TLSFlags let ingress serve HTTPS.
func (s *Settings) TLSFlags(flags *pflag.FlagSet) {
	StringFlag(flags, &s.options.TLS.Cert, "tls-cert", "", "a PEM certificate, to serve HTTPS")
	StringFlag(flags, &s.options.TLS.Key, "tls-key", "", "its key")
}

// RedisFlags say where Redis is.
func (s *Settings) RedisFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.options.RedisURL, "redis-url", "redis://127.0.0.1:6379", "where Redis is")
	FromVariable(flags, "redis-url", "REDIS_URL")
	flags.StringVar(&s.options.RedisMode, "redis-mode", "standalone", "standalone, sentinel or cluster")
	FromVariable(flags, "redis-mode", "REDIS_MODE")
}

// DurabilityFlags say what session demands of Redis.
func (s *Settings) DurabilityFlags(flags *pflag.FlagSet) {
	boolFlag(flags, &s.options.AllowVolatileRedis, "allow-volatile-redis", "accept a Redis that may lose acknowledged events")
}

// SessionFlags say where session is.
func (s *Settings) SessionFlags(flags *pflag.FlagSet) {
	StringFlag(flags, &s.options.SessionAddr, "session-addr", SessionAddr, "the gRPC target of session")
}

// WritebackFlags say where writeback is.
func (s *Settings) WritebackFlags(flags *pflag.FlagSet) {
	StringFlag(flags, &s.options.WritebackAddr, "writeback-addr", WritebackAddr, "the gRPC target of writeback")
}

// AgentProxyFlags say where agentproxy is.
func (s *Settings) AgentProxyFlags(flags *pflag.FlagSet) {
	StringFlag(flags, &s.options.AgentProxyAddr, "agentproxy-addr", AgentProxyAddr, "the gRPC target of agentproxy")
}

// StringFlag adds the flag --some-name and the variable INCIDENTMESH_SOME_NAME.
func StringFlag(flags *pflag.FlagSet, target *string, name, value, usage string) {
	flags.StringVar(target, name, value, usage)
	FromVariable(flags, name, variableFor(name))
}

func boolFlag(flags *pflag.FlagSet, target *bool, name, usage string) {
	flags.BoolVar(target, name, false, usage)
	FromVariable(flags, name, variableFor(name))
}

func variableFor(flag string) string {
	return "INCIDENTMESH_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}
