package harness

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/mesh"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/worker"
)

// PublicURL is the public_url of a mesh under test.
const PublicURL = "https://mesh.example"

// Setup describes a mesh. The zero value is the brief agent posting notes.
type Setup struct {
	// Agent is the YAML of the agent responder. "$PAGER" is the sandbox's URL.
	Agent string
	// Others is one line of YAML with another agent.
	Others string
	// Extra is more top-level YAML.
	Extra string
	// Secrets are variables that add to the usual ones, or with "" remove them.
	Secrets   map[string]string
	Sandbox   sandbox.Options
	Intercept Interceptor
	RedisURL  string
	Lease     time.Duration
	Dev       bool
}

// Mesh is all four services in this process, as `serve` runs them.
type Mesh struct {
	*Client
	Pager   *Pager
	Options host.Options
	Output  *testkit.Output
	// Stop shuts it down gracefully. It is nil until it has started.
	Stop func()
}

// Config returns the config file of a setup.
func (s Setup) Config(pagerURL string) string {
	agent := cmp.Or(s.Agent, "brief: {}\nchannels: {pagerduty: {deliver_replies: true}}")
	agent = strings.NewReplacer("\n", "\n    ", "$PAGER", pagerURL).Replace(strings.TrimSpace(agent))
	return "public_url: " + PublicURL + "\n" + s.Extra + "\nagents:\n  responder:\n    " + agent + "\n  " + s.Others + "\n"
}

// Variables returns the secrets of a setup.
func (s Setup) Variables(pagerURL string) map[string]string {
	variables := map[string]string{
		secrets.AdminToken: AdminToken, secrets.MeshToken: MeshToken,
		config.PagerDutyWebhookSecret: SigningSecret, config.PagerDutyToken: sandbox.UserKey, config.PagerDutyBaseURL: pagerURL,
	}
	maps.Copy(variables, s.Secrets)
	return variables
}

// Prepare sets a mesh up, and does not start it.
func Prepare(t testing.TB, setup Setup) *Mesh {
	t.Helper()
	address, grpcAddress := testkit.FreeAddress(t), testkit.FreeAddress(t)
	m := &Mesh{Output: testkit.NewOutput(t, "the mesh"), Pager: StartPager(t, "http://"+address, setup.Sandbox), Client: Connect(t, "http://"+address, grpcAddress)}
	m.Pager.Intercept(setup.Intercept)
	file, err := config.Parse("test.yaml", []byte(setup.Config(m.Pager.URL)))
	testkit.Must(t, err)
	if setup.RedisURL == "" {
		setup.RedisURL = testkit.AnyRedis(t)
	}
	variables := setup.Variables(m.Pager.URL)
	m.Options = host.Options{
		Config: file, Secrets: secrets.Store{Dir: t.TempDir(), Getenv: func(name string) string { return variables[name] }},
		Dev: setup.Dev, Listen: address, GRPCListen: grpcAddress,
		RedisURL: setup.RedisURL, AllowVolatileRedis: true, Lease: setup.Lease, Log: m.Output,
	}
	return m
}

// Start returns a mesh that is ready. It is shut down when the test ends.
func Start(t testing.TB, setup Setup) *Mesh {
	t.Helper()
	m := Prepare(t, setup)
	m.Run()
	return m
}

// Run starts the mesh, for the first time or after [Mesh.Stop].
func (m *Mesh) Run() {
	m.T.Helper()
	options := m.Options
	var err error
	options.Listener, err = new(net.ListenConfig).Listen(m.T.Context(), "tcp", options.Listen)
	testkit.Must(m.T, err)
	m.Stop = m.background(func(ctx context.Context) error { return mesh.Run(ctx, options) })
	m.AwaitReady()
}

// Work runs a user's own service on a queue, and returns what stops it.
func (m *Mesh) Work(queue string, handler worker.Handler) (stop func()) {
	options := worker.Options{Queue: queue, Logger: slog.New(slog.NewTextHandler(m.Output, nil))}
	if queue == worker.Turns {
		options.Agent = "responder"
	}
	return m.background(func(ctx context.Context) error { return worker.Run(ctx, m.Conn, options, handler) })
}

func (m *Mesh) background(run func(context.Context) error) (stop func()) {
	// Not the test's context, so that each stops in its turn, last to first.
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			m.T.Errorf("it ended with: %v", err)
		}
	})
	stop = func() {
		m.http.CloseIdleConnections()
		cancel()
		running.Wait()
	}
	m.T.Cleanup(stop)
	return stop
}

// SetSecret changes a secret while the mesh runs.
func (m *Mesh) SetSecret(name, value string) { testkit.Must(m.T, m.Options.Secrets.Set(name, value)) }

// Check returns what `incidentmesh check` finds, a line each.
func (m *Mesh) Check(live bool) string {
	m.T.Helper()
	findings, err := mesh.Check(m.T.Context(), m.Options, live)
	testkit.Must(m.T, err)
	var lines []string
	for _, f := range findings {
		lines = append(lines, string(f.Severity)+": "+f.Message)
	}
	return strings.Join(lines, "\n")
}
