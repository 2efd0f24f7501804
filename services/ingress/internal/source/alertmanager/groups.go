package alertmanager

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

const (
	// updated is the type of a change within an outage.
	updated = "incident.updated"
	// How many of a group's latest outages a notification is compared with.
	recentOutages = 5
	// For this long after a resolve, a notification that was seen before is a slow
	// replica's copy. Later it means that the alerts are back.
	stragglerWindow = 5 * time.Minute
	// Replicas see one alert begin at different times.
	replicaSkew = 5 * time.Minute
)

// Groups gives each outage of a group of alerts its own session. A group's key
// is the same for every outage, so the alerts decide: a notification belongs to
// the outage with which it shares one, by fingerprint and start time.
type Groups struct {
	Agent, Channel string
	Sessions       sessionv1.SessionServiceClient
}

// Types implements [source.Source].
func (Groups) Types() []string {
	return []string{source.Triggered, updated, source.Resolved, source.Reopened}
}

// Translate implements [source.Source].
func (g Groups) Translate(ctx context.Context, _ http.Header, body []byte) (*source.Event, error) {
	var n notification
	_ = wire.Unmarshal(body, &n) // It is JSON, and what does not fit stays empty.
	if n.GroupKey == "" || len(n.Alerts) == 0 {
		return source.Ignored("", "", "the body has no groupKey or no alerts; a custom payload needs a `webhook` channel"), nil
	}
	update := n.update(g.Channel)
	// The sender gives no time, and each notification is the group's latest state.
	update.AsOf = timestamppb.Now()
	outage, err := g.outageOf(ctx, update)
	if err != nil {
		return nil, err
	}

	incident, known := update.GetIncident(), outage.GetIncident()
	message := &sessionv1.Message{Id: n.digest(), Type: updated, Text: n.summary()}
	if outage != nil {
		incident.Id, incident.CreatedAt = known.GetId(), known.GetCreatedAt()
	} else {
		first := slices.MinFunc(update.GetAlerts(), func(a, b *sessionv1.Alert) int {
			return a.GetStartedAt().AsTime().Compare(b.GetStartedAt().AsTime())
		})
		incident.Id, incident.CreatedAt = source.Digest(n.GroupKey, first.GetId(), first.GetStartedAt().AsTime().String())[:16], first.GetStartedAt()
	}
	event := &source.Event{Message: message, Family: source.FamilyIncident, Update: update}
	wasResolved := known.GetStatus() == "resolved"
	switch {
	case n.resolved():
		message.Type = source.Resolved
	case outage == nil:
		message.Type = source.Triggered
	case wasResolved:
		message.Type = source.Reopened
	}
	switch {
	case outage == nil:
	case wasResolved == n.resolved() && slices.Equal(firing(outage.GetAlerts()), firing(update.GetAlerts())):
		event.Skip = "a repeat: the same alerts are firing as before"
	case !wasResolved || time.Since(outage.GetUpdatedAt().AsTime()) > stragglerWindow:
		// A change is news even if it leads back to a state that was seen before.
		message.Id += fmt.Sprintf("-after-%d", outage.GetLastSequence())
	}
	return event, nil
}

func firing(alerts []*sessionv1.Alert) (fingerprints []string) {
	for _, alert := range alerts {
		if alert.GetStatus() != "resolved" {
			fingerprints = append(fingerprints, alert.GetId())
		}
	}
	slices.Sort(fingerprints)
	return fingerprints
}

// outageOf returns the session that shares an alert with the update, or nil.
func (g Groups) outageOf(ctx context.Context, update *sessionv1.IncidentUpdate) (*sessionv1.Session, error) {
	recent, err := g.Sessions.ListSessions(ctx, &sessionv1.ListSessionsRequest{
		Agent: g.Agent, PageSize: recentOutages,
		Filter: &sessionv1.ListSessionsRequest_AlertKey{AlertKey: update.GetIncident().GetAlertKey()},
	})
	if err != nil {
		return nil, err
	}
	starts := map[string]time.Time{}
	for _, alert := range update.GetAlerts() {
		starts[alert.GetId()] = alert.GetStartedAt().AsTime()
	}
	for _, listed := range recent.GetSessions() {
		full, err := g.Sessions.GetSession(ctx, &sessionv1.GetSessionRequest{Agent: g.Agent, Key: listed.GetKey()})
		if err != nil {
			return nil, err
		}
		tolerance := replicaSkew
		if listed.GetIncident().GetStatus() == "resolved" && update.GetIncident().GetStatus() != "resolved" {
			tolerance = 0 // An alert that fires anew, however soon, is a new outage.
		}
		if slices.ContainsFunc(full.GetSession().GetAlerts(), func(alert *sessionv1.Alert) bool {
			start, notified := starts[alert.GetId()]
			return notified && start.Sub(alert.GetStartedAt().AsTime()).Abs() <= tolerance
		}) {
			return full.GetSession(), nil
		}
	}
	return nil, nil
}
