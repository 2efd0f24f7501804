// Package sandbox is a stand-in for PagerDuty, for `dev` and for tests. It
// follows PagerDuty's documentation, not observation of a live account: the
// kinds of token, From, errors, paging and the rate limit. Each change comes
// back as a signed webhook. Its state is in memory.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

// The credentials that the sandbox knows.
const (
	// UserKey and the OAuth UserToken act as the bot user.
	UserKey   = "sandbox-user-key"
	UserToken = "sandbox-user-token"
	// AccountKey and AppToken act as whoever From names.
	AccountKey = "sandbox-account-key"
	AppToken   = "sandbox-app-token"
	// ClientID and ClientSecret get app tokens from /oauth/token.
	ClientID     = "sandbox-client"
	ClientSecret = "sandbox-client-secret"

	BotID    = "PMESHBT"
	BotEmail = "bot+mesh@sandbox.example"
)

// Options set a sandbox up. The zero value sends no webhooks.
type Options struct {
	// Webhook returns where changes are posted, and the secret that signs them.
	Webhook func() (url, secret string)
	// OnNote is told of each new note.
	OnNote func(incidentID, content string)
	// AnyIncident makes up an alert and takes notes for incidents that were never added.
	AnyIncident bool
	// Users are listed before the bot user.
	Users         []pagerduty.User
	Subscriptions []pagerduty.Subscription
	// RateLimit requests are allowed in each RateWindow: by default 960 a minute.
	RateLimit  int
	RateWindow time.Duration
	// MaxNoteLength refuses longer notes. Zero means 25,000 characters.
	MaxNoteLength int
}

// Sandbox is an [http.Handler] for PagerDuty's REST API.
type Sandbox struct {
	options Options
	mux     *http.ServeMux
	outbox  chan []byte

	mu        sync.Mutex
	incidents map[string]*record
	appTokens map[string]bool
	windowEnd time.Time
	requests  int
}

type record struct {
	incident *pagerduty.Incident
	// madeUp is true if nobody added the incident, so that its facts are unknown.
	madeUp bool
	alerts []pagerduty.Alert
	notes  []pagerduty.Note
}

// New returns an empty sandbox.
func New(options Options) *Sandbox {
	options.RateLimit = cmp.Or(options.RateLimit, 960)
	options.RateWindow = cmp.Or(options.RateWindow, time.Minute)
	options.MaxNoteLength = cmp.Or(options.MaxNoteLength, 25_000)
	options.Users = append(slices.Clone(options.Users), pagerduty.User{ID: BotID, Name: "Mesh Bot (sandbox)", Email: BotEmail})
	s := &Sandbox{
		options:   options,
		mux:       http.NewServeMux(),
		outbox:    make(chan []byte, 10_000),
		incidents: map[string]*record{},
		appTokens: map[string]bool{AppToken: true},
	}
	s.route()
	return s
}

func (s *Sandbox) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Put adds an incident with its alerts, or replaces them. Its notes stay.
func (s *Sandbox) Put(incident pagerduty.Incident, alerts ...pagerduty.Alert) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := cmp.Or(s.incidents[incident.ID], &record{})
	entry.incident, entry.alerts, entry.madeUp = &incident, alerts, false
	s.incidents[incident.ID] = entry
}

// Trigger adds an incident with its alerts, and sends its first webhook.
func (s *Sandbox) Trigger(incident pagerduty.Incident, alerts ...pagerduty.Alert) {
	s.Put(incident, alerts...)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announceLocked("incident.triggered", &incident, nil, "")
}

// Notes returns the contents of an incident's notes.
func (s *Sandbox) Notes(incidentID string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var contents []string
	for _, note := range cmp.Or(s.incidents[incidentID], &record{}).notes {
		contents = append(contents, note.Content)
	}
	return contents
}

// ExpireAppTokens ends every app token, as a day's passing would.
func (s *Sandbox) ExpireAppTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.appTokens)
}

func (s *Sandbox) findLocked(id string) *record {
	if s.incidents[id] == nil && s.options.AnyIncident {
		s.incidents[id] = &record{incident: NewIncident(id), madeUp: true, alerts: []pagerduty.Alert{{
			ID: newID(), Summary: "Sandbox alert", Status: "triggered", Severity: "info",
			Body: pagerduty.AlertBody{Details: json.RawMessage(`"Made up by the sandbox, since no PagerDuty account is connected."`)},
		}}}
	}
	return s.incidents[id]
}

// announceLocked queues the webhook for a change.
func (s *Sandbox) announceLocked(eventType string, incident *pagerduty.Incident, actor *pagerduty.Reference, text string) {
	body, err := Delivery(eventType, incident, actor, text, time.Now())
	if err != nil || s.options.Webhook == nil {
		return
	}
	select {
	case s.outbox <- body:
	default: // Like PagerDuty, it drops what a receiver has long failed to take.
	}
}

// SendWebhooks posts the queued webhooks in order until ctx ends. Like PagerDuty
// it retries a time-out, a 5xx or a 429, and drops on any other status.
func (s *Sandbox) SendWebhooks(ctx context.Context) {
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	for {
		select {
		case body := <-s.outbox:
			for ctx.Err() == nil && !s.send(ctx, client, body) {
				select {
				case <-time.After(200 * time.Millisecond):
				case <-ctx.Done():
				}
			}
		case <-ctx.Done():
			return
		}
	}
}

func (s *Sandbox) send(ctx context.Context, client *http.Client, body []byte) (settled bool) {
	url, secret := s.options.Webhook()
	req, err := NewWebhookRequest(ctx, url, secret, body)
	if err != nil {
		return true
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	return resp.StatusCode < 500 && resp.StatusCode != http.StatusTooManyRequests
}

// NewWebhookRequest returns a delivery as PagerDuty sends it, unsigned if the
// secret is empty.
func NewWebhookRequest(ctx context.Context, url, secret string, body []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "PagerDuty-Webhook/V3.0")
	if secret != "" {
		req.Header.Set(pagerduty.SignatureHeader, pagerduty.Sign(secret, body))
	}
	return req, nil
}
