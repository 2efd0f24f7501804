// Package solidping reads the incident in the data part that SolidPing sends over A2A.
package solidping

import (
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

const (
	acknowledged   = "incident.acknowledged"
	unacknowledged = "incident.unacknowledged"
	resolved       = "resolved"
	maxTitleBytes  = 300
)

// Types lists the types that its events have in the mesh.
func Types() []string {
	return []string{source.Triggered, source.Reopened, source.Resolved, acknowledged, unacknowledged}
}

// Data is the data part.
type Data struct {
	IncidentUID, CheckUID, CheckSlug, OrgSlug string
	EventType, Status, FailureReason          string
	StartedAt, ResolvedAt, DashboardURL       string
	// JSON is the part as it came.
	JSON []byte `json:"-"`
}

// Find returns the data part of a message, or nil if it is not from SolidPing.
func Find(message *sessionv1.Message) *Data {
	for _, attachment := range message.GetAttachments() {
		data := &Data{JSON: []byte(attachment.GetJson())}
		if wire.Unmarshal(data.JSON, data) == nil && data.IncidentUID != "" && strings.HasPrefix(data.EventType, "incident.") {
			return data
		}
	}
	return nil
}

// Event makes an event of the message. Known is the incident as its session has
// it, if at all: a retry can overtake, and SolidPing sends no time with an event.
func (d *Data) Event(message *sessionv1.Message, known *sessionv1.Incident) *source.Event {
	message.Type = strings.Replace(d.EventType, "incident.created", source.Triggered, 1)
	incident := &sessionv1.Incident{
		Channel: config.SolidPing, Id: d.IncidentUID, Account: d.OrgSlug, Status: d.status(), Url: d.DashboardURL,
		Title:     text.Clip(strings.Trim(d.CheckSlug+": "+d.FailureReason, ": "), maxTitleBytes),
		Service:   &sessionv1.Reference{Id: d.CheckUID, Name: d.CheckSlug},
		CreatedAt: wire.Time(d.StartedAt), AlertKey: d.CheckUID,
	}
	event := &source.Event{Message: message, Family: source.FamilyIncident, Update: &sessionv1.IncidentUpdate{Incident: incident}}
	if d.FailureReason != "" {
		event.Update.Alerts = []*sessionv1.Alert{{Key: d.CheckUID, Summary: d.CheckSlug, Details: d.FailureReason, StartedAt: incident.GetCreatedAt()}}
	} else if known != nil {
		incident.Title = known.GetTitle()
	}
	if known.GetStatus() == resolved && message.GetType() != source.Reopened {
		incident.Status = resolved
	}
	// Undated news never replaces dated news, even if the two race.
	if message.GetType() != source.Triggered {
		event.Update.AsOf = timestamppb.Now()
	}
	if incident.GetStatus() == resolved && config.StartsTurnByDefault(message.GetType()) {
		event.Late = "it came after the incident was resolved"
	}
	return event
}

// status goes by the incident's record at the time of sending, which is newer than the event.
func (d *Data) status() string {
	switch {
	case d.Status == resolved, d.EventType == source.Resolved && (d.Status == "" || d.ResolvedAt != ""):
		return resolved
	case d.Status == "acknowledged":
		return d.Status
	default:
		return "triggered"
	}
}
