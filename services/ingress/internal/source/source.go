// Package source says what a webhook source does: prove that a delivery is
// authentic, and translate it. Each source has a folder below this one.
package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// The event types that every source shares.
const (
	Triggered = "incident.triggered"
	Reopened  = "incident.reopened"
	Resolved  = "incident.resolved"
)

// FamilyIncident is the family of events that change an incident's state.
const FamilyIncident = "incident"

// Source is one kind of webhook sender.
type Source interface {
	// Secret names what its deliveries are verified with.
	Secret() string
	// Types lists the types that its events can have, or is nil if any will do.
	Types() []string
	// Verify returns nil only for an authentic delivery. The body is as it was sent.
	Verify(header http.Header, body []byte) error
	// Translate reads an authentic delivery, whose body is valid JSON. What it
	// cannot use becomes an ignored event. An error means "send it again later".
	Translate(ctx context.Context, header http.Header, body []byte) (*Event, error)
}

// Runner is a source that has work to do in the background, until ctx ends.
type Runner interface {
	Run(ctx context.Context)
}

// Event is a delivery in the mesh's terms.
type Event struct {
	// Message has what the source knows: id, type, actor, time and text.
	Message *sessionv1.Message
	// Family groups types for rules: incident, note, responder or other.
	Family string
	// Update names the incident, and so the session. Nil means that there is none.
	Update *sessionv1.IncidentUpdate
	// Key names the session in the incident's place. It is usually empty.
	Key string
	// MayAnswer is true for a person's words, which answer the agent's open question.
	MayAnswer bool
	// Late, if set, is why the event is only recorded, whatever the rules say.
	Late string
	// Skip, if set, is why no rule is to see the event.
	Skip string
	// Problems are what went wrong in reading it, short of losing it.
	Problems []string
}

// Ignored returns an event that belongs to no session. Its id may be empty.
func Ignored(id, eventType, reason string) *Event {
	return &Event{Message: &sessionv1.Message{Id: id, Type: eventType}, Skip: reason}
}

// Digest returns a short hash of the parts.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

var unsafeInID = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// SafeID returns an id that can stand in a session key and a URL. One that has
// to be changed gets a hash, so that two ids never become one.
func SafeID(id string) string {
	const longest = 96
	safe := unsafeInID.ReplaceAllString(id, "-")
	if safe == id && len(id) <= longest {
		return id
	}
	return safe[:min(len(safe), longest)] + "-" + Digest(id)[:12]
}
