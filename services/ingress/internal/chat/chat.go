// Package chat is what every protocol does for a caller who talks to an agent:
// find the session, store what was said, and follow what comes of it.
package chat

import (
	"context"
	"errors"
	"fmt"
	"regexp"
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
	"github.com/incidentmesh/incidentmesh/internal/runbook"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// Chats reaches the sessions.
type Chats struct {
	ingressv1.UnimplementedChatServiceServer
	env       *host.Env
	intake    *intake.Intake
	sessions  sessionv1.SessionServiceClient
	approvals sessionv1.ApprovalServiceClient
	runbooks  sessionv1.RunbookServiceClient
	drainer   *host.Drainer
}

// New returns a Chats, whose following ends when the drainer says.
func New(env *host.Env, in *intake.Intake, drainer *host.Drainer) *Chats {
	return &Chats{
		env: env, intake: in, drainer: drainer, sessions: sessionv1.NewSessionServiceClient(env.SessionConn),
		approvals: sessionv1.NewApprovalServiceClient(env.SessionConn), runbooks: sessionv1.NewRunbookServiceClient(env.SessionConn),
	}
}

// Conversation is a session that a caller may speak in.
type Conversation struct {
	chats      *Chats
	Caller     access.Caller
	Agent, Key string
}

// Named returns the session that a caller means by an id of its own choosing: its
// own, unless the id is the key of a webhook incident's or a runbook task's.
func (c *Chats) Named(ctx context.Context, agent, id string) (Conversation, error) {
	channel, _, hasColon := strings.Cut(id, ":")
	channels := append(config.ChannelNames(c.env.Config.GetAgents()[agent]), config.PagerDuty, config.Alertmanager, config.Grafana)
	if (hasColon && slices.Contains(channels, channel)) || strings.HasPrefix(id, runbook.Prefix) {
		return c.Join(ctx, agent, id)
	}
	return c.Own(ctx, agent, id), nil
}

// Own returns the caller's own session with this id.
func (c *Chats) Own(ctx context.Context, agent, id string) Conversation {
	if c.env.Redactor.String(id) != id {
		id = source.Digest(id)
	}
	caller := access.From(ctx)
	return Conversation{c, caller, agent, access.OwnPrefix + caller.Name + ":" + source.SafeID(id)}
}

// Join returns the session with this key, which must exist unless it is the caller's own.
func (c *Chats) Join(ctx context.Context, agent, key string) (Conversation, error) {
	agent, err := access.From(ctx).Agent(agent)
	conversation := Conversation{c, access.From(ctx), agent, key}
	scope := access.Read
	switch {
	case err != nil:
		return conversation, err
	case c.env.Redactor.String(key) != key:
		return conversation, fault.New(fault.Invalid, "the session's key looks like a secret")
	case conversation.Caller.Owns(key):
		return conversation, nil
	case strings.HasPrefix(key, access.OwnPrefix):
		scope = access.Admin
	case strings.HasPrefix(key, runbook.Prefix):
		scope = access.Chat
	}
	if err := conversation.Caller.Require(scope); err != nil {
		return conversation, fmt.Errorf("cannot join that session: %w", err)
	}
	found, err := conversation.Find(ctx, &sessionv1.FindEventRequest{})
	switch {
	case err != nil || found.GetSession() != nil:
		return conversation, err
	case scope == access.Chat:
		return conversation, fault.New(fault.NotFound, "agent %s has no task %q; start the task to send a message", agent, key)
	default:
		return conversation, fault.New(fault.NotFound, "agent %s has no session %q", agent, key)
	}
}

// OfTask returns the session of one of the caller's own tasks.
func (c *Chats) OfTask(ctx context.Context, agent string, task *sessionv1.Task) Conversation {
	return Conversation{c, access.From(ctx), agent, task.GetKey()}
}

// Find returns the session, if it exists, and the event that the request's ids name.
func (c Conversation) Find(ctx context.Context, req *sessionv1.FindEventRequest) (*sessionv1.FindEventResponse, error) {
	req.Agent, req.Key = c.Agent, c.Key
	return Call(ctx, c.chats, c.chats.sessions.FindEvent, req)
}

// Approval returns one of the session's approvals.
func (c Conversation) Approval(ctx context.Context, code string) (*sessionv1.Approval, error) {
	resp, err := Call(ctx, c.chats, c.chats.approvals.GetApproval, &sessionv1.GetApprovalRequest{Agent: c.Agent, Code: code})
	return resp.GetApproval(), err
}

// Decide decides one of the session's approvals. One that is no longer open is Refused.
func (c Conversation) Decide(ctx context.Context, decision *sessionv1.Decision) (*sessionv1.Approval, error) {
	if err := c.Caller.Require(access.Approve); err != nil {
		return nil, err
	}
	c.chats.env.Redactor.Message(decision.GetActor())
	resp, err := Call(ctx, c.chats, c.chats.approvals.Decide, &sessionv1.DecideRequest{Agent: c.Agent, Key: c.Key, Decision: decision})
	return resp.GetApproval(), err
}

var address = regexp.MustCompile(`(?:\b[\w.-]*\.[\w-]+|\[[\da-f:]+\]):\d{2,5}\b`)

// Reason returns why a turn did not finish. Only a caller that could read the log
// is shown the addresses in it.
func Reason(caller access.Caller, ended *sessionv1.TurnEnded) string {
	if caller.Has(access.Read) {
		return ended.GetReason()
	}
	return address.ReplaceAllString(ended.GetReason(), "[address]")
}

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
	return &sessionv1.Admission{Key: c.Key, Message: message, Route: &sessionv1.Route{}, OwnTurn: true, MayAnswer: true}
}

// Admit stores a message.
func (c Conversation) Admit(ctx context.Context, admission *sessionv1.Admission) (*sessionv1.Admitted, error) {
	admitted, err := c.chats.intake.Admit(ctx, c.Agent, admission)
	if errors.Is(err, intake.ErrBacklog) {
		return nil, err
	}
	if refusal := admitted.GetRefusal(); refusal != "" {
		return nil, fault.New(fault.Refused, "%s", refusal)
	}
	return admitted, c.chats.Explain(ctx, err)
}

// Stop stops a turn or a task, or with "" every turn of the session.
func (c Conversation) Stop(ctx context.Context, id string) (*sessionv1.StopResponse, error) {
	return Call(ctx, c.chats, c.chats.sessions.Stop, &sessionv1.StopRequest{Agent: c.Agent, Key: c.Key, Id: id, Actor: c.Caller.Actor()})
}

// Call makes a call to session for a caller who is waiting.
func Call[Req, Resp any](ctx context.Context, c *Chats, call func(context.Context, Req, ...grpc.CallOption) (Resp, error), req Req) (Resp, error) {
	ctx, cancel := context.WithTimeout(ctx, intake.AnswerWithin)
	defer cancel()
	resp, err := call(ctx, req, grpc.WaitForReady(true))
	return resp, c.Explain(ctx, err)
}

// Explain makes a fault of session's error. One that is not the caller's doing
// says only to try again, since SolidPing retries nothing but a 503.
func (c *Chats) Explain(ctx context.Context, err error) error {
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.NotFound:
		return fault.New(fault.NotFound, "%s", status.Convert(err).Message())
	case codes.FailedPrecondition:
		return fault.New(fault.Refused, "%s", status.Convert(err).Message())
	case codes.InvalidArgument:
		return fault.New(fault.Invalid, "%s", status.Convert(err).Message())
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.env.Logger.ErrorContext(ctx, "could not serve a caller", "error", err)
	}
	return fault.New(fault.Unavailable, "the mesh cannot reach its state now; send the same request again")
}
