// Package mcp lets outside agents read incidents over the Model Context Protocol. Each
// tool is one of the REST API's calls, within the caller's agents.
package mcp

import (
	"context"
	"errors"
	"net/http"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
)

const callTimeout = 10 * time.Second

type incident struct {
	Session string `json:"session" jsonschema:"The session's key, such as pagerduty:Q1ABCDEF."`
	Agent   string `json:"agent,omitempty" jsonschema:"The agent that has the session. By default the default agent."`
}

type events struct {
	incident
	After int64 `json:"after,omitempty" jsonschema:"Only events after this sequence number, to get the next page."`
}

type open struct {
	Agent     string `json:"agent,omitempty" jsonschema:"Only this agent's."`
	ServiceID string `json:"service_id,omitempty" jsonschema:"Only those on the service with this id."`
	PageToken string `json:"page_token,omitempty" jsonschema:"The next_page_token of the previous page."`
}

// New returns the handler, which needs a caller in each request's context. It keeps
// no state, so any replica can answer.
func New(sessions sessionv1.SessionServiceServer) http.Handler {
	server := sdk.NewServer(&sdk.Implementation{Name: "incidentmesh", Version: "1"}, nil)
	add(server, "get_incident", "Returns an incident with its alerts, and the agent's last reply.",
		func(ctx context.Context, in incident) (proto.Message, error) {
			return sessions.GetSession(ctx, &sessionv1.GetSessionRequest{Agent: in.Agent, Key: in.Session})
		})
	add(server, "list_incident_events", "Lists what happened in an incident, oldest first: webhooks, notes, tool calls and replies.",
		func(ctx context.Context, in events) (proto.Message, error) {
			page, err := sessions.ListEvents(ctx, &sessionv1.ListEventsRequest{Agent: in.Agent, Key: in.Session, After: max(in.After, 0)})
			for _, event := range page.GetEvents() {
				withhold(event.GetMessage())
			}
			return page, err
		})
	add(server, "list_open_incidents", "Lists the incidents that are not resolved, newest first.",
		func(ctx context.Context, in open) (proto.Message, error) {
			req := &sessionv1.ListSessionsRequest{Agent: in.Agent, PageToken: in.PageToken, Filter: &sessionv1.ListSessionsRequest_Open{Open: true}}
			if in.ServiceID != "" {
				req.Filter = &sessionv1.ListSessionsRequest_OpenOnService{OpenOnService: in.ServiceID}
			}
			return sessions.ListSessions(ctx, req)
		})
	add(server, "find_earlier_incidents", "Lists the last ten incidents with the same alert key as this one, with what was found and what people wrote.",
		func(ctx context.Context, in incident) (proto.Message, error) {
			return sessions.Recall(ctx, &sessionv1.RecallRequest{Agent: in.Agent, Key: in.Session, Limit: 10})
		})
	// The SDK's check of the Host would refuse a proxy on this machine; the gate has its own.
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
		&sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true, DisableLocalhostProtection: true})
}

// withhold empties a message that a rule has kept from agents.
func withhold(m *sessionv1.Message) {
	if m.GetAction() == sessionv1.Action_ACTION_SKIP || m.GetAction() == sessionv1.Action_ACTION_JOB {
		m.Text, m.Prompt, m.Payload, m.Context, m.Attachments = "", "", "", nil, nil
	}
}

func add[In any](server *sdk.Server, name, description string, call func(context.Context, In) (proto.Message, error)) {
	tool := &sdk.Tool{Name: name, Description: description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
	sdk.AddTool(server, tool, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		// A context that lost its caller would pass for one with no limit on its agents.
		if err := access.From(ctx).Require(access.Read); err != nil {
			return nil, nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		resp, err := call(ctx, in)
		if err != nil {
			return nil, nil, errors.New(status.Convert(err).Message())
		}
		encoded, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(resp)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(encoded)}}}, nil, err
	})
}
