// Package agui offers every agent over AG-UI, to Cutover and to standard clients at
// once. A thread is a session, and a run follows one turn. See https://docs.ag-ui.com.
package agui

import (
	"cmp"
	"context"
	"math"
	"strings"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/runbook"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/chat"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/respond"
)

// Server is AguiService.
type Server struct {
	ingressv1.UnimplementedAguiServiceServer
	env     *host.Env
	chats   *chat.Chats
	drainer *host.Drainer
}

// New returns a Server.
func New(env *host.Env, chats *chat.Chats, drainer *host.Drainer) *Server {
	return &Server{env: env, chats: chats, drainer: drainer}
}

// A run is one request.
type run struct {
	chat.Conversation
	in       *input
	settings *configv1.Agent
	out      *writer

	// The session as it was before the request's message. Nil if it is new.
	session *sessionv1.Session
	// Where in the log following starts, and up to where the caller has seen it.
	after, seen int64
	// The turns to show, each with whether hanging up stops it, and likewise the
	// approvals whose turns are still to come.
	turns, approvals map[string]bool
}

// Run implements AguiService.
func (s *Server) Run(req *ingressv1.RunRequest, out respond.Stream) error {
	ctx := out.Context()
	agent, err := access.From(ctx).Agent(req.GetAgent())
	if err != nil {
		return err
	}
	in, err := parse(req.GetBody().GetData())
	if err != nil {
		return err
	}
	events := respond.NewEvents(out)
	defer events.Close()
	r := &run{
		in: in, settings: s.env.Config.GetAgents()[agent], out: newWriter(events, in),
		after: math.MaxInt64, turns: map[string]bool{}, approvals: map[string]bool{},
	}
	if r.Conversation, err = s.conversation(ctx, agent, in); err != nil {
		return err
	}
	if in.rehearsal() && !r.settings.GetExecuteInRehearsal() {
		return r.skip(ctx)
	}
	// Hanging up must not leave a turn stored whose id is not known here.
	if err := r.store(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	err = r.follow(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil && !s.drainer.Draining():
		r.stop(context.WithoutCancel(ctx))
		return nil
	default:
		return r.out.fail("unavailable", "The mesh cannot follow the turn now. It goes on: send the same request again.")
	}
}

// conversation keeps a rehearsal out of real sessions, whose questions and approvals it could answer.
func (s *Server) conversation(ctx context.Context, agent string, in *input) (chat.Conversation, error) {
	key := in.text("session")
	switch {
	case in.rehearsal() && !strings.HasPrefix(cmp.Or(key, in.threadID), runbook.Prefix):
		return s.chats.Own(ctx, agent, "rehearsal."+in.threadID), nil
	case key != "":
		return s.chats.Join(ctx, agent, key)
	default:
		return s.chats.Named(ctx, agent, in.threadID)
	}
}

func (r *run) skip(ctx context.Context) error {
	const notice = "Integration skipped in rehearsal"
	if users := r.in.fromUser(); len(users) > 0 {
		message := r.message("rehearsal ", r.in.messages[users[len(users)-1]])
		message.Action, message.Reason = sessionv1.Action_ACTION_SKIP, "the agent is skipped in a rehearsal"
		if _, err := r.Admit(ctx, r.Ask(message)); err != nil {
			return err
		}
	}
	r.out.start(nil)
	r.out.say(r.in.runID, notice)
	return r.out.finish(protocol.Outcome{})
}

func (r *run) stop(ctx context.Context) {
	for id, own := range r.turns {
		if own {
			_, _ = r.Stop(ctx, id) // Nobody is left to tell, and a failure is logged.
		}
	}
}
