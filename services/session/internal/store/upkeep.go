package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// format is the version of the keys and their contents. A change after which
// stored data would not read as it is needs a new number and a migration.
const format = "1"

// Open lets calls in, if Redis holds this version's format or nothing. Call it
// until it succeeds, and then no more.
func (s *Store) Open(ctx context.Context, agents []string) error {
	if err := s.CheckFormat(ctx); err != nil {
		return err
	}
	if err := s.register(ctx, agents); err != nil {
		return err
	}
	// Dev would claim real work, and deliver it to its sandbox.
	if used, err := s.client.Exists(ctx, productionKey).Result(); err != nil {
		return err
	} else if s.options.Dev && used > 0 {
		return fault.New(fault.Refused, "this Redis holds the state of `serve`, whose work dev would take; unset REDIS_URL, or name another database")
	}
	close(s.opened)
	return nil
}

// Backfill indexes the sessions that the first release stored. Once it has, it does nothing.
func (s *Store) Backfill(ctx context.Context, agent string) error {
	page := &sessionv1.ListSessionsResponse{}
	for last := false; ; last = page.GetNextPageToken() == "" {
		args := with(last)
		for _, session := range page.GetSessions() {
			incident := session.GetIncident()
			args.add(session.GetKey(), incident != nil && !incident.GetPartial() && !isClosed(incident))
		}
		reply, err := s.run(ctx, s.scripts.backfill, agent, args)
		if err != nil || reply.flag() {
			return err
		}
		if page, err = s.Sessions(ctx, []string{agent}, &sessionv1.ListSessionsRequest{PageSize: 500, PageToken: page.GetNextPageToken()}); err != nil {
			return err
		}
	}
}

// CheckFormat refuses data that another version wrote. It changes nothing.
func (s *Store) CheckFormat(ctx context.Context) error {
	found, err := s.client.Get(ctx, formatKey).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return nil
	case err == nil && found != format:
		return fault.New(fault.Refused, "Redis holds data in format %s, and this version reads format %s; run the version that wrote it", found, format)
	default:
		return sortRedisError(err)
	}
}

func (s *Store) register(ctx context.Context, agents []string) error {
	_, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.SetNX(ctx, formatKey, format, 0)
		pipe.SAdd(ctx, agentsKey, agents)
		if !s.options.Dev {
			pipe.SetNX(ctx, productionKey, 1, 0)
		}
		return nil
	})
	return err
}

// Ping reports why a call would fail now.
func (s *Store) Ping(ctx context.Context) error {
	select {
	case <-s.opened:
		return s.client.Ping(ctx).Err()
	default:
		return errors.New("session has not reached Redis yet")
	}
}

// Expire deletes the sessions that have been idle for the retention, and returns
// how many unfinished turns, jobs and deliveries went with them.
func (s *Store) Expire(ctx context.Context, agents []string, retention time.Duration) (unfinished int64, err error) {
	// Again, in case Redis was emptied since the start.
	if err := s.register(ctx, agents); err != nil {
		return 0, err
	}
	known, err := s.client.SMembers(ctx, agentsKey).Result()
	if err != nil {
		return 0, err
	}
	for _, agent := range known {
		for more := true; more; {
			reply, err := s.run(ctx, s.scripts.expire, agent, with(retention))
			if err != nil {
				return unfinished, err
			}
			more = reply.flag()
			unfinished += reply.int()
		}
	}
	return unfinished, nil
}

// CheckDurable refuses a Redis that could lose what it has acknowledged. It
// reads INFO, because hosted Redis often blocks CONFIG.
func (s *Store) CheckDurable(ctx context.Context) error {
	check := func(ctx context.Context, node redis.Cmdable) error {
		info, err := node.Info(ctx).Result()
		if err != nil {
			return sortRedisError(err)
		}
		return durable(info)
	}
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return check(ctx, master) })
	}
	return check(ctx, s.client)
}

func durable(info string) error {
	const override = ", or accept the risk with --allow-volatile-redis"
	values := map[string]string{}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		values[name] = value
	}
	if policy := values["maxmemory_policy"]; policy != "" && policy != "noeviction" {
		return fault.New(fault.Refused, "Redis may evict keys (its policy is %s): set `maxmemory-policy noeviction`"+override, policy)
	}
	if replicas := values["connected_slaves"]; values["aof_enabled"] != "1" && (replicas == "" || replicas == "0") {
		return fault.New(fault.Refused, "Redis has neither an append-only file nor a replica, so a restart would lose incidents: set `appendonly yes`"+override)
	}
	return nil
}

// sortRedisError makes a refused login final, since waiting will not mend it.
func sortRedisError(err error) error {
	if redis.IsAuthError(err) || redis.IsPermissionError(err) {
		return fault.New(fault.Refused, "Redis refused the credentials in REDIS_URL: %w", err)
	}
	return err
}
