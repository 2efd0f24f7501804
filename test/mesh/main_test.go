// Package mesh_test drives all four services in one process, through the
// interfaces that users call.
package mesh_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

func TestMain(m *testing.M) {
	// After an outage, go-redis sleeps up to a second before it sees that it is closed.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

const (
	// ownAgent leaves the turns to the test.
	ownAgent     = "worker: {}\n"
	postingNotes = "channels: {pagerduty: {deliver_replies: true}}\n"
	// everyEvent makes a turn of whatever is not an echo.
	everyEvent = "channels: {pagerduty: {deliver_replies: true, rules: [{do: turn}]}}\n"
)

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// replying answers every turn with the text.
func replying(m *harness.Mesh, markdown string) {
	m.Work(worker.Turns, func(_ context.Context, turn *worker.Work) error { return turn.Reply(markdown) })
}

// onlyNote returns the text of an incident's one note, between its marker and its link.
func onlyNote(t *testing.T, m *harness.Mesh, incidentID string) string {
	t.Helper()
	notes := m.Pager.Notes(incidentID)
	if len(notes) != 1 {
		t.Fatalf("incident %s has %d notes: %q", incidentID, len(notes), notes)
	}
	marker, text, _ := strings.Cut(notes[0], "\n")
	testkit.Contains(t, marker, "[incidentmesh:")
	text, _, _ = strings.Cut(text, "\n\nDetails: "+harness.PublicURL+"/#/sessions/responder/pagerduty:")
	return text
}

// An a2aCall is a JSON-RPC request that an agent got.
type a2aCall struct {
	Header http.Header `json:"-"`
	ID     string
	Method string
	Params struct {
		ID, ContextID, Tenant string
		Message               struct {
			MessageID, ContextID, TaskID string
			Metadata                     json.RawMessage
			Parts                        []struct {
				Text string
				Data map[string]string
			}
		}
	}
}

func (c a2aCall) prompt() string { return c.Params.Message.Parts[0].Text }

// a2aAgent serves a card, and answers each call with the JSON member that the
// script returns, such as `"result": {...}`. After "" the script has answered itself.
func a2aAgent(t testing.TB, script func(w http.ResponseWriter, call a2aCall) string) string {
	return a2aAgentWith(t, "{}", script)
}

func a2aAgentWith(t testing.TB, capabilities string, script func(w http.ResponseWriter, call a2aCall) string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			// The security fields are in shapes that the SDK's parser refuses.
			_, _ = io.WriteString(w, `{"name": "sleuth", "capabilities": `+capabilities+`, "defaultInputModes": ["text/plain", "application/json"],
				"securitySchemes": {"k": {"type": "apiKey", "in_": "header"}}, "securityRequirements": [{"k": []}],
				"supportedInterfaces": [{"url": "grpc.invalid:1", "protocolBinding": "GRPC"},
				{"url": "http://`+r.Host+`/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "acme"}]}`)
			return
		}
		call := a2aCall{Header: r.Header}
		if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
			return
		}
		if member := script(w, call); member != "" {
			_, _ = io.WriteString(w, `{"jsonrpc": "2.0", "id": "`+call.ID+`", `+member+`}`)
		}
	})
}

// listeningAgent answers every message at once, and passes it on to the test.
func listeningAgent(t *testing.T, reply string) (yaml string, calls <-chan a2aCall) {
	got := make(chan a2aCall, 100)
	url := a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		got <- call
		return `"result": {"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "` + reply + `"}]}}`
	})
	return "a2a: {url: " + url + "}\n", got
}
