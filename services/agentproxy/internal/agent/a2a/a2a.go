// Package a2a runs turns on an agent that speaks A2A 1.0 over JSON-RPC. A session
// is one context, and a turn one task. See https://a2a-protocol.org.
package a2a

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/google/uuid"
	"golang.org/x/sync/singleflight"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/worker"
)

// requestTimeout bounds every call but the send: an agent may ignore
// returnImmediately, and giving up on it would start the task a second time.
const requestTimeout = 30 * time.Second

// maxRestarts is how often a turn starts over because the agent forgot its task.
const maxRestarts = 3

// Agent is one A2A agent.
type Agent struct {
	config   *configv1.A2A
	http     *http.Client
	redactor *redact.Redactor
	cached   atomic.Pointer[peer]
	fetches  singleflight.Group
}

// New returns the agent. Its card is fetched when it is first needed.
func New(env *host.Env, config *configv1.A2A) *Agent {
	client := env.Egress.Client(env.Credentials().Authorizer(config.GetAuth()), config.GetUrl(), config.GetEndpoint())
	client.Transport = tolerant{client.Transport}
	return &Agent{config: config, http: client, redactor: env.Redactor}
}

// Describe implements [agent.Agent].
func (a *Agent) Describe(ctx context.Context) (*agentproxyv1.DescribeAgentResponse, error) {
	p, err := a.fetchPeer(ctx)
	if err != nil {
		return nil, err
	}
	description := &agentproxyv1.DescribeAgentResponse{Name: p.card.Name, Description: p.card.Description, Protocol: "A2A " + version}
	for _, skill := range p.card.Skills {
		description.Skills = append(description.Skills, skill.Name)
	}
	return description, nil
}

// Run implements [agent.Agent]. The checkpoint is the task's id, by which a later
// attempt reattaches.
func (a *Agent) Run(ctx context.Context, turn *agent.Turn) (*sessionv1.TurnEnded, error) {
	p, err := a.resolve(ctx)
	if err != nil {
		return nil, err
	}
	if id := turn.GetCheckpoint(); len(id) > 0 {
		return a.follow(ctx, p, turn, a2a.TaskID(id), 0)
	}
	result, err := a.start(ctx, p, turn)
	if err != nil {
		a.cached.Store(nil) // The agent may have moved.
		return nil, err
	}
	task, isTask := result.(*a2a.Task)
	if !isTask {
		message, _ := result.(*a2a.Message)
		return completed(messageText(message)), nil
	}
	if outcome, ended := outcomeOf(task); ended {
		return outcome, nil
	}
	if task.ID == "" {
		return nil, fault.New(fault.Refused, "the agent answered with a task that has no id")
	}
	if err := turn.SaveCheckpoint(ctx, []byte(task.ID)); err != nil {
		return nil, err
	}
	return a.follow(ctx, p, turn, task.ID, a.pause(0))
}

// start sends the turn, unless an earlier attempt's message did arrive. Agents
// need not notice a repeated message id, and the official SDKs do not.
func (a *Agent) start(ctx context.Context, p *peer, turn *agent.Turn) (a2a.SendMessageResult, error) {
	message := messageFor(turn, p.takesData())
	if turn.GetAttempt() > 1 {
		task, err := a.findTask(ctx, p, message)
		if task != nil {
			return task, nil
		}
		// An agent that cannot list may say so with any status, so do not insist.
		if err != nil && !fault.Final(err) && turn.GetAttempt() <= 3 {
			return nil, err
		}
	}
	return call(a.redactor, func(params a2aclient.ServiceParams) (a2a.SendMessageResult, error) {
		return p.transport.SendMessage(ctx, params, &a2a.SendMessageRequest{
			Tenant: p.tenant, Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true},
		})
	})
}

func (a *Agent) findTask(ctx context.Context, p *peer, sent *a2a.Message) (*a2a.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The newest come first, and a session runs one turn at a time.
	history := 100
	listed, err := call(a.redactor, func(params a2aclient.ServiceParams) (*a2a.ListTasksResponse, error) {
		return p.transport.ListTasks(ctx, params, &a2a.ListTasksRequest{
			Tenant: p.tenant, ContextID: sent.ContextID, PageSize: 10, HistoryLength: &history, IncludeArtifacts: true,
		})
	})
	if err != nil {
		return nil, err
	}
	for _, task := range listed.Tasks {
		if task != nil && slices.ContainsFunc(task.History, func(m *a2a.Message) bool { return m != nil && m.ID == sent.ID }) {
			return task, nil
		}
	}
	return nil, nil
}

// follow polls a task until it ends. It outlasts an outage of the agent, for as
// long as the turn may take.
func (a *Agent) follow(ctx context.Context, p *peer, turn *agent.Turn, id a2a.TaskID, wait time.Duration) (*sessionv1.TurnEnded, error) {
	var soFar *sessionv1.TurnEnded
	for polls := 1; ; polls++ {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), worker.ErrTimeUp) {
				a.cancel(context.WithoutCancel(ctx), p, id)
			}
			return soFar, ctx.Err()
		}
		wait = a.pause(polls)
		task, err := a.getTask(ctx, p, id)
		switch {
		case err == nil:
			var ended bool
			if soFar, ended = outcomeOf(task); ended {
				return soFar, nil
			}
		case errors.Is(err, a2a.ErrTaskNotFound) && turn.GetAttempt() <= maxRestarts:
			if err := turn.SaveCheckpoint(ctx, nil); err != nil {
				return nil, err
			}
			return nil, fault.New(fault.Unavailable, "the agent no longer knows its task, as after a restart")
		case fault.Final(err):
			return soFar, err
		}
	}
}

func (a *Agent) getTask(ctx context.Context, p *peer, id a2a.TaskID) (*a2a.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return call(a.redactor, func(params a2aclient.ServiceParams) (*a2a.Task, error) {
		return p.transport.GetTask(ctx, params, &a2a.GetTaskRequest{Tenant: p.tenant, ID: id, HistoryLength: new(0)})
	})
}

// cancel asks the agent to stop a task whose result nobody will read, so that it
// does not run beside the session's next turn. The agent may refuse.
func (a *Agent) cancel(ctx context.Context, p *peer, id a2a.TaskID) {
	ctx, done := context.WithTimeout(ctx, 2*time.Second)
	defer done()
	_, _ = call(a.redactor, func(params a2aclient.ServiceParams) (*a2a.Task, error) {
		return p.transport.CancelTask(ctx, params, &a2a.CancelTaskRequest{Tenant: p.tenant, ID: id})
	})
}

func (a *Agent) pause(polls int) time.Duration {
	pauses := a.config.GetPoll()
	return pauses[min(polls, len(pauses)-1)].AsDuration()
}

// ids is the data part of a message.
type ids struct {
	Agent      string `json:"agent"`
	Session    string `json:"session"`
	Channel    string `json:"channel,omitempty"`
	IncidentID string `json:"incidentId,omitempty"`
	Status     string `json:"status,omitempty"`
	ServiceID  string `json:"serviceId,omitempty"`
	AlertKey   string `json:"alertKey,omitempty"`
	URL        string `json:"url,omitempty"`
}

// messageFor has the same ids on every attempt.
func messageFor(turn *agent.Turn, withData bool) *a2a.Message {
	session, incident := turn.GetSession(), turn.GetSession().GetIncident()
	derive := func(parts ...string) string {
		return uuid.NewSHA1(uuid.NameSpaceURL, []byte("incidentmesh:"+strings.Join(parts, ":"))).String()
	}
	message := &a2a.Message{
		ID:        derive(turn.ID()),
		ContextID: derive(session.GetAgent(), session.GetKey(), session.GetCreatedAt().AsTime().Format(time.RFC3339Nano)),
		Role:      a2a.MessageRoleUser,
		Parts:     a2a.ContentParts{a2a.NewTextPart(turn.Prompt())},
	}
	if withData {
		message.Parts = append(message.Parts, a2a.NewDataPart(ids{
			Agent: session.GetAgent(), Session: session.GetKey(), Channel: incident.GetChannel(), IncidentID: incident.GetId(),
			Status: incident.GetStatus(), ServiceID: incident.GetService().GetId(), AlertKey: incident.GetAlertKey(), URL: incident.GetUrl(),
		}))
	}
	return message
}
