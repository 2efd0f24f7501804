package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

const builtInTimeout = 30 * time.Second

// builtIn makes the mesh's own tools. None takes an incident or a runbook as an
// argument: the model never picks the target.
type builtIn struct {
	sessions  sessionv1.SessionServiceClient
	runbooks  sessionv1.RunbookServiceClient
	incidents writebackv1.IncidentServiceClient
}

func newBuiltIn(env *host.Env) builtIn {
	return builtIn{sessionv1.NewSessionServiceClient(env.SessionConn), sessionv1.NewRunbookServiceClient(env.SessionConn), writebackv1.NewIncidentServiceClient(env.WritebackConn)}
}

func (b builtIn) toolsFor(session *sessionv1.Session) (tools []Tool) {
	switch incident := session.GetIncident(); {
	case incident.GetChannel() == config.PagerDuty:
		tools = append(b.live(&writebackv1.IncidentRef{Agent: session.GetAgent(), Channel: incident.GetChannel(), Id: incident.GetId()}), b.earlier(session))
	case incident != nil:
		tools = []Tool{b.stored(session), b.earlier(session)}
	}
	if task := session.GetRunbookTask(); task != nil {
		tools = append(tools, b.runbook(task.GetRunbook().GetId())...)
	}
	return tools
}

func (b builtIn) live(ref *writebackv1.IncidentRef) []Tool {
	acknowledge := calling("acknowledge_incident", "Acknowledges this incident, which stops its escalation.", b.incidents.Acknowledge, &writebackv1.AcknowledgeRequest{Incident: ref})
	resolve := calling("resolve_incident", "Resolves this incident.", b.incidents.Resolve, &writebackv1.ResolveRequest{Incident: ref})
	acknowledge.Gated, resolve.Gated = true, true
	return []Tool{
		calling("get_incident", "Returns this incident as it is now.", b.incidents.GetIncident, &writebackv1.GetIncidentRequest{Incident: ref}),
		calling("list_alerts", "Lists this incident's alerts, with their details.", b.incidents.ListAlerts, &writebackv1.ListAlertsRequest{Incident: ref}),
		calling("list_notes", "Lists the notes on this incident.", b.incidents.ListNotes, &writebackv1.ListNotesRequest{Incident: ref}),
		acknowledge, resolve,
	}
}

// stored is for a source that has no API.
func (b builtIn) stored(session *sessionv1.Session) Tool {
	return calling("get_incident", "Returns this incident and its alerts as they were last reported.",
		b.sessions.GetSession, &sessionv1.GetSessionRequest{Agent: session.GetAgent(), Key: session.GetKey()})
}

func (b builtIn) earlier(session *sessionv1.Session) Tool {
	return calling("list_earlier_incidents", "Lists the last ten incidents with this alert key, with what was found and what people wrote.",
		b.sessions.Recall, &sessionv1.RecallRequest{Agent: session.GetAgent(), Key: session.GetKey(), Limit: 10})
}

func (b builtIn) runbook(id string) []Tool {
	reply := newTool("get_task_reply", "Returns the latest reply of a task in this runbook.", func(ctx context.Context, arguments json.RawMessage) (proto.Message, error) {
		var given struct{ Task int32 }
		if json.Unmarshal(arguments, &given) != nil || given.Task < 1 {
			return nil, errors.New("task must be a task's number")
		}
		return b.runbooks.GetReply(ctx, &sessionv1.GetReplyRequest{Runbook: id, Number: given.Task})
	})
	reply.Parameters["properties"], reply.Parameters["required"] = json.RawMessage(`{"task": {"type": "integer", "description": "The task's number."}}`), []string{"task"}
	return []Tool{calling("list_tasks", "Lists the tasks of this runbook that have been started.", b.runbooks.GetRunbook, &sessionv1.GetRunbookRequest{Runbook: id}), reply}
}

// calling makes a tool, with no arguments, of one call.
func calling[Req any, Resp proto.Message](name, description string, call func(context.Context, Req, ...grpc.CallOption) (Resp, error), req Req) Tool {
	return newTool(name, description, func(ctx context.Context, _ json.RawMessage) (proto.Message, error) { return call(ctx, req) })
}

func newTool(name, description string, call func(context.Context, json.RawMessage) (proto.Message, error)) Tool {
	return Tool{
		Name: name, Description: description, Size: len(name) + len(description) + 100,
		Parameters: map[string]any{"type": "object", "properties": struct{}{}},
		run: func(ctx context.Context, arguments json.RawMessage) (string, error) {
			ctx, cancel := context.WithTimeout(ctx, builtInTimeout)
			defer cancel()
			resp, err := call(ctx, arguments)
			if err != nil {
				return "", err
			}
			encoded, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(resp)
			return cmp.Or(wire.Text(encoded), "The call succeeded, and has nothing to show."), err
		},
	}
}
