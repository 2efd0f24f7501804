// Package turns claims an agent's turns, runs each with secrets masked on the way
// in and out, and stores how it ended.
package turns

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/worker"
)

const (
	// Half of what session takes, since masking can make text longer.
	maxReplyBytes  = 512 << 10
	maxReasonBytes = 4 << 10
)

type runner struct {
	env    *host.Env
	config *configv1.Agent
	agent  agent.Agent
}

// Run runs the named agent's turns until ctx ends.
func Run(ctx context.Context, env *host.Env, name string, runs agent.Agent) error {
	r := runner{env: env, config: env.Config.GetAgents()[name], agent: runs}
	return env.Work(ctx, worker.Options{
		Agent: name, Queue: worker.Turns, Concurrency: int(r.config.GetLimits().GetConcurrency()),
		Writeback: masking{env.WritebackConn, env.Redactor},
	}, r.attempt)
}

// masking masks fetched details before they are stored, since writeback may not
// hold the secrets that this service does.
type masking struct {
	grpc.ClientConnInterface
	redactor *redact.Redactor
}

func (m masking) Invoke(ctx context.Context, method string, req, resp any, options ...grpc.CallOption) error {
	err := m.ClientConnInterface.Invoke(ctx, method, req, resp, options...)
	if message, ok := resp.(proto.Message); ok {
		m.redactor.Message(message)
	}
	return err
}

func (r runner) attempt(ctx context.Context, work *worker.Work) error {
	turn := &agent.Turn{Work: work, Instructions: r.config.GetInstructions()}
	r.env.Redactor.Message(work.GetSession())
	for _, event := range work.GetEvents() {
		r.env.Redactor.Message(event.GetMessage())
	}
	ended, err := r.agent.Run(ctx, turn)
	switch cause := context.Cause(ctx); {
	case err == nil:
	case errors.Is(cause, worker.ErrTimeUp):
		ended = unfinished(ended, sessionv1.Outcome_OUTCOME_TIMED_OUT, cause.Error())
	case fault.Final(err):
		ended = unfinished(ended, sessionv1.Outcome_OUTCOME_FAILED, err.Error())
	default:
		return err
	}
	r.env.Redactor.Message(ended)
	ended.Reply, ended.Reason = text.Clip(ended.GetReply(), maxReplyBytes), text.Clip(ended.GetReason(), maxReasonBytes)
	return work.Finish(&sessionv1.Done{Turn: ended})
}

// unfinished keeps whatever the agent had written.
func unfinished(soFar *sessionv1.TurnEnded, outcome sessionv1.Outcome, reason string) *sessionv1.TurnEnded {
	return &sessionv1.TurnEnded{Outcome: outcome, Reply: soFar.GetReply(), Reason: reason}
}
