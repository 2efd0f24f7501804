// Package model is the built-in investigator: a tool loop on any OpenAI-compatible
// endpoint. Its only state is the session's log, from which any attempt carries on.
package model

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent/model/tools"
)

const maxPoliteWaits = 3

// Agent is one model with its tools.
type Agent struct {
	env      *host.Env
	config   *configv1.Model
	provider *provider
	tools    *tools.Box
	sessions sessionv1.SessionServiceClient
}

// New returns the agent. It reaches its MCP servers when they are first needed.
func New(env *host.Env, settings *configv1.Agent) (*Agent, error) {
	provider, err := newProvider(env, settings.GetModel())
	return &Agent{
		env: env, config: settings.GetModel(), provider: provider, tools: tools.NewBox(env, settings),
		sessions: sessionv1.NewSessionServiceClient(env.SessionConn),
	}, err
}

// Close ends its MCP sessions and programs.
func (a *Agent) Close() error { a.tools.Close(); return nil }

// Describe implements [agent.Agent]. Its skills are its MCP tools.
func (a *Agent) Describe(ctx context.Context) (*agentproxyv1.DescribeAgentResponse, error) {
	about, err := a.provider.describe(ctx)
	set := a.tools.Open(ctx, nil)
	if len(set.Unreachable) > 0 {
		err = errors.Join(err, fault.New(fault.Unavailable, "%s", strings.Join(set.Unreachable, "; ")))
	}
	description := &agentproxyv1.DescribeAgentResponse{Name: a.config.GetName(), Protocol: "OpenAI chat completions", Description: about}
	for _, tool := range set.Tools {
		if description.Skills = append(description.Skills, tool.Name); tool.Gated {
			description.Skills[len(description.GetSkills())-1] += " (needs approval)"
		}
	}
	return description, errors.Join(err, a.checkRoom(set))
}

// Run implements [agent.Agent]. The checkpoint is the turn's usage so far.
func (a *Agent) Run(ctx context.Context, turn *agent.Turn) (*sessionv1.TurnEnded, error) {
	l := &loop{Agent: a, turn: turn, usage: &sessionv1.Usage{Model: a.config.GetName()}, before: &sessionv1.Usage{}}
	l.system, turn.Instructions = systemMessage(turn), ""
	// What does not decode counts as no usage.
	_ = proto.UnmarshalOptions{Merge: true}.Unmarshal(turn.GetCheckpoint(), l.usage)
	if turn.GetDecided().GetDecision() == nil {
		_ = proto.Unmarshal(turn.GetResumes().GetContinuation(), l.before)
	}
	ended, err := l.run(ctx)
	// Waiting as a provider asks counts as no failure, and so could go on in silence.
	if fault.RetryAfter(err) > 0 && turn.GetAttempt() > maxPoliteWaits {
		err = fault.New(fault.Unavailable, "%v", err)
	}
	ended = cmp.Or(ended, &sessionv1.TurnEnded{})
	ended.Usage = l.usage
	return ended, err
}
