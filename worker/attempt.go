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
	maxHold        = 24 * time.Hour
	// How long a handler has to end its turn itself once the time is up.
	lastMoment = 5 * time.Second
)

// attempt runs the handler once and reports what came of it.
func (w *worker) attempt(ctx, writing context.Context, claimed *sessionv1.Work) {
	ctx, span := w.startSpan(ctx, claimed)
	defer span.End()
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)

	work := &Work{Work: claimed, worker: w, writing: writing, trace: tracectx.From(ctx)}
	work.lease = w.leases.hold(claimed, func() { interrupt(ErrLeaseLost) })
	defer w.leases.drop(work.lease)

	err := w.handleInTime(ctx, work)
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

// handleInTime ends a turn at its time limit, even if the handler never returns.
func (w *worker) handleInTime(ctx context.Context, work *Work) error {
	if work.GetTimeLimit() == nil {
		return w.handle(ctx, work)
	}
	limit := work.GetTimeLimit().AsDuration()
	// An attempt that comes too late still gets a moment to collect a finished result.
	left := max(limit-work.GetElapsed().AsDuration(), min(limit, lastMoment))
	timeUp := fmt.Errorf("%w after %s", ErrTimeUp, limit)
	end := func() error {
		return work.Finish(&sessionv1.Done{Turn: &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_TIMED_OUT, Reason: timeUp.Error()}})
	}
	ctx, cancel := context.WithTimeoutCause(ctx, left, timeUp)
	defer cancel()
	// If that write fails, so does the one after the handler, which is logged.
	defer time.AfterFunc(left+lastMoment, func() { _ = end() }).Stop()
	err := w.handle(ctx, work)
	if err != nil && errors.Is(context.Cause(ctx), ErrTimeUp) {
		return end()
	}
	return err
}

// handle keeps a panic over one piece of work from taking the others with it.
func (w *worker) handle(ctx context.Context, work *Work) (err error) {
	defer func() {
		if value := recover(); value != nil {
			w.logger.ErrorContext(ctx, "a handler panicked", "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
			err = Permanent(errors.New("the worker crashed on this; its log has the cause"))
		}
	}()
	if work.GetKind() == sessionv1.WorkKind_WORK_KIND_TURN {
		if err := w.addDetails(ctx, work); err != nil {
			return err
		}
	}
	return w.handler(ctx, work)
}

func resultOf(err error, interrupted bool) *sessionv1.Result {
	if err == nil {
		return &sessionv1.Result{Kind: &sessionv1.Result_Done{Done: &sessionv1.Done{}}}
	}
	if interrupted {
		return &sessionv1.Result{Kind: &sessionv1.Result_Release{Release: &sessionv1.Release{}}}
	}
	reason := text.Clip(strings.ToValidUTF8(err.Error(), "\uFFFD"), maxReasonBytes)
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
	return w.tracer.Start(tracectx.Continue(ctx, claimed.GetTrace()), "process "+w.options.Queue,
		trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithLinks(links...),
		trace.WithAttributes(
			attribute.String("incidentmesh.agent", claimed.GetLease().GetAgent()),
			attribute.String("incidentmesh.session", claimed.GetSession().GetKey()),
			attribute.String("incidentmesh.work", claimed.GetLease().GetWorkId()),
			attribute.Int("incidentmesh.attempt", int(claimed.GetAttempt()))))
}
