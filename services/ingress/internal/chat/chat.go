// Package chat is what every protocol does for a caller who talks to an agent:
// find the session, store what was said, and follow what comes of it.
package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

const (
	ownPrefix = "caller:"
	// Someone is waiting, as for an incident of high urgency.
	priority = 2
)

// Chats reaches the sessions.
type Chats struct {
	ingressv1.UnimplementedChatServiceServer
	env      *host.Env
	intake   *intake.Intake
	sessions sessionv1.SessionServiceClient
	drainer  *host.Drainer
}

// New returns a Chats, whose following ends when the drainer says.
func New(env *host.Env, in *intake.Intake, drainer *host.Drainer) *Chats {
	return &Chats{env: env, intake: in, sessions: sessionv1.NewSessionServiceClient(env.SessionConn), drainer: drainer}
}

// Conversation is a session that a caller may speak in.
type Conversation struct {
	chats      *Chats
	Caller     access.Caller
	Agent, Key string
}

// Named returns the session that a caller means by an id of its own choosing: its
// own, unless the id is the key of a webhook incident's.
func (c *Chats) Named(ctx context.Context, agent, id string) (Conversation, error) {
	channel, _, hasColon := strings.Cut(id, ":")
	channels := append(config.ChannelNames(c.env.Config.GetAgents()[agent]), config.PagerDuty, config.Alertmanager, config.Grafana)
	if hasColon && slices.Contains(channels, channel) {
		return c.Join(ctx, agent, id)
	}
	if c.env.Redactor.String(id) != id {
		id = source.Digest(id)
	}
	caller := access.From(ctx)
	return Conversation{c, caller, agent, ownPrefix + caller.Name + ":" + source.SafeID(id)}, nil
}

// Join returns the session with this key, which must exist unless it is the caller's own.
func (c *Chats) Join(ctx context.Context, agent, key string) (Conversation, error) {
	agent, err := access.From(ctx).Agent(agent)
	conversation := Conversation{c, access.From(ctx), agent, key}
	if err != nil || conversation.IsOwn() {
		return conversation, err
	}
	scope := access.Read
	if strings.HasPrefix(key, ownPrefix) {
		scope = access.Admin
	}
	if err := conversation.Caller.Require(scope); err != nil {
		return conversation, fmt.Errorf("cannot join that session: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, intake.AnswerWithin)
	defer cancel()
	_, err = c.sessions.GetSession(ctx, &sessionv1.GetSessionRequest{Agent: agent, Key: key}, grpc.WaitForReady(true))
	return conversation, c.Explain(ctx, err)
}

// OfTask returns the session of one of the caller's own tasks.
func (c *Chats) OfTask(ctx context.Context, agent string, task *sessionv1.Task) Conversation {
	return Conversation{c, access.From(ctx), agent, task.GetKey()}
}

// IsOwn reports whether the session is the caller's, and not one that it has joined.
func (c Conversation) IsOwn() bool { return strings.HasPrefix(c.Key, ownPrefix+c.Caller.Name+":") }

// Message returns what the caller said. A repeat of the id within the scope is a duplicate.
func (c Conversation) Message(scope, id, text string) *sessionv1.Message {
	return &sessionv1.Message{
		Source: "chat", Id: source.Digest(c.Caller.Name, scope, id), CallerId: id, Caller: c.Caller.Name, Actor: c.Caller.Actor(),
		Text: text, Action: sessionv1.Action_ACTION_TURN,
	}
}

// Ask returns the admission of a message whose reply goes only to the chat.
func (c Conversation) Ask(message *sessionv1.Message) *sessionv1.Admission {
	c.chats.env.Redactor.Message(message)
	return &sessionv1.Admission{Key: c.Key, Message: message, Route: &sessionv1.Route{}, OwnTurn: true, MayAnswer: true, Priority: priority}
}

// Admit stores a message.
func (c Conversation) Admit(ctx context.Context, admission *sessionv1.Admission) (*sessionv1.Admitted, error) {
	admitted, err := c.chats.intake.Admit(ctx, c.Agent, admission)
	if refusal := admitted.GetRefusal(); refusal != "" {
		return nil, fault.New(fault.Refused, "%s", refusal)
	}
	return admitted, c.chats.Explain(ctx, err)
}

// Stop stops a turn or a task, or with "" every turn of the session.
func (c Conversation) Stop(ctx context.Context, id string) (*sessionv1.StopResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, intake.AnswerWithin)
	defer cancel()
	resp, err := c.chats.sessions.Stop(ctx, &sessionv1.StopRequest{Agent: c.Agent, Key: c.Key, Id: id, Actor: c.Caller.Actor()}, grpc.WaitForReady(true))
	return resp, c.chats.Explain(ctx, err)
}

// Explain makes a fault of session's error. One that is not the caller's doing
// says only to try again, since SolidPing retries nothing but a 503.
func (c *Chats) Explain(ctx context.Context, err error) error {
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.NotFound:
		return fault.New(fault.NotFound, "%s", status.Convert(err).Message())
	case codes.InvalidArgument:
		return fault.New(fault.Invalid, "%s", status.Convert(err).Message())
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.env.Logger.ErrorContext(ctx, "could not serve a caller", "error", err)
	}
	return fault.New(fault.Unavailable, "the mesh cannot reach its state now; send the same request again")
}

// Send implements ChatService.
func (c *Chats) Send(ctx context.Context, req *ingressv1.SendRequest) (*ingressv1.SendResponse, error) {
	conversation, err := c.Join(ctx, req.GetAgent(), req.GetKey())
	if err != nil {
		return nil, err
	}
	message := conversation.Message(conversation.Key, cmp.Or(req.GetRequestId(), rand.Text()), req.GetText())
	admitted, err := conversation.Admit(ctx, conversation.Ask(message))
	return &ingressv1.SendResponse{Sequence: admitted.GetSequence(), WorkId: admitted.GetWorkId()}, err
}
