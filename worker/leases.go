package worker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

const (
	maxHeartbeat = 1024
	// A lease is renewed this many times within its duration, so that it
	// survives a few failed calls.
	beatsPerLease = 5
)

// leases keeps a worker's leases alive, all in one call.
type leases struct {
	client sessionv1.WorkServiceClient
	// Signals that held is no longer empty, so that an idle worker sets no timer.
	needed chan struct{}

	mu       sync.Mutex
	held     map[*lease]struct{}
	interval time.Duration
}

type lease struct {
	ref       *sessionv1.Lease
	duration  time.Duration
	interrupt context.CancelCauseFunc
	// Interrupts when the lease runs out by our clock, for when session cannot
	// be reached to say so.
	expiry *time.Timer
}

func newLeases(client sessionv1.WorkServiceClient) *leases {
	return &leases{client: client, needed: make(chan struct{}, 1), held: map[*lease]struct{}{}}
}

func (ls *leases) hold(work *sessionv1.Work, interrupt context.CancelCauseFunc) *lease {
	duration := work.GetLeaseDuration().AsDuration()
	l := &lease{ref: work.GetLease(), duration: duration, interrupt: interrupt, expiry: time.AfterFunc(duration, func() { interrupt(ErrLeaseLost) })}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.held[l], ls.interval = struct{}{}, duration/beatsPerLease
	select {
	case ls.needed <- struct{}{}:
	default:
	}
	return l
}

func (ls *leases) drop(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.held, l)
	l.expiry.Stop()
}

// apply acts on what session said of a lease. A renewal counts from when it was
// asked for, which errs on the early side.
func (ls *leases) apply(l *lease, status *sessionv1.LeaseStatus, asked time.Time) {
	if !status.GetHeld() {
		l.interrupt(ErrLeaseLost)
		return
	}
	if reason := status.GetStop(); reason != "" {
		l.interrupt(stopError(reason))
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if _, held := ls.held[l]; held {
		l.expiry.Reset(l.duration - time.Since(asked))
	}
}

func (ls *leases) snapshot() ([]*lease, time.Duration) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Collect(maps.Keys(ls.held)), ls.interval
}

func (ls *leases) keepAlive(ctx context.Context) {
	for {
		select {
		case <-ls.needed:
		case <-ctx.Done():
			return
		}
		for held, interval := ls.snapshot(); len(held) > 0 && ctx.Err() == nil; held, interval = ls.snapshot() {
			pause(ctx, interval)
			ls.renewAll(ctx)
		}
	}
}

// watchStops only saves time: the next heartbeat would tell of a stop too.
func (ls *leases) watchStops(ctx context.Context, agent string) {
	for ctx.Err() == nil {
		stops, err := ls.client.WatchStops(ctx, &sessionv1.WatchStopsRequest{Agent: agent})
		for err == nil {
			if _, err = stops.Recv(); err == nil {
				ls.renewAll(ctx)
			}
		}
		pause(ctx, time.Second)
	}
}

func (ls *leases) renewAll(ctx context.Context) {
	held, interval := ls.snapshot()
	for chunk := range slices.Chunk(held, maxHeartbeat) {
		ls.heartbeat(ctx, chunk, interval)
	}
}

func (ls *leases) heartbeat(ctx context.Context, held []*lease, timeout time.Duration) {
	req := &sessionv1.HeartbeatRequest{}
	for _, l := range held {
		req.Leases = append(req.Leases, l.ref)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	asked := time.Now()
	resp, err := ls.client.Heartbeat(ctx, req)
	if err != nil {
		return // The next beat may get through; if none does, the leases expire.
	}
	for i, status := range resp.GetStatuses() {
		ls.apply(held[i], status, asked)
	}
}
