//go:build e2e

// Package e2e_test runs the built binaries as separate processes, against
// redis-server, Alertmanager and peers on the official SDKs.
package e2e_test

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

const finding = "The alert latency-key is a lock."

// A fleet is the four services, each in its own process, and all around them.
type fleet struct {
	*harness.Client
	t         *testing.T
	pager     *harness.Pager
	agent     *testkit.Process
	agentURL  string
	env       []string
	addresses map[string]string
	services  map[string]*testkit.Process
}

func binary(t *testing.T, name string) string {
	path, err := filepath.Abs("../../bin/" + name)
	testkit.Must(t, err)
	return path
}

// node runs one of the peers.
func node(t *testing.T, script string, args ...string) *testkit.Process {
	path, err := filepath.Abs("peers/" + script)
	testkit.Must(t, err)
	return testkit.Start(t, nil, testkit.Require(t, "node"), append([]string{path}, args...)...)
}

func mustPass(t *testing.T, peer *testkit.Process) {
	t.Helper()
	if peer.Wait() != 0 || peer.String() != "all passed\n" {
		t.Fatal("the peer failed, or printed a warning")
	}
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// prepare starts everything but the services, with an A2A agent.
func prepare(t *testing.T, env ...string) *fleet {
	address := testkit.FreeAddress(t)
	agent := node(t, "a2a-agent.js", address, "1.0", "streaming")
	agent.Await(t, "listening")
	// With every event starting a turn, an echo that got through would show.
	f := prepareWith(t, "a2a: {url: http://"+address+", poll: [100ms]}\nchannels: {pagerduty: {deliver_replies: true, rules: [{do: turn}]}, alertmanager: {}}", env...)
	f.agent, f.agentURL = agent, "http://"+address
	return f
}

// prepareWith is prepare for an agent's YAML.
func prepareWith(t *testing.T, agent string, env ...string) *fleet {
	f := &fleet{t: t, env: env, addresses: map[string]string{}, services: map[string]*testkit.Process{}}
	for _, name := range []string{"http", "ingress", "session", "agentproxy", "writeback"} {
		f.addresses[name] = testkit.FreeAddress(t)
	}
	f.pager = harness.StartPager(t, "http://"+f.addresses["http"], sandbox.Options{})
	f.Client = harness.Connect(t, "http://"+f.addresses["http"], f.addresses["session"])

	setup := harness.Setup{Agent: agent, Secrets: map[string]string{"ALERTMANAGER_TOKEN": "alertmanager-token"}}
	f.env = append(f.env,
		"INCIDENTMESH_CONFIG="+writeFile(t, "incidentmesh.yaml", setup.Config(f.pager.URL)),
		"REDIS_URL="+testkit.StartRedis(t).URL(),
		"INCIDENTMESH_LISTEN="+f.addresses["http"],
		"INCIDENTMESH_SESSION_ADDR="+f.addresses["session"],
		"INCIDENTMESH_WRITEBACK_ADDR="+f.addresses["writeback"])
	for name, value := range setup.Variables(f.pager.URL) {
		f.env = append(f.env, name+"="+value)
	}
	return f
}

func startFleet(t *testing.T, env ...string) *fleet {
	f := prepare(t, env...)
	f.startAll()
	return f
}

// startAll starts the callers before those that they call.
func (f *fleet) startAll() {
	for _, name := range []string{"ingress", "agentproxy", "writeback", "session"} {
		f.start(name)
	}
	f.AwaitReady()
}

func (f *fleet) start(service string) {
	// Each gets only the secrets that docs/deploying.md gives it.
	holders := map[string]string{
		"INCIDENTMESH_TOKEN": "ingress", "PAGERDUTY_WEBHOOK_SECRET": "ingress", "ALERTMANAGER_TOKEN": "ingress", "MCP_KEY": "agentproxy",
		"PAGERDUTY_TOKEN": "writeback", "PAGERDUTY_API_BASE_URL": "writeback", "REDIS_URL": "session writeback",
	}
	env := slices.DeleteFunc(slices.Clone(f.env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !strings.Contains(cmp.Or(holders[name], service), service)
	})
	f.services[service] = testkit.Start(f.t, env, binary(f.t, "incidentmesh-"+service), "--grpc-listen", f.addresses[service])
	f.services[service].Await(f.t, "serving gRPC")
}

func (f *fleet) releaseAgent() {
	req, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.agentURL+"/release", nil)
	testkit.Must(f.t, err)
	resp, err := http.DefaultClient.Do(req)
	testkit.Must(f.t, err)
	testkit.Must(f.t, resp.Body.Close())
}

// exactlyOnce waits for the note and its echo, and checks that nothing came twice.
func (f *fleet) exactlyOnce(taken *ingressv1.ReceiveResponse) {
	f.t.Helper()
	f.Await(taken, "delivered")
	testkit.Contains(f.t, f.Await(taken, "message").GetMessage().GetReason(), "an echo")
	session := f.Session(taken.GetSession())
	notes := f.pager.Notes(session.GetIncident().GetId())
	if len(notes) != 1 || !strings.Contains(notes[0], "]\n"+finding+"\n\nDetails: ") {
		f.t.Errorf("the notes are %q", notes)
	}
	if messages := strings.Count(f.agent.String(), "message "); messages != 1 || session.GetTurns() != 1 || session.GetTurnState().String() != "TURN_STATE_IDLE" {
		f.t.Errorf("the agent got %d messages, and the log is:\n%s", messages, f.Log(session.GetKey()))
	}
}

// cli runs a command against the fleet, and returns what it printed.
func (f *fleet) cli(args ...string) string {
	command := testkit.Start(f.t, append(f.env, "INCIDENTMESH_URL="+f.URL), binary(f.t, "incidentmesh"), args...)
	command.Wait()
	return command.String()
}
