package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/tracectx"
)

const (
	maxReasonBytes = 2000
	maxReplyBytes  = 1 << 20
	maxHold        = 24 * time.Hour
	// How long a handler has to end its turn itself once that is over.
	lastMoment = 5 * time.Second
)

// attempt runs the handler once and reports what came of it.
func (w *worker) attempt(ctx, writing context.Context, claimed *sessionv1.Work) {
	ctx, span := w.startSpan(ctx, claimed)
	defer span.End()
	serving := ctx
	ctx, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))

	work := &Work{Work: claimed, worker: w, attempting: ctx, writing: writing, trace: tracectx.From(ctx)}
	defer context.AfterFunc(serving, func() {
		// No other worker may run approved calls again, so they get a while to finish here.
		if work.approved.Load() {
			pause(ctx, shutdownGrace-2*time.Second)
		}
		interrupt(nil)
	})()
	work.stream.masker.Secrets = w.options.Secrets
	work.lease = w.leases.hold(claimed, interrupt)
	defer func() {
		w.leases.drop(work.lease)
		interrupt(nil)
		work.stream.writer.Wait()
	}()

	var err error
	if claimed.GetKind() == sessionv1.WorkKind_WORK_KIND_TURN {
		err = w.handleTurn(ctx, work)
	} else {
		err = w.handle(ctx, work, w.handler)
	}
	if err != nil {
		// The error's text stays out of the span, as it may hold a secret.
		span.SetStatus(codes.Error, "the attempt failed")
		if ctx.Err() == nil {
			w.logger.WarnContext(ctx, "an attempt failed", "session", claimed.GetSession().GetKey(), "work", work.ID(), "error", err)
		}
	}
	if err := work.finish(resultOf(err, ctx.Err() != nil)); err != nil && ctx.Err() == nil {
		w.logger.WarnContext(ctx, "an attempt's result was not stored", "work", work.ID(), "error", err)
	}
}

// handleTurn ends a turn that is stopped or out of time, even if the handler never returns.
func (w *worker) handleTurn(ctx context.Context, turn *Work) error {
	if reason := turn.GetStop(); reason != "" {
		if w.options.Stopped != nil {
			ctx, cancel := context.WithTimeout(ctx, lastMoment)
			defer cancel()
			_ = w.handle(ctx, turn, func(ctx context.Context, turn *Work) error { w.options.Stopped(ctx, turn); return nil })
		}
		return turn.Finish(&sessionv1.Done{Turn: CutShort(stopError(reason), "")})
	}
	limit := turn.GetTimeLimit().AsDuration()
	// An attempt that comes too late still gets a moment to collect a finished result.
	left := max(limit-turn.GetElapsed().AsDuration(), min(limit, lastMoment))
	timeUp := fmt.Errorf("%w after %s", ErrTimeUp, limit)
	ctx, cancel := context.WithTimeoutCause(ctx, left, timeUp)
	defer cancel()
	end := func(otherwise error) error {
		if ended := CutShort(context.Cause(ctx), turn.Streamed()); ended != nil {
			return turn.Finish(&sessionv1.Done{Turn: ended})
		}
		return otherwise
	}
	returned := make(chan struct{})
	defer close(returned)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(lastMoment):
			_ = end(nil) // If this write fails, so does the one after the handler, which is logged.
		case <-returned:
		}
	})()
	err := end(w.handle(ctx, turn, func(ctx context.Context, turn *Work) error {
		if err := w.addDetails(ctx, turn); err != nil {
			return err
		}
		w.addEarlier(ctx, turn)
		return w.handler(ctx, turn)
	}))
	_, final := errors.AsType[permanentError](err)
	switch {
	case err == nil:
		return turn.Reply(text.Clip(turn.Streamed(), maxReplyBytes))
	case turn.GetElapsed().AsDuration() >= limit && !final && ctx.Err() == nil:
		return turn.Finish(&sessionv1.Done{Turn: CutShort(fmt.Errorf("%w; the last try failed: %s", timeUp, reasonOf(err)), "")})
	default:
		return err
	}
}

// CutShort returns the end of a turn whose context ended with [ErrStopped] or
// [ErrTimeUp] as its cause, and nil for any other cause.
func CutShort(cause error, replySoFar string) *sessionv1.TurnEnded {
	var outcome sessionv1.Outcome
	switch {
	case errors.Is(cause, ErrStopped):
		outcome = sessionv1.Outcome_OUTCOME_CANCELED
	case errors.Is(cause, ErrTimeUp):
		outcome = sessionv1.Outcome_OUTCOME_TIMED_OUT
	default:
		return nil
	}
	return &sessionv1.TurnEnded{Outcome: outcome, Reason: cause.Error(), Reply: text.Clip(replySoFar, maxReplyBytes)}
}

// handle keeps a panic over one piece of work from taking the others with it.
func (w *worker) handle(ctx context.Context, work *Work, handler Handler) (err error) {
	defer func() {
		if value := recover(); value != nil {
			w.logger.ErrorContext(ctx, "a handler panicked", "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
			err = Permanent(errors.New("the worker crashed on this; its log has the cause"))
		}
	}()
	return handler(ctx, work)
}

func reasonOf(err error) string {
	return text.Clip(strings.ToValidUTF8(err.Error(), "\uFFFD"), maxReasonBytes)
}

func resultOf(err error, interrupted bool) *sessionv1.Result {
	if err == nil {
		return &sessionv1.Result{Kind: &sessionv1.Result_Done{Done: &sessionv1.Done{}}}
	}
	if interrupted {
		return &sessionv1.Result{Kind: &sessionv1.Result_Release{Release: &sessionv1.Release{}}}
	}
	reason := reasonOf(err)
	if _, ok := errors.AsType[permanentError](err); ok {
		return &sessionv1.Result{Kind: &sessionv1.Result_Fail{Fail: &sessionv1.Fail{Reason: reason}}}
	}
	retry := &sessionv1.Retry{Reason: reason}
	if hold, ok := errors.AsType[holdError](err); ok {
		retry.Hold = durationpb.New(min(max(hold.wait, 0), maxHold))
	}
	return &sessionv1.Result{Kind: &sessionv1.Result_Retry{Retry: retry}}
}

// startSpan continues the trace that opened the work, and links to the traces
// of the other messages in it.
func (w *worker) startSpan(ctx context.Context, claimed *sessionv1.Work) (context.Context, trace.Span) {
	var links []trace.Link
	for _, event := range claimed.GetEvents() {
		if other := event.GetTrace(); other != nil && other.GetTraceparent() != claimed.GetTrace().GetTraceparent() {
			links = append(links, trace.LinkFromContext(tracectx.Continue(ctx, other)))
		}
	}
	if decided := claimed.GetDecided(); decided != nil && claimed.GetAttempt() == 1 {
		_, waited := w.tracer.Start(tracectx.Continue(ctx, claimed.GetTrace()), "approval",
			trace.WithTimestamp(time.Now().Add(-claimed.GetApprovalAge().AsDuration())),
			trace.WithLinks(trace.LinkFromContext(tracectx.Continue(ctx, decided.GetDecision().GetTrace()))),
			trace.WithAttributes(attribute.String("incidentmesh.approval", decided.GetCode()), attribute.Stringer("incidentmesh.approval.state", decided.GetState())))
		waited.End()
	}
	return w.tracer.Start(tracectx.Continue(ctx, claimed.GetTrace()), "process "+w.options.Queue,
		trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithLinks(links...),
		trace.WithAttributes(
			attribute.String("incidentmesh.agent", claimed.GetLease().GetAgent()),
			attribute.String("incidentmesh.session", claimed.GetSession().GetKey()),
			attribute.String("incidentmesh.work", claimed.GetLease().GetWorkId()),
			attribute.Int("incidentmesh.attempt", int(claimed.GetAttempt()))))
}
