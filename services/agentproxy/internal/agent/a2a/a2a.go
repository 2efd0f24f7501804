// Package a2a runs turns on an agent that speaks A2A 1.0 or 0.3 over JSON-RPC. A
// session is one context, and a turn one task. See https://a2a-protocol.org.
package a2a

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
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

// Agent is one A2A agent.
type Agent struct {
	config   *configv1.A2A
	http     *http.Client
	redactor *redact.Redactor
	mcpURL   string
	cached   atomic.Pointer[peer]
	fetches  singleflight.Group
}

// New returns the agent. Its card is fetched when it is first needed.
func New(env *host.Env, config *configv1.A2A) *Agent {
	client := env.Credentials().Client(config.GetAuth(), config.GetUrl(), config.GetEndpoint())
	client.Transport = tolerant{client.Transport}
	return &Agent{config: config, http: client, redactor: env.Redactor, mcpURL: env.Config.Link("/mcp")}
}

// Describe implements [agent.Agent].
func (a *Agent) Describe(ctx context.Context) (*agentproxyv1.DescribeAgentResponse, error) {
	p, err := a.fetchPeer(ctx)
	if err != nil {
		return nil, err
	}
	description := &agentproxyv1.DescribeAgentResponse{Name: p.card.Name, Description: p.card.Description, Protocol: "A2A " + p.version}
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
	r := &run{peer: p, turn: turn, pauses: a.config.GetPoll(), mcpURL: a.mcpURL, question: questionOf(turn), sent: time.Now().Add(-turn.GetCheckpointAge().AsDuration())}
	if r.task.ID = a2a.TaskID(turn.GetCheckpoint()); r.task.ID != "" {
		r.saved = true
		err = r.poll(ctx, 0)
	} else {
		err = r.start(ctx)
	}
	if err == nil {
		return r.outcome(), nil
	}
	if cause := context.Cause(ctx); errors.Is(cause, worker.ErrTimeUp) || errors.Is(cause, worker.ErrStopped) || (r.saved && fault.Final(err)) {
		p.cancel(ctx, turn, r.task.ID)
	} else if r.task.ID == "" {
		a.cached.Store(nil) // The agent may have moved.
	}
	return &sessionv1.TurnEnded{Reply: r.reply()}, err
}

// Cancel implements [agent.Canceler].
func (a *Agent) Cancel(ctx context.Context, turn *agent.Turn) {
	if p, err := a.resolve(ctx); err == nil {
		p.cancel(ctx, turn, a2a.TaskID(turn.GetCheckpoint()))
	}
}
