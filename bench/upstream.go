package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	alertDetails = `{"region":"eu-1","host":"db-7","query":"histogram_quantile(0.99, sum by (le) (rate(http_request_duration_seconds_bucket{job=\"checkout\"}[5m])))","value":"2.81","pool_in_use":"50/50","runbook":"https://wiki.example.com/runbooks/checkout-latency"}`
	finding      = `**The nightly backup holds a lock on the orders table**, and the checkout pool is full behind it. I am fairly sure.\n\n` +
		`- pg_locks on db-7: the backup, pid 4121, has held an exclusive lock for 14 minutes, and 48 sessions wait for it\n` +
		`- The alert: p99 is 2.81 s against a threshold of 2 s, with the pool at 50 of 50 in eu-1\n` +
		`- Deploys: none of checkout in the last six hours\n- The other regions are normal, and their backups start an hour later\n\n` +
		`Not checked: the replicas, since their exporter is down, and the load balancer's logs.\n\n` +
		`Next step: stop the backup with pg_terminate_backend(4121), and run it again from a replica.`
	chunksInAStream = 100
	chunkEvery      = 50 * time.Millisecond
)

func reference(kind, id, summary string) string {
	return fmt.Sprintf(`{"html_url":"https://acme.pagerduty.example/%ss/%s","id":%[2]q,"self":"https://api.pagerduty.example/%[1]ss/%[2]s","summary":%[3]q,"type":"%[1]s_reference"}`, kind, id, summary)
}

// webhook has the fields and the size of a real delivery.
func webhook(eventType string, incident int) []byte {
	now, user := time.Now().UTC().Format(time.RFC3339Nano), reference("user", "PONCALL", "On Call")
	return fmt.Appendf(nil, `{"event":{"id":%q,"event_type":"incident.%s","resource_type":"incident","occurred_at":%q,"agent":%s,"client":null,"data":{`+
		`"id":"Q%d","type":"incident","self":"https://api.pagerduty.example/incidents/Q%[5]d","html_url":"https://acme.pagerduty.example/incidents/Q%[5]d",`+
		`"number":%[5]d,"status":%[2]q,"incident_key":null,"created_at":%[3]q,"title":"Checkout API p99 latency above 2s","service":%[6]s,"assignees":[%[4]s],`+
		`"escalation_policy":%[7]s,"teams":[%[8]s],"priority":null,"urgency":"high","conference_bridge":null,"resolve_reason":null}}}`,
		rand.Text(), eventType, now, user, incident, reference("service", "PCHECKO", "Checkout API"), reference("policy", "PPOLICY", "Default"), reference("team", "PSHOP01", "Shop"))
}

func alerts(incident, key string) string {
	return `{"more":false,"alerts":[{"id":"A` + incident + `","alert_key":"latency-` + key + `","summary":"p99 latency is 2.8s, above 2s","status":"triggered","severity":"critical",` +
		`"created_at":"2027-01-02T03:04:05Z","body":{"details":` + alertDetails + `}}]}`
}

// An upstream stands in for PagerDuty and the agents.
type upstream struct {
	*httptest.Server
	// How many runs have been begun and held, and what lets them go.
	held    atomic.Int64
	release chan struct{}
	// While it is set, alerts have one of ten keys, so that there is much to recall.
	recurring atomic.Bool

	mu sync.Mutex
	// When each incident's note came.
	notes map[string]time.Time
}

func startUpstream() *upstream {
	u, mux := &upstream{notes: map[string]time.Time{}, release: make(chan struct{})}, http.NewServeMux()
	answer := func(pattern string, text func(*http.Request, string) string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, text(r, string(body)))
		})
	}
	answer("GET /incidents/{id}/alerts", func(r *http.Request, _ string) string {
		id := r.PathValue("id")
		if u.recurring.Load() {
			return alerts(id, id[len(id)-1:])
		}
		return alerts(id, id)
	})
	answer("POST /incidents/{id}/notes", func(r *http.Request, body string) string {
		u.mu.Lock()
		defer u.mu.Unlock()
		// The mesh also posts a note for a turn that failed.
		if _, again := u.notes[r.PathValue("id")]; again || !strings.Contains(body, "nightly backup") {
			log.Fatal("a repeated note, or one without the finding: ", body)
		}
		u.notes[r.PathValue("id")] = time.Now()
		return `{"note":{"id":"PNOTE01"}}`
	})
	answer("GET /.well-known/agent-card.json", func(*http.Request, string) string {
		return `{"name":"sleuth","supportedInterfaces":[{"url":"` + u.URL + `/rpc","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`
	})
	answer("POST /rpc", func(*http.Request, string) string {
		return `{"jsonrpc":"2.0","id":"1","result":{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"a","parts":[{"text":"` + finding + `"}]}]}}}`
	})
	mux.HandleFunc("POST /holding", u.hold)
	mux.HandleFunc("POST /ticking", tick)
	u.Server = httptest.NewServer(mux)
	return u
}

func (u *upstream) noted() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.notes)
}

func emit(w http.ResponseWriter, event string) {
	fmt.Fprintf(w, "data: %s\n\n", event)
	_ = http.NewResponseController(w).Flush() // A broken stream shows in the figures.
}

// hold is an AG-UI agent that says a little, and then keeps its stream open.
func (u *upstream) hold(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	emit(w, `{"type":"TEXT_MESSAGE_CHUNK","delta":"Looking at the nightly backup. "}`)
	u.held.Add(1)
	select {
	case <-u.release:
		emit(w, `{"type":"RUN_FINISHED"}`)
	case <-r.Context().Done():
	}
}

// tick is an AG-UI agent whose chunks are the times at which it sent them.
func tick(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	for range chunksInAStream {
		time.Sleep(chunkEvery)
		emit(w, fmt.Sprintf(`{"type":"TEXT_MESSAGE_CHUNK","delta":"@%d "}`, time.Now().UnixMicro()))
	}
	emit(w, `{"type":"RUN_FINISHED"}`)
}
