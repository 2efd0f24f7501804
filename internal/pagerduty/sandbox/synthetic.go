package sandbox

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

const site = "https://sandbox.pagerduty.example"

// Responder is the person who causes synthetic events.
func Responder() *pagerduty.Reference {
	return &pagerduty.Reference{ID: "PONCALL", Type: "user_reference", Summary: "On Call"}
}

// NewIncident makes up a triggered incident.
func NewIncident(id string) *pagerduty.Incident {
	return &pagerduty.Incident{
		ID:        id,
		Type:      "incident",
		Number:    int32(crc32.ChecksumIEEE([]byte(id))%9000) + 1000,
		HTMLURL:   site + "/incidents/" + id,
		Status:    "triggered",
		Title:     "Checkout API p99 latency above 2s",
		Urgency:   "high",
		CreatedAt: time.Now().UTC().Format(time.RFC3339),
		Service:   &pagerduty.Reference{ID: "PCHECKO", Type: "service_reference", Summary: "Checkout API"},
		Assignees: []pagerduty.Reference{*Responder()},
	}
}

// Delivery makes up the body of a webhook, and moves the incident to the status
// that the event implies. The text is that of a note, reply or status update.
func Delivery(eventType string, incident *pagerduty.Incident, actor *pagerduty.Reference, text string, at time.Time) ([]byte, error) {
	if eventType == pagerduty.Merged {
		eventType = "incident.resolved"
		incident.ResolveReason = &pagerduty.ResolveReason{Type: pagerduty.MergeReason, Incident: pagerduty.Reference{ID: "QTARGET", Type: "incident_reference"}}
	}
	kind, known := pagerduty.LookUp(eventType)
	if !known {
		return nil, fmt.Errorf("PagerDuty has no event %q; `incidentmesh pagerduty events` lists them", eventType)
	}
	switch eventType {
	case "incident.triggered", "incident.unacknowledged", "incident.reopened":
		incident.Status = "triggered"
	case "incident.acknowledged":
		incident.Status = "acknowledged"
	case "incident.resolved":
		incident.Status = "resolved"
	}
	var data any = incident
	if kind.Family != pagerduty.FamilyIncident {
		data = detail(kind, incident, actor, text)
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(pagerduty.Webhook{Event: pagerduty.Event{
		ID:           rand.Text(),
		EventType:    eventType,
		ResourceType: "incident",
		OccurredAt:   at.UTC().Format("2006-01-02T15:04:05.000Z"),
		Agent:        actor,
		Data:         encoded,
	}}, "", "  ")
}

func detail(kind pagerduty.EventType, incident *pagerduty.Incident, actor *pagerduty.Reference, text string) pagerduty.Detail {
	mention := &pagerduty.Reference{ID: incident.ID, Type: "incident_reference", Summary: incident.Title, HTMLURL: incident.HTMLURL}
	data := pagerduty.Detail{ID: newID(), Type: kind.DataType, Incident: mention}
	switch kind.DataType {
	case "incident_note":
		data.Content = text
	case "incident_status_update":
		data.Message = text
	case "incident_responder":
		data.ID, data.Message, data.User, data.State = "", text, actor, "accepted"
	case "incident_conference_bridge":
		data.ID, data.ConferenceURL = "", site+"/bridge"
	case "incident_field_values":
		data.ID, data.CustomFields = "", json.RawMessage(`[{"name":"environment","value":"production"}]`)
	case "incident_role_assignment":
		role := &pagerduty.Reference{ID: "PLEAD01", Type: "role_reference", Summary: "Incident Commander"}
		data.ID, data.Incident = "", nil
		data.RoleAssignments = []pagerduty.RoleAssignment{{Incident: mention, Role: role, Assignee: actor}}
	case "incident_task":
		data.Name, data.Description, data.Status = "Follow up", text, "todo"
	case "incident_action_invocation":
		data.Action, data.State = &pagerduty.Reference{ID: newID(), Type: "action_reference", Summary: "Run diagnostics"}, "created"
	case "incident_workflow_instance":
		data.Workflow = &pagerduty.Reference{ID: newID(), Type: "incident_workflow_reference", Summary: "Major incident"}
	}
	return data
}

func newID() string { return "P" + rand.Text()[:6] }
