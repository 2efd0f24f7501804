// Package pagerduty takes PagerDuty's v3 webhooks.
// See https://developer.pagerduty.com/docs/webhooks-overview.
package pagerduty

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/marker"
	pd "github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// Source is one agent's PagerDuty channel.
type Source struct {
	config  *configv1.PagerDuty
	secrets secrets.Store
	self    *selfUsers
}

// New returns the channel, which asks writeback whom the token acts as.
func New(env *host.Env, agent string, config *configv1.PagerDuty) *Source {
	return &Source{config: config, secrets: env.Secrets, self: &selfUsers{
		agent: agent, config: config, secrets: env.Secrets, logger: env.Logger, writeback: writebackv1.NewIncidentServiceClient(env.WritebackConn),
	}}
}

// Secret implements [source.Source].
func (s *Source) Secret() string { return s.config.GetWebhookSecret().GetSecret() }

// Types implements [source.Source].
func (s *Source) Types() []string {
	types := []string{pd.Merged}
	for _, kind := range pd.EventTypes() {
		types = append(types, kind.Name)
	}
	return types
}

// Verify implements [source.Source].
func (s *Source) Verify(header http.Header, body []byte) error {
	var signatures []string
	for _, item := range source.ListItems(header, pd.SignatureHeader) {
		if signature, ok := strings.CutPrefix(item, "v1="); ok {
			signatures = append(signatures, signature)
		}
	}
	return source.VerifyHMAC(s.secrets, s.Secret(), signatures, body)
}

// Translate implements [source.Source].
func (s *Source) Translate(ctx context.Context, _ http.Header, body []byte) (*source.Event, error) {
	var webhook pd.Webhook
	_ = wire.Unmarshal(body, &webhook) // It is JSON, and what does not fit stays empty.
	raw := webhook.Event
	kind, known := pd.LookUp(raw.EventType)
	if raw.EventType == "" {
		return source.Ignored(raw.ID, "", "the body has no event.event_type, so it is not a v3 webhook"), nil
	}
	if !known {
		return source.Ignored(raw.ID, raw.EventType, "it is not one of PagerDuty's incident events"), nil
	}
	incident, text := readData(kind, raw.Data)
	if incident.GetId() == "" {
		return source.Ignored(raw.ID, raw.EventType, "it names no incident"), nil
	}

	message := &sessionv1.Message{Id: raw.ID, Type: raw.EventType, Actor: raw.Agent.Actor(), OccurredAt: wire.Time(raw.OccurredAt), Text: text}
	if raw.EventType == source.Resolved && incident.GetMergedInto() != "" {
		message.Type, message.Text = pd.Merged, "Merged into "+incident.GetMergedInto()
	}
	event := &source.Event{Message: message, Family: kind.Family, Update: &sessionv1.IncidentUpdate{Incident: incident, AsOf: message.GetOccurredAt()}}
	event.MayAnswer = kind.Family == pd.FamilyNote && message.GetActor().GetType() == "user" && strings.TrimSpace(text) != ""
	switch actor := message.GetActor(); {
	case kind.Family == pd.FamilyNote && marker.Marked(text):
		event.Skip = "an echo: the note has the mesh's marker"
	case actor.GetType() == "user" && slices.Contains(s.self.known(ctx), actor.GetId()):
		event.Skip = "an echo: " + actor.GetId() + " is the mesh's own user"
	}
	return event, nil
}

// readData finds the incident, wherever this kind of event puts it, and the text.
func readData(kind pd.EventType, data []byte) (*sessionv1.Incident, string) {
	if kind.Family == pd.FamilyIncident {
		var incident pd.Incident
		_ = wire.Unmarshal(data, &incident) // Missing data leaves the id empty.
		return incident.Neutral(), ""
	}
	var detail pd.Detail
	_ = wire.Unmarshal(data, &detail)
	mention := detail.Incident
	for _, assignment := range detail.RoleAssignments {
		mention = cmp.Or(mention, assignment.Incident)
	}
	if mention == nil {
		return nil, ""
	}
	return mention.Mention(), textOf(&detail)
}

// textOf gathers whichever of the telling fields this kind of data has.
func textOf(d *pd.Detail) string {
	name := func(r *pd.Reference) string { return r.Actor().GetName() }
	parts := []string{
		d.Content, name(d.User), name(d.Action), name(d.Workflow), d.Name, d.State, d.Status,
		d.Message, d.Description, d.ConferenceURL, wire.Text(d.CustomFields),
	}
	for _, assignment := range d.RoleAssignments {
		parts = append(parts, name(assignment.Role), cmp.Or(name(assignment.Assignee), "nobody"))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}
