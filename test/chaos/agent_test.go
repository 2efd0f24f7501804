//go:build chaos

package chaos_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// needsRestart, as an incident's title, has the agent ask for approval.
const needsRestart = "It needs a restart"

// An agent speaks AG-UI, and remembers what it ran and in which order it heard things.
type agent struct {
	url string

	mu sync.Mutex
	// By incident.
	restarts map[string]int
	// The runs that had the second note without the first before it.
	outOfOrder []string
	// misbehave answers in the agent's place, and says whether it did.
	misbehave func(http.ResponseWriter, *http.Request) bool
}

var incidentID = regexp.MustCompile(`Incident: pagerduty (Q\d+)`)

func startAgent(t *testing.T) *agent {
	a := &agent{restarts: map[string]int{}}
	server := httptest.NewServer(a)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	a.url = server.URL
	return a
}

func (a *agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	run, events := string(data), []string{`{"type": "TEXT_MESSAGE_CHUNK", "delta": "A lock."}`, `{"type": "RUN_FINISHED"}`}
	a.mu.Lock()
	switch before, _, found := strings.Cut(run, "step 2"); {
	case strings.Contains(run, `"approved":true`):
		a.restarts[incidentID.FindStringSubmatch(run)[1]]++
	case found && !strings.Contains(before, "step 1"):
		a.outOfOrder = append(a.outOfOrder, run)
	case strings.Contains(run, needsRestart) && !strings.Contains(run, "toolCalls"):
		events = []string{
			`{"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "restart"}`,
			`{"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": [{"id": "i", "toolCallId": "c"}]}}`,
		}
	}
	misbehave := a.misbehave
	a.mu.Unlock()
	if misbehave != nil && misbehave(w, r) {
		return
	}
	time.Sleep(20 * time.Millisecond) // So that a fault finds turns under way.
	for _, event := range events {
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}
