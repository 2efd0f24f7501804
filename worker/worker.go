// Package worker runs turns, jobs or deliveries from an incidentmesh queue. The
// mesh's own services use it, and so can yours.
//
// Work runs at least once. Within a session it comes one piece at a time and in
// order; different sessions run side by side. The package renews each lease,
// ends the handler's context when one is lost, and hands leases back on shutdown.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/batch"
)

// Turns is the queue of an agent's turns.
const Turns = "turns"

const (
	claimWait = 20 * time.Second
	maxClaim  = 64
	// The pause before a call to session is tried again.
	retryPause = 250 * time.Millisecond
	// How long after shutdown begins results are still sent. It covers a write
	// to an outside system that was already under way.
	shutdownGrace = 10 * time.Second
)

// Handler does one attempt at a piece of work. Returning nil finishes the work.
// An error has it tried again with backoff, unless it is [Permanent] or a [Hold].
// Its text is stored in the session, and may be shown to the person on call.
type Handler func(ctx context.Context, work *Work) error

// Options choose the work. Only Queue is required.
type Options struct {
	// Queue is [Turns], or a queue that a rule or a worker sink names.
	Queue string
	// Agent is whose work to take. Empty means every agent's; turns need a name.
	Agent string
	// Concurrency is how many handlers run at once. Zero means 8.
	Concurrency int
	// Writeback is asked for the incident's alerts before a turn. Nil means the
	// connection to session, which is right only where the two share a process.
	Writeback grpc.ClientConnInterface
	// Stopped gets a turn that was stopped while no worker had it, in place of the
	// handler, to cancel what an earlier attempt or turn left under way. It may be nil.
	Stopped func(ctx context.Context, turn *Work)
	// Secrets returns the values to mask in streamed text, longest first. With nil,
	// text is streamed in whole words, and the mesh masks the secrets that it holds.
	Secrets func() []string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// TracerProvider defaults to OpenTelemetry's global one.
	TracerProvider trace.TracerProvider
}

type worker struct {
	options   Options
	handler   Handler
	client    sessionv1.WorkServiceClient
	sessions  sessionv1.SessionServiceClient
	incidents writebackv1.IncidentServiceClient
	logger    *slog.Logger
	tracer    trace.Tracer
	leases    *leases
	appends   *batch.Batcher[*sessionv1.Progress, *sessionv1.LeaseStatus]
	finishes  *batch.Batcher[*sessionv1.Result, *sessionv1.LeaseStatus]
}

// Run handles work until ctx ends, then waits for the handlers and returns nil.
// It outlasts an outage of the mesh. It returns an error only if session refuses
// the options or the token before any claim has succeeded.
func Run(ctx context.Context, session grpc.ClientConnInterface, options Options, handler Handler) error {
	client := sessionv1.NewWorkServiceClient(session)
	w := &worker{
		options:   options,
		handler:   handler,
		client:    client,
		sessions:  sessionv1.NewSessionServiceClient(session),
		incidents: writebackv1.NewIncidentServiceClient(cmp.Or(options.Writeback, session)),
		logger:    cmp.Or(options.Logger, slog.Default()).With("queue", options.Queue),
		tracer:    cmp.Or(options.TracerProvider, otel.GetTracerProvider()).Tracer("incidentmesh/worker"),
		leases:    newLeases(client),
		appends: batch.New(func(ctx context.Context, progress []*sessionv1.Progress) ([]*sessionv1.LeaseStatus, error) {
			resp, err := client.Append(ctx, &sessionv1.AppendRequest{Progress: progress})
			return resp.GetStatuses(), err
		}),
		finishes: batch.New(func(ctx context.Context, results []*sessionv1.Result) ([]*sessionv1.LeaseStatus, error) {
			resp, err := client.Finish(ctx, &sessionv1.FinishRequest{Results: results})
			return resp.GetStatuses(), err
		}),
	}

	// Writes outlive ctx, so that handlers can still report and hand back.
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	var support, handlers sync.WaitGroup
	support.Go(func() { w.appends.Run(writing) })
	support.Go(func() { w.finishes.Run(writing) })
	support.Go(func() { w.leases.keepAlive(writing) })
	if options.Queue == Turns {
		support.Go(func() { w.leases.watchStops(writing, options.Agent) })
	}

	// A goroutine stays for more work, since growing a new one's stack costs more than most attempts.
	idle := make(chan func())
	err := w.claimUntilDone(ctx, func(claimed *sessionv1.Work, done func()) {
		next := func() {
			defer done()
			w.attempt(ctx, writing, claimed)
		}
		select {
		case idle <- next:
		default:
			handlers.Go(func() {
				for open := true; open; next, open = <-idle {
					next()
				}
			})
		}
	})
	close(idle)
	defer time.AfterFunc(shutdownGrace, stopWriting).Stop()
	handlers.Wait()
	stopWriting()
	support.Wait()
	return err
}

// claimUntilDone claims as much work as there are free slots, and starts it.
func (w *worker) claimUntilDone(ctx context.Context, start func(claimed *sessionv1.Work, done func())) error {
	busy := make(chan struct{}, cmp.Or(w.options.Concurrency, 8))
	var accepted, failing bool
	for {
		// Only this loop fills slots, so one that it finds free stays free.
		select {
		case busy <- struct{}{}:
			<-busy
		case <-ctx.Done():
			return nil
		}
		claimed, err := w.claim(ctx, min(cap(busy)-len(busy), maxClaim), accepted)
		for _, work := range claimed {
			busy <- struct{}{}
			start(work, func() { <-busy })
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			accepted, failing = true, false
		case !accepted && refused(err):
			return err
		default:
			if !failing {
				w.logger.WarnContext(ctx, "cannot claim work; trying again until it works", "error", err)
			}
			failing = true
			pause(ctx, retryPause)
		}
	}
}

// claim waits for work only once the options are known to be accepted.
func (w *worker) claim(ctx context.Context, count int, accepted bool) ([]*sessionv1.Work, error) {
	ctx, cancel := context.WithTimeout(ctx, claimWait+5*time.Second)
	defer cancel()
	req := &sessionv1.ClaimRequest{Agent: w.options.Agent, Queue: w.options.Queue, Max: int32(count)}
	if accepted {
		req.Wait = durationpb.New(claimWait)
	}
	resp, err := w.client.Claim(ctx, req)
	return resp.GetWork(), err
}

func refused(err error) bool {
	code := status.Code(err)
	return code == codes.InvalidArgument || code == codes.NotFound || code == codes.Unauthenticated || code == codes.Unimplemented
}

// write sends one item until session has answered it.
func write[Item any](ctx context.Context, via *batch.Batcher[Item, *sessionv1.LeaseStatus], item Item) (*sessionv1.LeaseStatus, error) {
	for {
		lease, err := via.Do(ctx, item)
		switch {
		case err == nil && lease.GetHeld():
			return lease, nil
		case err == nil:
			return lease, ErrLeaseLost
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !batch.Transient(err) && status.Code(err) != codes.Unauthenticated: // The token may be in rotation.
			return nil, Permanent(errors.New("session refused it: " + status.Convert(err).Message()))
		}
		pause(ctx, retryPause)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
