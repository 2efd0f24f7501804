package worker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
)

// Work is one attempt at a turn, job or delivery. Its writes wait out an outage
// of the mesh, and return [ErrLeaseLost] once the work is no longer theirs. Use
// it only until the handler returns.
type Work struct {
	*sessionv1.Work
	// Missing says which details of a turn's incident could not be fetched, and why.
	Missing string
	// Earlier has the last incidents with the same alert key as a turn's, newest first.
	Earlier []*sessionv1.Occurrence

	worker *worker
	// The first ends with the attempt, and the second a while after a shutdown begins.
	attempting, writing context.Context
	stream              stream
	trace               *sessionv1.TraceContext
	lease               *lease
	approved            atomic.Bool

	// mu keeps writes in the order of their numbers, and guards what follows.
	mu       sync.Mutex
	number   int64
	finished bool
}

// ID is random and the same on every attempt, so it can serve as an idempotency key.
func (w *Work) ID() string { return w.GetLease().GetWorkId() }

// Append adds events, such as tool calls and their results, to the session's log.
func (w *Work) Append(ctx context.Context, events ...*sessionv1.Event) error {
	return w.Report(ctx, &sessionv1.Progress{Events: events})
}

// SaveCheckpoint stores what a later attempt needs to carry on. Nil clears it.
func (w *Work) SaveCheckpoint(ctx context.Context, checkpoint []byte) error {
	return w.Report(ctx, &sessionv1.Progress{Checkpoint: append([]byte{}, checkpoint...)})
}

// Report stores any kind of progress in one write, and renews the lease. It
// fills in the lease and the number.
func (w *Work) Report(ctx context.Context, progress *sessionv1.Progress) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.stream.take
	if slices.ContainsFunc(progress.GetEvents(), func(event *sessionv1.Event) bool { return event.GetToolCall() != nil }) {
		before = w.stream.endMessage
	}
	progress.Events = append(before(), progress.GetEvents()...)
	return w.reportLocked(ctx, progress)
}

// Ask ends a turn with calls that wait for a person. The turn that carries on has
// them in Resumes, and the answer in Decided.
func (w *Work) Ask(markdown string, calls ...*sessionv1.ToolCall) error {
	return w.Finish(&sessionv1.Done{Turn: &sessionv1.TurnEnded{
		Outcome: sessionv1.Outcome_OUTCOME_NEEDS_HUMAN, Reply: markdown, Approval: &sessionv1.ApprovalRequest{Calls: calls},
	}})
}

// Approved returns the calls that may run now, and first records that they are
// starting. After a crash it returns [ErrOutcomeUnknown], so none runs twice.
func (w *Work) Approved(ctx context.Context) ([]*sessionv1.ToolCall, error) {
	if w.GetCallsStarted() {
		return nil, Permanent(ErrOutcomeUnknown)
	}
	if w.GetDecided().GetState() == sessionv1.ApprovalState_APPROVAL_STATE_APPROVED {
		w.approved.Store(true)
		if err := w.Report(ctx, &sessionv1.Progress{CallsStarted: new(true)}); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(w.GetResumes().GetApproval().GetCalls()), func(call *sessionv1.ToolCall) bool {
		return !approval.Allows(w.GetDecided(), call.GetId())
	}), nil
}

func (w *Work) reportLocked(ctx context.Context, progress *sessionv1.Progress) error {
	w.number++
	progress.Lease, progress.Number = w.GetLease(), w.number
	asked := time.Now()
	status, err := write(ctx, w.worker.appends, progress)
	if status != nil {
		w.worker.leases.apply(w.lease, status, asked)
	}
	if len(progress.GetUpdate().GetAlerts()) > 0 {
		w.Session.EarlierOccurrences = status.GetEarlierOccurrences()
	}
	if status.GetVoid() {
		w.Decided = &sessionv1.ApprovalDecided{Code: w.GetDecided().GetCode(), State: sessionv1.ApprovalState_APPROVAL_STATE_VOID}
	}
	return err
}

// Reply ends a turn as completed, with Markdown for the person on call.
func (w *Work) Reply(markdown string) error {
	return w.Finish(&sessionv1.Done{Turn: &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_COMPLETED, Reply: markdown}})
}

// Finish ends the work with a result. It takes no context, because a result is
// worth storing even while the worker shuts down. The first result counts.
func (w *Work) Finish(done *sessionv1.Done) error {
	return w.finish(&sessionv1.Result{Kind: &sessionv1.Result_Done{Done: done}})
}

func (w *Work) finish(result *sessionv1.Result) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finished {
		return nil
	}
	ended := result.GetDone().GetTurn()
	cutShort := ended.GetOutcome() == sessionv1.Outcome_OUTCOME_CANCELED || ended.GetOutcome() == sessionv1.Outcome_OUTCOME_TIMED_OUT
	if cutShort && (w.GetCallsStarted() || w.approved.Load() && w.GetDecided().GetState() == sessionv1.ApprovalState_APPROVAL_STATE_APPROVED) {
		ended.Reason = strings.TrimPrefix(ended.GetReason()+"; the approved action had been started, so check what came of it", "; ")
	}
	result.Lease, result.Trace = w.GetLease(), w.trace
	_, err := write(w.writing, w.worker.finishes, result)
	w.finished = err == nil || errors.Is(err, ErrLeaseLost)
	return err
}
