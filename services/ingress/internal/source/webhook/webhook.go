// Package webhook takes JSON from any sender. CEL expressions in the config say
// where in it the session's key, the event's id and the title are.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"cel.dev/cel-go/cel"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/types/known/timestamppb"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/expr"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// Source is one generic channel.
type Source struct {
	name    string
	config  *configv1.Webhook
	secrets secrets.Store

	key, eventID, title, eventType, service, url picker
}

// A picker is one expression of the config. Its program is nil if none is set.
type picker struct {
	setting string
	program *expr.Program
}

// New checks the expressions of the channel at a place in the config.
func New(at config.Place, name string, channel *configv1.Webhook, store secrets.Store) (*Source, error) {
	env, err := expr.NewEnv(cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)))
	if err != nil {
		return nil, err
	}
	var problems []error
	compile := func(setting, text string) picker {
		program, err := expr.Compile(env, text, cel.StringType, cel.IntType)
		if err != nil {
			problems = append(problems, at.At(setting).Errorf("%w", err))
		}
		return picker{setting, program}
	}
	s := &Source{
		name: name, config: channel, secrets: store,
		key:       compile("key", channel.GetKey()),
		eventID:   compile("event_id", channel.GetEventId()),
		title:     compile("title", channel.GetTitle()),
		eventType: compile("type", channel.GetType()),
		service:   compile("service", channel.GetService()),
		url:       compile("url", channel.GetUrl()),
	}
	return s, errors.Join(problems...)
}

// Types implements [source.Source]. The config picks them.
func (*Source) Types() []string { return nil }

// Translate implements [source.Source].
func (s *Source) Translate(_ context.Context, header http.Header, body []byte) (*source.Event, error) {
	headers := map[string]string{}
	for name := range header {
		headers[strings.ToLower(name)] = header.Get(name)
	}
	variables := expr.Variables{"payload": expr.Payload(body), "headers": headers}
	event := &source.Event{Family: source.FamilyIncident}
	// An expression that fails gives way to its fallback, so that the event is not lost.
	pick := func(p picker, fallback string) string {
		if p.program == nil {
			return fallback
		}
		value, err := p.program.String(variables)
		if err != nil {
			event.Problems = append(event.Problems, fmt.Sprintf("the expression for %s failed: %v", p.setting, err))
			return fallback
		}
		return value
	}

	digest := source.Digest(string(body))
	id, eventType := pick(s.eventID, s.standardID(header)), pick(s.eventType, source.Triggered)
	key := pick(s.key, digest)
	if key == "" {
		return source.Ignored(id, eventType, "the expression for key gave an empty result"), nil
	}
	incident := &sessionv1.Incident{Channel: s.name, Id: key, Title: pick(s.title, key), Url: pick(s.url, "")}
	if service := pick(s.service, ""); service != "" {
		incident.Service = &sessionv1.Reference{Id: service, Name: service}
	}
	switch eventType {
	case source.Triggered, source.Reopened:
		incident.Status = "triggered"
	case "incident.acknowledged", source.Resolved:
		incident.Status = strings.TrimPrefix(eventType, "incident.")
	default:
		incident.Partial, event.Family = true, "other"
	}
	// The id counts within its key, so that a poorly chosen one costs no other incident.
	event.Message = &sessionv1.Message{Id: source.Digest(key) + "/" + cmp.Or(id, digest), Type: eventType, Text: wire.Text(body)}
	event.Update = &sessionv1.IncidentUpdate{Incident: incident, AsOf: timestamppb.Now()}
	return event, nil
}

func (s *Source) standardID(header http.Header) string {
	if s.config.GetStandardWebhooks() == nil {
		return ""
	}
	return header.Get(standardwebhooks.HeaderWebhookID)
}
