// Package pagerduty holds PagerDuty's JSON shapes, which ingress, writeback and
// the sandbox share.
package pagerduty

import (
	"cmp"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// Reference is how PagerDuty mentions one object inside another.
type Reference struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Summary string `json:"summary,omitempty"`
	HTMLURL string `json:"html_url,omitempty"`
}

// Actor returns the reference as whoever caused an event, or nil for nobody.
func (r *Reference) Actor() *sessionv1.Actor {
	if r == nil {
		return nil
	}
	return &sessionv1.Actor{Type: strings.TrimSuffix(r.Type, "_reference"), Id: r.ID, Name: r.Summary}
}

func (r *Reference) named() *sessionv1.Reference {
	if r == nil {
		return nil
	}
	return &sessionv1.Reference{Id: r.ID, Name: r.Summary}
}

// Mention returns the little that a reference tells about an incident.
func (r *Reference) Mention() *sessionv1.Incident {
	return &sessionv1.Incident{Channel: config.PagerDuty, Id: r.ID, Title: r.Summary, Url: r.HTMLURL, Partial: true}
}

// Incident is an incident in a webhook or in the REST API.
type Incident struct {
	ID            string         `json:"id"`
	Type          string         `json:"type"`
	HTMLURL       string         `json:"html_url"`
	Status        string         `json:"status"`
	Title         string         `json:"title"`
	Urgency       string         `json:"urgency"`
	CreatedAt     string         `json:"created_at"`
	IncidentKey   *string        `json:"incident_key"`
	Service       *Reference     `json:"service"`
	Priority      *Reference     `json:"priority"`
	Teams         []Reference    `json:"teams"`
	ResolveReason *ResolveReason `json:"resolve_reason"`

	// As webhooks spell them.
	Number    int32       `json:"number,omitempty"`
	Assignees []Reference `json:"assignees,omitempty"`
	// As the REST API spells them.
	IncidentNumber int32        `json:"incident_number,omitempty"`
	Assignments    []Assignment `json:"assignments,omitempty"`
}

// Assignment is one assignee in the REST API.
type Assignment struct {
	Assignee Reference `json:"assignee"`
}

// ResolveReason is all that tells a merge from a resolution.
type ResolveReason struct {
	Type     string    `json:"type"`
	Incident Reference `json:"incident"`
}

// MergeReason is the type of a merge's ResolveReason.
const MergeReason = "merge_resolve_reason"

// Neutral returns the incident in the mesh's terms.
func (i *Incident) Neutral() *sessionv1.Incident {
	incident := &sessionv1.Incident{
		Channel:   config.PagerDuty,
		Id:        i.ID,
		Number:    cmp.Or(i.Number, i.IncidentNumber),
		Title:     i.Title,
		Urgency:   i.Urgency,
		Priority:  i.Priority.named().GetName(),
		Service:   i.Service.named(),
		Url:       i.HTMLURL,
		CreatedAt: wire.Time(i.CreatedAt),
	}
	switch i.Status {
	case "triggered", "acknowledged", "resolved":
		incident.Status = i.Status
	}
	if reason := i.ResolveReason; i.Status == "resolved" && reason != nil && reason.Type == MergeReason && reason.Incident.ID != "" {
		incident.Status, incident.MergedInto = "merged", reason.Incident.ID
	}
	if i.IncidentKey != nil {
		incident.AlertKey = *i.IncidentKey
	}
	for _, assignee := range i.Assignees {
		incident.Assignees = append(incident.Assignees, assignee.named())
	}
	for _, assignment := range i.Assignments {
		incident.Assignees = append(incident.Assignees, assignment.Assignee.named())
	}
	for _, team := range i.Teams {
		incident.Teams = append(incident.Teams, team.named())
	}
	return incident
}
