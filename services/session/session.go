// Package session is the service that owns the state: each session's log, the
// order of its work, the queues and the leases. It knows no outside system.
package session

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"

	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/redisconn"
	"github.com/incidentmesh/incidentmesh/services/session/internal/api"
	"github.com/incidentmesh/incidentmesh/services/session/internal/metrics"
	"github.com/incidentmesh/incidentmesh/services/session/internal/store"
)

// Run runs the service on its own until ctx ends.
func Run(ctx context.Context, options host.Options) error { return host.Run(ctx, options, Spec()) }

// Spec lets the service share a process with others.
func Spec() host.Spec { return host.Spec{Name: host.Session, New: newService} }

type service struct {
	env     *host.Env
	client  redis.UniversalClient
	store   *store.Store
	api     *api.Server
	drainer *host.Drainer
}

func newService(env *host.Env) (host.Service, error) {
	work, err := metrics.New(env.Metering)
	if err != nil {
		return nil, err
	}
	client, err := redisconn.Open(env.RedisMode, env.RedisURL)
	if err != nil {
		return nil, err
	}
	state := store.New(client, store.Options{Lease: env.Lease, MinReplicas: int(env.Config.GetMinReplicas()), Dev: env.Dev, OnEnding: work.OnEnding, Logger: env.Logger})
	drainer := host.NewDrainer()
	s := &service{env: env, client: client, store: state, api: api.New(env, state, drainer), drainer: drainer}
	return s, work.Observe(s.api)
}

func (s *service) Register(registrar grpc.ServiceRegistrar) { s.api.Register(registrar) }
func (s *service) Ready(ctx context.Context) error          { return s.store.Ping(ctx) }
func (s *service) Close() error                             { return s.client.Close() }

func (s *service) Run(ctx context.Context) error {
	defer s.drainer.Drain()
	if err := s.open(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	var listening sync.WaitGroup
	defer listening.Wait()
	listening.Go(func() { s.store.Listen(ctx) })

	retention := s.env.Config.GetRetention().AsDuration()
	for {
		for _, agent := range s.env.Config.AgentNames() {
			_ = s.store.Backfill(ctx, agent) // As below.
		}
		select {
		case <-time.After(min(retention/2, time.Minute)):
		case <-ctx.Done():
			return nil
		}
		// The store logs a failure, and the next round makes up for it.
		if unfinished, _ := s.store.Expire(ctx, s.env.Config.AgentNames(), retention); unfinished > 0 {
			s.env.Logger.WarnContext(ctx, "expired sessions still had unclaimed work or dead letters", "count", unfinished)
		}
	}
}

// open waits for Redis, so that the two can start in any order.
func (s *service) open(ctx context.Context) error {
	for warned := false; ; warned = true {
		err := s.checkDurable(ctx)
		if err == nil {
			err = s.store.Open(ctx, s.env.Config.AgentNames())
		}
		if err == nil || fault.Final(err) {
			return err
		}
		if !warned && ctx.Err() == nil {
			s.env.Logger.WarnContext(ctx, "waiting for Redis; webhooks get 503 until it answers", "error", err)
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *service) checkDurable(ctx context.Context) error {
	if s.env.Dev || s.env.AllowVolatileRedis {
		return nil
	}
	return s.store.CheckDurable(ctx)
}

func (s *service) Check(ctx context.Context, live bool) []host.Finding {
	if !live {
		return nil
	}
	err := s.store.CheckFormat(ctx)
	if err == nil {
		err = s.checkDurable(ctx)
	}
	if err != nil {
		return []host.Finding{host.Failure.Findingf("redis", "%v", err)}
	}
	return []host.Finding{host.OK.Findingf("redis", "it answers, and session would accept it")}
}
