package store

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// The failure at which work is given up. Someone is waiting to hear that a turn
// failed, so that takes about a minute. A note is still worth having a day late.
const (
	maxTurnFailures  = 7
	maxOtherFailures = 300
)

// Heartbeat renews leases, and reports for each whether it is held.
func (s *Store) Heartbeat(ctx context.Context, agent string, leases []*sessionv1.Lease) ([]*sessionv1.LeaseStatus, error) {
	args := with(s.options.Lease)
	for _, lease := range leases {
		args.add(lease.GetWorkId(), lease.GetToken())
	}
	return statusesOf(s.run(ctx, s.scripts.heartbeat, agent, args))
}

// Append stores progress, and reports for each entry whether its lease is held.
func (s *Store) Append(ctx context.Context, agent string, entries []*sessionv1.Progress) ([]*sessionv1.LeaseStatus, error) {
	args := with(s.options.Lease)
	for _, progress := range entries {
		args.add(progress.GetLease().GetWorkId(), progress.GetLease().GetToken(),
			progress.GetNumber(), progress.Checkpoint != nil, progress.GetCheckpoint())
		if progress.CallsStarted == nil {
			args.add("")
		} else {
			args.add(strconv.FormatBool(progress.GetCallsStarted()))
		}
		args.addUpdate(progress.GetUpdate())
		args.add(len(progress.GetEvents()))
		for _, event := range progress.GetEvents() {
			args.add(event.GetTextDelta() != nil, &sessionv1.Event{Kind: event.GetKind()})
		}
	}
	// A post or an approved call follows such a write, and must not be made again after a failover.
	if slices.ContainsFunc(entries, func(p *sessionv1.Progress) bool { return p.Checkpoint != nil || p.CallsStarted != nil }) {
		return statusesOf(s.runDurably(ctx, s.scripts.append, agent, args))
	}
	return statusesOf(s.run(ctx, s.scripts.append, agent, args))
}

// Finish ends attempts, and reports for each whether its lease was held.
func (s *Store) Finish(ctx context.Context, agent string, results []*sessionv1.Result) ([]*sessionv1.LeaseStatus, error) {
	args := with(randomID(), s.options.Backoff)
	for _, result := range results {
		args.addResult(result)
	}
	return statusesOf(s.runDurably(ctx, s.scripts.finish, agent, args))
}

func statusesOf(reply *reader, err error) ([]*sessionv1.LeaseStatus, error) {
	if err != nil {
		return nil, err
	}
	var statuses []*sessionv1.LeaseStatus
	for reply.more() {
		status := reply.list()
		statuses = append(statuses, &sessionv1.LeaseStatus{Held: status.flag(), Stop: status.string(), Void: status.flag(), EarlierOccurrences: int32(status.int())})
	}
	return statuses, reply.err()
}

// addResult appends a lease and what take_result reads.
func (a *arguments) addResult(result *sessionv1.Result) {
	kind := KindOf(result.GetLease())
	isTurn, maxFailures := kind == sessionv1.WorkKind_WORK_KIND_TURN, maxOtherFailures
	if isTurn {
		maxFailures = maxTurnFailures
	}
	var (
		verdict       string
		event, giveUp *sessionv1.Event
	)
	switch r := result.GetKind().(type) {
	case *sessionv1.Result_Done:
		verdict, event = "done", doneEvent(kind, r.Done)
		if event.GetTurnEnded().GetOutcome() == sessionv1.Outcome_OUTCOME_FAILED {
			verdict, event, giveUp = "fail", nil, event
		}
	case *sessionv1.Result_Fail:
		verdict, giveUp = "fail", givenUp(isTurn, r.Fail.GetReason())
	case *sessionv1.Result_Retry:
		verdict, event = "hold", postponed(r.Retry.GetReason())
		if r.Retry.GetHold() == nil {
			verdict, giveUp = "retry", givenUp(isTurn, fmt.Sprintf("%s (tried %d times)", r.Retry.GetReason(), maxFailures))
		}
	default:
		verdict, event = "hold", postponed("its worker handed it back")
	}
	// Jitter spreads out work that failed together.
	jitter := 0.8 + 0.4*rand.Float64()
	a.add(result.GetLease().GetWorkId(), result.GetLease().GetToken(),
		verdict, outcomeOf(event), event, giveUp, result.GetDone().GetMemory(),
		result.GetRetry().GetHold().AsDuration(), maxFailures, jitter, result.GetTrace())
	a.addAsk(event)
}

func outcomeOf(end *sessionv1.Event) string {
	outcome := cmp.Or(end.GetTurnEnded().GetOutcome(), sessionv1.Outcome_OUTCOME_COMPLETED)
	return wire.Word(outcome)
}

func doneEvent(kind sessionv1.WorkKind, done *sessionv1.Done) *sessionv1.Event {
	switch kind {
	case sessionv1.WorkKind_WORK_KIND_TURN:
		ended := cmp.Or(done.GetTurn(), &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_COMPLETED})
		return &sessionv1.Event{Kind: &sessionv1.Event_TurnEnded{TurnEnded: ended}}
	case sessionv1.WorkKind_WORK_KIND_JOB:
		return &sessionv1.Event{Kind: &sessionv1.Event_JobDone{JobDone: &sessionv1.JobDone{}}}
	default:
		return &sessionv1.Event{Kind: &sessionv1.Event_Delivered{Delivered: &sessionv1.Delivered{Receipt: done.GetReceipt()}}}
	}
}

func postponed(reason string) *sessionv1.Event {
	return &sessionv1.Event{Kind: &sessionv1.Event_Postponed{Postponed: &sessionv1.Postponed{Reason: reason}}}
}

func givenUp(isTurn bool, reason string) *sessionv1.Event {
	if isTurn {
		ended := &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_FAILED, Reason: reason}
		return &sessionv1.Event{Kind: &sessionv1.Event_TurnEnded{TurnEnded: ended}}
	}
	return &sessionv1.Event{Kind: &sessionv1.Event_DeadLettered{DeadLettered: &sessionv1.DeadLettered{Reason: reason}}}
}
