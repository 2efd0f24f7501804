package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const replicaWait = 1500 * time.Millisecond

// runDurably is run for a write that is about to be acknowledged.
func (s *Store) runDurably(ctx context.Context, script *redis.Script, agent string, args *arguments) (*reader, error) {
	if s.options.MinReplicas == 0 {
		return s.run(ctx, script, agent, args)
	}
	return s.runWith(ctx, agent, args, func(ctx context.Context) ([]any, error) { return s.runReplicated(ctx, script, scriptKeys(agent), args) })
}

// runReplicated runs a script and waits for replicas on the same connection,
// since WAIT covers only that connection's writes.
func (s *Store) runReplicated(ctx context.Context, script *redis.Script, keys []string, args *arguments) (values []any, err error) {
	master, _ := s.client.(*redis.Client)
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		if master, err = cluster.MasterForKey(ctx, keys[0]); err != nil {
			return nil, err
		}
		// A connection of its own follows no redirect.
		defer func() {
			if err != nil {
				cluster.ReloadState(ctx)
			}
		}()
	}
	conn := master.Conn()
	defer func() { err = errors.Join(err, conn.Close()) }()
	if values, err = script.Run(ctx, conn, keys, args.values...).Slice(); err != nil {
		return nil, err
	}
	replicas, err := conn.Wait(ctx, s.options.MinReplicas, replicaWait).Result()
	if err == nil && int(replicas) < s.options.MinReplicas {
		err = fmt.Errorf("%d replicas took the write, and min_replicas is %d", replicas, s.options.MinReplicas)
	}
	return values, err
}
