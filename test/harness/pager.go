// Package harness surrounds a mesh, in this process or in others, with a sandbox
// PagerDuty, and gives tests a user's view of it.
package harness

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// The secrets that a mesh under test starts with.
const (
	SigningSecret = "signing-secret-of-the-test"
	AdminToken    = "admin-token-of-the-test"
	MeshToken     = "mesh-token-of-the-test"
)

// Interceptor stands between the mesh and the sandbox, to cause faults.
type Interceptor func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler)

// Pager is a sandbox PagerDuty on a loopback port.
type Pager struct {
	*sandbox.Sandbox
	URL string

	mu        sync.Mutex
	intercept Interceptor
	requests  []string
}

// StartPager starts a sandbox that sends its webhooks to the mesh at the URL, unless the options name another.
func StartPager(t testing.TB, meshURL string, options sandbox.Options) *Pager {
	if options.Webhook == nil {
		options.Webhook = func() (string, string) { return meshURL + "/v1/channels/pagerduty", SigningSecret }
	}
	p := &Pager{Sandbox: sandbox.New(options)}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	var sending sync.WaitGroup
	sending.Go(func() { p.SendWebhooks(t.Context()) })
	t.Cleanup(func() {
		sending.Wait()
		server.CloseClientConnections()
		server.Close()
	})
	p.URL = server.URL
	return p
}

func (p *Pager) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.requests = append(p.requests, r.Method+" "+r.URL.Path)
	intercept := p.intercept
	p.mu.Unlock()
	if intercept == nil {
		p.ServeHTTP(w, r)
		return
	}
	intercept(w, r, p.Sandbox)
}

// Intercept sets what sees each request from now on. Nil removes it.
func (p *Pager) Intercept(intercept Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

// Count returns how many requests had the method and a path with this ending.
func (p *Pager) Count(method, pathEnd string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	var count int
	for _, request := range p.requests {
		if strings.HasPrefix(request, method+" ") && strings.HasSuffix(request, pathEnd) {
			count++
		}
	}
	return count
}

// Open adds an incident with one detailed alert, and sends no webhook.
func (p *Pager) Open(id string) *pagerduty.Incident {
	incident := sandbox.NewIncident(id)
	p.Put(*incident, Alert("latency-key", `{"region":"eu-1"}`))
	return incident
}

// Alert returns an alert with the given JSON as its details.
func Alert(key, details string) pagerduty.Alert {
	return pagerduty.Alert{ID: "A-" + key, AlertKey: key, Summary: "Alert " + key, Body: pagerduty.AlertBody{Details: json.RawMessage(details)}}
}

// Delivery returns the body of a webhook that a person, or for a trigger nobody, caused.
func Delivery(t testing.TB, eventType string, incident *pagerduty.Incident, text string) []byte {
	t.Helper()
	actor := sandbox.Responder()
	if eventType == "triggered" {
		actor = nil
	}
	return DeliveryBy(t, actor, eventType, incident, text)
}

// DeliveryBy is [Delivery] with the actor given.
func DeliveryBy(t testing.TB, actor *pagerduty.Reference, eventType string, incident *pagerduty.Incident, text string) []byte {
	t.Helper()
	body, err := sandbox.Delivery("incident."+eventType, incident, actor, text, time.Now())
	testkit.Must(t, err)
	return body
}

// IsNotePost reports whether a request adds a note.
func IsNotePost(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/notes")
}
