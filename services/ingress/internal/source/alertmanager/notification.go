package alertmanager

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// A notification is the state of one group of alerts.
type notification struct {
	GroupKey          string            `json:"groupKey"`
	Status            string            `json:"status"`
	TruncatedAlerts   int               `json:"truncatedAlerts"`
	GroupLabels       map[string]string `json:"groupLabels"`
	CommonLabels      map[string]string `json:"commonLabels"`
	CommonAnnotations map[string]string `json:"commonAnnotations"`
	ExternalURL       string            `json:"externalURL"`
	Alerts            []alert           `json:"alerts"`
}

type alert struct {
	alertDetails
	Status       string `json:"status"`
	Fingerprint  string `json:"fingerprint"`
	StartsAt     string `json:"startsAt"`
	EndsAt       string `json:"endsAt"`
	GeneratorURL string `json:"generatorURL"`
	// Only from Grafana.
	DashboardURL string `json:"dashboardURL"`
	PanelURL     string `json:"panelURL"`
}

type alertDetails struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Only from Grafana.
	Values json.RawMessage `json:"values,omitempty"`
}

// resolved is false for a cut notification, whose status speaks only for the
// alerts that are left in it.
func (n *notification) resolved() bool { return n.Status == "resolved" && n.TruncatedAlerts == 0 }

// digest is the same for a repeat, and for each replica's copy.
func (n *notification) digest() string {
	var states []string
	for _, a := range n.Alerts {
		state := a.Fingerprint + " " + a.Status + " " + a.StartsAt
		if a.Status == "resolved" {
			state += " " + a.EndsAt
		}
		states = append(states, state)
	}
	slices.Sort(states)
	return source.Digest(append(states, n.GroupKey, fmt.Sprint(n.resolved()))...)
}

func (n *notification) summary() string {
	var firing int
	for _, a := range n.Alerts {
		if a.Status != "resolved" {
			firing++
		}
	}
	text := fmt.Sprintf("%d firing, %d resolved", firing, len(n.Alerts)-firing)
	if n.TruncatedAlerts > 0 {
		text += fmt.Sprintf(", %d more not sent", n.TruncatedAlerts)
	}
	return text
}

// update has all that the notification tells, except which outage it is about.
func (n *notification) update(channel string) *sessionv1.IncidentUpdate {
	var grouping []string
	for _, name := range slices.Sorted(maps.Keys(n.GroupLabels)) {
		grouping = append(grouping, name+"="+n.GroupLabels[name])
	}
	incident := &sessionv1.Incident{
		Channel:  channel,
		Title:    cmp.Or(n.CommonAnnotations["summary"], n.CommonLabels["alertname"], strings.Join(grouping, ", "), "Several alerts"),
		Status:   "triggered",
		Urgency:  "low",
		Priority: n.CommonLabels["priority"],
		Url:      n.ExternalURL,
		AlertKey: channel + ":" + source.Digest(n.GroupKey),
	}
	if n.resolved() {
		incident.Status = "resolved"
	}
	if service := cmp.Or(n.CommonLabels["service"], n.CommonLabels["job"]); service != "" {
		incident.Service = &sessionv1.Reference{Id: service, Name: service}
	}
	update := &sessionv1.IncidentUpdate{Incident: incident}
	for _, a := range n.Alerts {
		if severity := a.Labels["severity"]; severity != "warning" && severity != "info" {
			incident.Urgency = "high"
		}
		update.Alerts = append(update.Alerts, a.neutral())
	}
	return update
}

func (a *alert) neutral() *sessionv1.Alert {
	var details strings.Builder
	encoder := json.NewEncoder(&details)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(a.alertDetails) // It was decoded from JSON.
	links := []string{a.GeneratorURL, a.DashboardURL, a.PanelURL, a.Annotations["runbook_url"]}
	return &sessionv1.Alert{
		Id:        a.Fingerprint,
		Summary:   cmp.Or(a.Annotations["summary"], a.Labels["alertname"]),
		Status:    a.Status,
		Severity:  a.Labels["severity"],
		Details:   strings.TrimSpace(details.String()),
		Links:     slices.DeleteFunc(links, func(link string) bool { return link == "" }),
		StartedAt: wire.Time(a.StartsAt),
	}
}
