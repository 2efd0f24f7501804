package pagerduty

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// SignatureHeader holds a delivery's signatures, joined by commas.
const SignatureHeader = "X-PagerDuty-Signature"

// Sign returns one signature of a body. The secret looks like base64, but its
// own bytes are the key.
func Sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return "v1=" + hex.EncodeToString(mac.Sum(nil))
}

// Webhook is the body of a v3 delivery.
type Webhook struct {
	Event Event `json:"event"`
}

// Event is what a delivery tells.
type Event struct {
	ID           string     `json:"id"`
	EventType    string     `json:"event_type"`
	ResourceType string     `json:"resource_type"`
	OccurredAt   string     `json:"occurred_at"`
	Agent        *Reference `json:"agent"`
	// Data is an [Incident] for the incident family, and a [Detail] for the others.
	Data json.RawMessage `json:"data"`
}

// Detail has the fields that the mesh reads from any data but an incident's.
type Detail struct {
	ID       string     `json:"id,omitempty"`
	Type     string     `json:"type"`
	Incident *Reference `json:"incident,omitempty"`
	// Of a note.
	Content string `json:"content,omitempty"`
	// Of a status update or a responder.
	Message string     `json:"message,omitempty"`
	User    *Reference `json:"user,omitempty"`
	// Of a responder or an action.
	State  string     `json:"state,omitempty"`
	Action *Reference `json:"action,omitempty"`
	// Of a task.
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Status      string `json:"status,omitempty"`

	ConferenceURL   string           `json:"conference_url,omitempty"`
	Workflow        *Reference       `json:"incident_workflow,omitempty"`
	CustomFields    json.RawMessage  `json:"custom_fields,omitempty"`
	RoleAssignments []RoleAssignment `json:"incident_role_assignments,omitempty"`
}

// RoleAssignment is the one kind of data that names its incident a level down.
type RoleAssignment struct {
	Incident *Reference `json:"incident"`
	Role     *Reference `json:"role"`
	Assignee *Reference `json:"assignee"`
}

// The families of events that rules can tell apart.
const (
	FamilyIncident  = "incident"
	FamilyNote      = "note"
	FamilyResponder = "responder"
	FamilyOther     = "other"
)

// Merged is the type that the mesh gives to the resolve which a merge causes.
const Merged = "incident.merged"

// EventType is one of PagerDuty's incident events.
type EventType struct {
	Name, Family string
	// DataType is the type of its data.
	DataType string
}

// EventTypes lists every incident event that PagerDuty documents.
func EventTypes() []EventType {
	return []EventType{
		{"incident.triggered", FamilyIncident, "incident"},
		{"incident.acknowledged", FamilyIncident, "incident"},
		{"incident.unacknowledged", FamilyIncident, "incident"},
		{"incident.escalated", FamilyIncident, "incident"},
		{"incident.reassigned", FamilyIncident, "incident"},
		{"incident.delegated", FamilyIncident, "incident"},
		{"incident.resolved", FamilyIncident, "incident"},
		{"incident.reopened", FamilyIncident, "incident"},
		{"incident.priority_updated", FamilyIncident, "incident"},
		{"incident.service_updated", FamilyIncident, "incident"},
		{"incident.incident_type.changed", FamilyIncident, "incident"},
		{"incident.annotated", FamilyNote, "incident_note"},
		{"incident.responder.added", FamilyResponder, "incident_responder"},
		{"incident.responder.replied", FamilyResponder, "incident_responder"},
		{"incident.status_update_published", FamilyOther, "incident_status_update"},
		{"incident.conference_bridge.updated", FamilyOther, "incident_conference_bridge"},
		{"incident.custom_field_values.updated", FamilyOther, "incident_field_values"},
		{"incident.role.assigned", FamilyOther, "incident_role_assignment"},
		{"incident.task.created", FamilyOther, "incident_task"},
		{"incident.task.updated", FamilyOther, "incident_task"},
		{"incident.task.completed", FamilyOther, "incident_task"},
		{"incident.action_invocation.created", FamilyOther, "incident_action_invocation"},
		{"incident.action_invocation.updated", FamilyOther, "incident_action_invocation"},
		{"incident.action_invocation.terminated", FamilyOther, "incident_action_invocation"},
		{"incident.workflow.started", FamilyOther, "incident_workflow_instance"},
		{"incident.workflow.completed", FamilyOther, "incident_workflow_instance"},
	}
}

// LookUp finds an incident event by its name.
func LookUp(name string) (EventType, bool) {
	for _, eventType := range EventTypes() {
		if eventType.Name == name {
			return eventType, true
		}
	}
	return EventType{}, false
}
