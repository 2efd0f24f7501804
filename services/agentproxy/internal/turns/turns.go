// Package turns claims an agent's turns, runs each with secrets masked on the way
// in and out, and stores how it ended.
package turns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/a2aparts"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/worker"
)

const (
	// Half of what session takes, since masking can make text longer.
	maxReplyBytes      = 512 << 10
	maxReasonBytes     = 4 << 10
	maxAttachmentBytes = 256 << 10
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
		Writeback: masking{env.WritebackConn, env.Redactor}, Stopped: r.cancel,
	}, r.attempt)
}

func (r runner) cancel(ctx context.Context, work *worker.Work) {
	if canceler, ok := r.agent.(agent.Canceler); ok {
		canceler.Cancel(ctx, &agent.Turn{Work: work})
	}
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
	turn := &agent.Turn{Work: work, Instructions: strings.TrimSpace(r.config.GetInstructions())}
	r.env.Redactor.Message(work.GetSession())
	r.env.Redactor.Message(&sessionv1.RecallResponse{Occurrences: work.Earlier})
	for _, event := range work.GetEvents() {
		r.env.Redactor.Message(event.GetMessage())
	}
	ended, err := r.agent.Run(ctx, turn)
	for _, call := range ended.GetApproval().GetCalls() {
		err = cmp.Or(err, agent.CheckCall(r.env.Redactor, call))
	}
	usage := ended.GetUsage()
	var soFar string
	if err != nil {
		soFar = strings.TrimSpace(r.env.Redactor.String(cmp.Or(ended.GetReply(), work.Streamed())))
	}
	switch cutShort := worker.CutShort(context.Cause(ctx), soFar); {
	case err == nil:
	case cutShort != nil:
		ended = cutShort
	case fault.Final(err), errors.Is(err, worker.ErrOutcomeUnknown):
		ended = &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_FAILED, Reply: soFar, Reason: err.Error()}
	default:
		return err
	}
	ended.Usage = usage
	r.env.Redactor.Message(ended)
	fit(ended)
	return work.Finish(&sessionv1.Done{Turn: ended})
}

// fit cuts an ending to the limits, and says what it left out.
func fit(ended *sessionv1.TurnEnded) {
	ended.Reply, ended.Reason = text.Clip(ended.GetReply(), maxReplyBytes), text.Clip(ended.GetReason(), maxReasonBytes)
	var kept []*sessionv1.Attachment
	room := maxAttachmentBytes
	for _, attachment := range ended.GetAttachments() {
		if size := proto.Size(attachment); size <= room && len(kept) < a2aparts.MaxAttachments {
			kept, room = append(kept, attachment), room-size
		}
	}
	if dropped := len(ended.GetAttachments()) - len(kept); dropped > 0 {
		ended.Reply += fmt.Sprintf("\n\n(%d of the agent's files or data parts did not fit, and were left out.)", dropped)
	}
	ended.Attachments = kept
}
