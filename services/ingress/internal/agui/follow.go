package agui

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/chat"
)

// follow shows the run's turns, and ends with one terminal event unless it fails.
func (r *run) follow(ctx context.Context) error {
	r.out.start(slices.DeleteFunc(slices.Clone(r.settings.GetApprovals().GetHighImpact()), func(name string) bool { return strings.Contains(name, "*") }))
	if done, err := r.askForOthers(ctx, r.session.GetOpenApproval(), r.after); done || err != nil {
		return err
	}
	if len(r.turns) == 0 {
		return r.out.finish(protocol.Outcome{})
	}
	reached := r.after
	return r.Follow(ctx, r.after, func(event *sessionv1.Event) (done bool, err error) {
		reached = max(reached, event.GetSequence())
		if decided := event.GetApprovalDecided(); decided != nil {
			if own, awaited := r.approvals[decided.GetCode()]; awaited {
				r.turns[event.GetWorkId()] = own
				delete(r.approvals, decided.GetCode())
			}
		}
		own, ours := r.turns[event.GetWorkId()]
		ended, unseen := event.GetTurnEnded(), reached > r.seen
		switch {
		case ours && ended != nil:
			delete(r.turns, event.GetWorkId())
			if unseen {
				return r.end(ctx, event, own)
			}
		case ours && unseen:
			r.out.tell(event)
		case unseen && ended.GetApproval() != nil:
			return r.askForOthers(ctx, ended.GetApproval().GetCode(), math.MaxInt64)
		}
		return false, r.out.err
	})
}

// askForOthers ends the run with an approval that holds up its turn, if that was asked
// before the sequence and is open. A caller that cannot decide it waits instead.
func (r *run) askForOthers(ctx context.Context, code string, before int64) (done bool, err error) {
	if code == "" || !r.Caller.Has(access.Approve) {
		return false, nil
	}
	open, err := r.Approval(ctx, code)
	if err != nil || open.GetState() != sessionv1.ApprovalState_APPROVAL_STATE_OPEN || open.GetSequence() > before {
		return false, err
	}
	return true, r.out.ask(open.GetRequest())
}

func (r *run) end(ctx context.Context, event *sessionv1.Event, own bool) (done bool, err error) {
	ended := event.GetTurnEnded()
	r.out.endTurn(event)
	reason := chat.Reason(r.Caller, ended)
	switch request := ended.GetApproval(); {
	case request != nil:
		asked, err := r.Approval(ctx, request.GetCode())
		if err != nil {
			return false, err
		}
		if asked.GetState() == sessionv1.ApprovalState_APPROVAL_STATE_OPEN {
			return true, r.out.ask(request)
		}
		r.approvals[request.GetCode()], r.out.asked = own && request.GetSettled(), request.GetCalls()
		return false, r.out.err
	case ended.GetOutcome() == sessionv1.Outcome_OUTCOME_CANCELED && r.in.versioned:
		return true, r.out.finish(protocol.Outcome{Type: protocol.Canceled})
	case ended.GetOutcome() != sessionv1.Outcome_OUTCOME_COMPLETED && ended.GetOutcome() != sessionv1.Outcome_OUTCOME_NEEDS_HUMAN:
		code := wire.Word(ended.GetOutcome())
		return true, r.out.fail(code, cmp.Or(reason, code))
	case len(r.turns) > 0:
		return false, r.out.err
	default:
		return true, r.out.finish(protocol.Outcome{})
	}
}
