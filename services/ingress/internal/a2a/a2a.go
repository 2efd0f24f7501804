// Package a2a offers every agent over A2A 1.0 and 0.3, on JSON-RPC. A context is a
// session, and a task is a turn and those that resume it. See https://a2a-protocol.org.
package a2a

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/chat"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/respond"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source/solidping"
)

// Server is A2AService.
type Server struct {
	ingressv1.UnimplementedA2AServiceServer
	env    *host.Env
	intake *intake.Intake
	chats  *chat.Chats
	tasks  sessionv1.TaskServiceClient
	// By agent.
	solidPing map[string]intake.Channel
}

// New returns a Server, and reports every mistake in the rules for SolidPing.
func New(env *host.Env, in *intake.Intake, chats *chat.Chats) (*Server, error) {
	s := &Server{env: env, intake: in, chats: chats, tasks: sessionv1.NewTaskServiceClient(env.SessionConn), solidPing: map[string]intake.Channel{}}
	var problems []error
	for _, name := range env.Config.AgentNames() {
		specs := env.Config.GetAgents()[name].GetChannels().GetSolidping().GetRules()
		channel, err := in.AddChannel(env.Config.At("agents", name, "channels"), name, config.SolidPing, specs, solidping.Types())
		s.solidPing[name], problems = channel, append(problems, err)
	}
	return s, errors.Join(problems...)
}

// A call is one JSON-RPC request.
type call struct {
	*Server
	agent   string
	request rpcRequest
	// legacy is true for version 0.3.
	legacy bool
	out    respond.Stream
	events *respond.Events
}

// Call implements A2AService.
func (s *Server) Call(req *ingressv1.CallRequest, out respond.Stream) error {
	ctx := out.Context()
	agent, err := access.From(ctx).Agent(req.GetAgent())
	if err != nil {
		return err
	}
	c := &call{Server: s, agent: agent, out: out, events: respond.NewEvents(out)}
	defer c.events.Close()
	err = c.request.parse(req.GetBody().GetData())
	if mediaType := request.Header(ctx).Get("Content-Type"); errors.Is(err, a2a.ErrParseError) && strings.HasPrefix(mediaType, "text/") {
		err = a2a.NewError(a2a.ErrUnsupportedContentType, "the body must be application/json")
	}
	if err == nil {
		err = c.route(ctx, versionAsked(ctx, req.GetVersion()))
	}
	return c.fail(err)
}

// versionAsked returns the version in the header or else the query, without its patch.
func versionAsked(ctx context.Context, inQuery string) string {
	numbers := strings.Split(strings.TrimSpace(cmp.Or(request.Header(ctx).Get(a2a.SvcParamVersion), inQuery)), ".")
	return strings.Join(numbers[:min(len(numbers), 2)], ".")
}

// route goes by the method's name, which tells the version too. A request with no
// version should be 0.3, but one for 1.0 can mean nothing else and is served.
func (c *call) route(ctx context.Context, asked string) error {
	c.legacy = strings.Contains(c.request.Method, "/")
	switch {
	case asked == "":
	case asked != current && asked != legacy:
		c.legacy = false
		return a2a.NewError(a2a.ErrVersionNotSupported, "the versions served are 1.0 and 0.3")
	case c.legacy != (asked == legacy):
		return a2a.NewError(a2a.ErrMethodNotFound, "version "+asked+" has no such method")
	}
	switch c.request.Method {
	case "SendMessage", "message/send":
		return c.send(ctx)
	case "SendStreamingMessage", "message/stream":
		return c.sendStreaming(ctx)
	case "GetTask", "tasks/get":
		return c.get(ctx)
	case "ListTasks":
		return c.list(ctx)
	case "CancelTask", "tasks/cancel":
		return c.cancel(ctx)
	case "SubscribeToTask", "tasks/resubscribe":
		return c.subscribe(ctx)
	case "CreateTaskPushNotificationConfig", "GetTaskPushNotificationConfig", "ListTaskPushNotificationConfigs", "DeleteTaskPushNotificationConfig",
		"tasks/pushNotificationConfig/set", "tasks/pushNotificationConfig/get", "tasks/pushNotificationConfig/list", "tasks/pushNotificationConfig/delete":
		return a2a.ErrPushNotificationNotSupported
	case "GetExtendedAgentCard":
		return a2a.NewError(a2a.ErrUnsupportedOperation, "there is no extended card")
	case "agent/getAuthenticatedExtendedCard":
		return a2a.ErrExtendedCardNotConfigured
	default:
		return a2a.ErrMethodNotFound
	}
}
