// Package store keeps sessions and their work in Redis. Each change is one Lua
// script over one agent's keys: atomic, safe to repeat, and on Redis's clock.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// callTimeout leaves ingress time to answer 503 within three seconds.
const callTimeout = 2 * time.Second

// Options tune a Store. The zero value is right for production.
type Options struct {
	// Lease is how long work is held without a heartbeat. Zero means ten seconds.
	Lease time.Duration
	// Backoff is the wait after a first failure. Zero means a second.
	Backoff time.Duration
	// Patience is how long work waits before it gets a share of the slots, however
	// urgent the rest is. Zero means five minutes.
	Patience time.Duration
	// MinReplicas must have a write before anything outside depends on it.
	MinReplicas int
	// Dev refuses a Redis that production has used.
	Dev bool
	// OnEnding is told of each attempt that ends. Took is negative unless its work is over.
	OnEnding func(agent, queue, outcome string, took time.Duration)
	// Logger gets the Redis errors that callers are not shown.
	Logger *slog.Logger
}

// Store is safe for concurrent use. Its calls wait for [Store.Open].
type Store struct {
	client  redis.UniversalClient
	options Options
	scripts scripts
	waiters *waiters
	opened  chan struct{}
	// Keeps an outage to one line in the log.
	failing atomic.Bool
}

// New returns a Store on the client, which stays the caller's to close.
func New(client redis.UniversalClient, options Options) *Store {
	options.Lease = cmp.Or(options.Lease, 10*time.Second)
	options.Backoff = cmp.Or(options.Backoff, time.Second)
	options.Patience = cmp.Or(options.Patience, 5*time.Minute)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Store{
		client:  client,
		options: options,
		waiters: newWaiters(),
		opened:  make(chan struct{}),
		scripts: loadScripts(),
	}
}

// run calls a script on an agent's keys.
func (s *Store) run(ctx context.Context, script *redis.Script, agent string, args *arguments) (*reader, error) {
	return s.runWith(ctx, agent, args, func(ctx context.Context) ([]any, error) {
		return script.Run(ctx, s.client, scriptKeys(agent), args.values...).Slice()
	})
}

func (s *Store) runWith(ctx context.Context, agent string, args *arguments, call func(context.Context) ([]any, error)) (*reader, error) {
	if args.err != nil {
		return nil, fault.New(fault.Invalid, "cannot encode the request: %w", args.err)
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	select {
	case <-s.opened:
	case <-limited.Done():
		return nil, fault.New(fault.Unavailable, "Redis has not been reached yet")
	}
	values, err := call(limited)
	switch {
	case err == nil:
		if s.failing.Swap(false) {
			s.options.Logger.InfoContext(ctx, "Redis answers again")
		}
		return s.unwrap(agent, newReader(values)), nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	default:
		if !s.failing.Swap(true) {
			s.options.Logger.ErrorContext(ctx, "a call to Redis failed", "error", err)
		}
		return nil, fault.New(fault.Unavailable, "Redis cannot take the call now")
	}
}

// unwrap reads what reply returned.
func (s *Store) unwrap(agent string, reply *reader) *reader {
	result := reply.list()
	for tally := reply.list(); tally.more() && s.options.OnEnding != nil; {
		ending := tally.list()
		s.options.OnEnding(agent, ending.string(), ending.string(), ending.milliseconds())
	}
	return result
}

func randomID() string {
	var id [12]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}
