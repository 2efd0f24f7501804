package intake

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/rules"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

const (
	maxTextBytes = 64 << 10
	maxLineBytes = 4 << 10
	maxIDBytes   = 256
)

// Decide settles what an event sets off, and puts it in a form that session will
// take: one that it refused would block the incident's later events.
func (in *Intake) Decide(ctx context.Context, c Channel, event *source.Event, body []byte) (*sessionv1.Admission, error) {
	message := event.Message
	admission := &sessionv1.Admission{Key: event.Key, Message: message, Update: event.Update, Route: c.Route, MayAnswer: event.MayAnswer}
	incident := event.Update.GetIncident()
	if incident != nil {
		if id := incident.GetId(); in.env.Redactor.String(id) != id {
			incident.Id = source.Digest(id)
		}
		admission.Key = cmp.Or(event.Key, c.Name+":"+source.SafeID(incident.GetId()))
	}

	decision := rules.Decision{Action: sessionv1.Action_ACTION_SKIP, Reason: event.Skip}
	attempt, err := in.attempt(ctx, c, admission.GetKey(), event)
	if err != nil {
		return nil, err
	}
	if admission.Attempt = attempt; attempt != nil {
		decision.Reason = "it is meant to decide an approval"
	} else if event.Late != "" {
		decision = rules.Decision{Action: sessionv1.Action_ACTION_RECORD, Reason: event.Late}
	} else if event.Skip == "" {
		// Only rules need what was known before, and before a trigger nothing was.
		if len(c.Rules) > 0 && message.GetType() != source.Triggered {
			if incident, err = in.lastKnown(ctx, c.Agent, admission.GetKey(), incident); err != nil {
				return nil, err
			}
		}
		decision = c.Rules.Decide(rules.Facts{
			Event: &configv1.RuleEvent{Id: message.GetId(), Type: message.GetType(), Family: event.Family, Text: message.GetText()},
			Actor: message.GetActor(), Incident: incident, Payload: body,
		})
	}
	problems := slices.Concat(event.Problems, decision.Problems)
	for _, problem := range problems {
		in.env.Logger.WarnContext(ctx, "the config failed on an event", "agent", c.Agent, "session", admission.GetKey(), "problem", problem)
	}
	admission.Queue, admission.Priority = decision.Queue, decision.Priority
	// Any priority hastens the turns that wait, which would undo a rule's.
	if decision.Action == sessionv1.Action_ACTION_TURN || decision.Action == sessionv1.Action_ACTION_JOB || message.GetType() == "incident.priority_updated" {
		admission.Priority = cmp.Or(decision.Priority, priorityOf(incident))
	}
	message.Action, message.Prompt, message.Context = decision.Action, decision.Prompt, decision.Context
	message.Reason = strings.Join(append([]string{decision.Reason}, problems...), "; ")
	if decision.Action == sessionv1.Action_ACTION_JOB {
		message.Payload = string(wire.Unescape(body))
	}

	id := message.GetId()
	if id == "" {
		id = source.Digest(string(body))
	}
	// Mask before cutting, since half of a secret would not be recognised.
	in.env.Redactor.Message(message)
	in.env.Redactor.Message(event.Update)
	if message.GetId() != id || len(id) > maxIDBytes {
		message.Id = source.Digest(id)
	}
	message.Source = c.Name
	fit(message)
	return admission, nil
}

// Incident returns what a session knows of its incident, or nil if nothing.
func (in *Intake) Incident(ctx context.Context, agent, key string) (*sessionv1.Incident, error) {
	resp, err := in.sessions.GetSession(ctx, &sessionv1.GetSessionRequest{Agent: agent, Key: key})
	if status.Code(err) == codes.NotFound {
		return nil, nil
	}
	return resp.GetSession().GetIncident(), err
}

// lastKnown adds what the session knows to what the event says of the incident.
func (in *Intake) lastKnown(ctx context.Context, agent, key string, told *sessionv1.Incident) (*sessionv1.Incident, error) {
	known, err := in.Incident(ctx, agent, key)
	if err != nil {
		return nil, err
	}
	if told.GetPartial() {
		return cmp.Or(known, told), nil
	}
	told = proto.CloneOf(told)
	told.AlertKey = cmp.Or(known.GetAlertKey(), told.GetAlertKey())
	return told, nil
}

// priorityOf goes by the priority, or else by the urgency: an incident with no
// priority is not for that reason unimportant.
func priorityOf(incident *sessionv1.Incident) int32 {
	if i := slices.Index([]string{"P1", "P2", "P3", "P4", "P5"}, strings.ToUpper(incident.GetPriority())); i >= 0 {
		return int32(i + 1)
	}
	switch incident.GetUrgency() {
	case "high":
		return 2
	case "low":
		return 4
	default:
		return 3
	}
}

func fit(message *sessionv1.Message) {
	message.Type = text.Clip(message.GetType(), maxIDBytes)
	message.Text = text.Clip(message.GetText(), maxTextBytes)
	message.Reason = text.Clip(strings.ToValidUTF8(message.GetReason(), "\uFFFD"), maxLineBytes)
	// A template's filter may have cut through a character.
	message.Prompt = text.Clip(strings.ToValidUTF8(message.GetPrompt(), "\uFFFD"), maxTextBytes)
	for i, line := range message.GetContext() {
		message.Context[i] = text.Clip(strings.ToValidUTF8(line, "\uFFFD"), maxLineBytes)
	}
}
