package pagerduty

import (
	"cmp"
	"encoding/json"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// Accept selects version 2 of the REST API.
const Accept = "application/vnd.pagerduty+json;version=2"

// Alert is an entry of GET /incidents/{id}/alerts.
type Alert struct {
	ID        string    `json:"id"`
	AlertKey  string    `json:"alert_key"`
	Summary   string    `json:"summary"`
	Status    string    `json:"status"`
	Severity  string    `json:"severity"`
	CreatedAt string    `json:"created_at"`
	Body      AlertBody `json:"body"`
}

// AlertBody is what the monitoring tool sent.
type AlertBody struct {
	// Details is an object or a string, and null for a moment after the trigger.
	Details    json.RawMessage `json:"details"`
	CEFDetails struct {
		Details json.RawMessage `json:"details"`
	} `json:"cef_details,omitzero"`
	Contexts []AlertContext `json:"contexts"`
}

// AlertContext is a link or an image.
type AlertContext struct {
	Href string `json:"href,omitempty"`
	Src  string `json:"src,omitempty"`
}

// Neutral returns the alert in the mesh's terms.
func (a *Alert) Neutral() *sessionv1.Alert {
	alert := &sessionv1.Alert{
		Id: a.ID, Key: a.AlertKey, Summary: a.Summary, Status: a.Status, Severity: a.Severity,
		Details:   cmp.Or(wire.Text(a.Body.Details), wire.Text(a.Body.CEFDetails.Details)),
		StartedAt: wire.Time(a.CreatedAt),
	}
	for _, context := range a.Body.Contexts {
		if link := cmp.Or(context.Href, context.Src); link != "" {
			alert.Links = append(alert.Links, link)
		}
	}
	return alert
}

// Note is a note on an incident.
type Note struct {
	ID        string     `json:"id,omitempty"`
	Content   string     `json:"content"`
	User      *Reference `json:"user,omitempty"`
	CreatedAt string     `json:"created_at,omitempty"`
}

// User is a user of the account.
type User struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Subscription is an entry of GET /webhook_subscriptions.
type Subscription struct {
	ID             string         `json:"id"`
	Active         bool           `json:"active"`
	DeliveryMethod DeliveryMethod `json:"delivery_method"`
}

// DeliveryMethod is where a subscription posts.
type DeliveryMethod struct {
	URL string `json:"url"`
	// TemporarilyDisabled is set for a day after three dropped deliveries in a row.
	TemporarilyDisabled bool `json:"temporarily_disabled"`
}
