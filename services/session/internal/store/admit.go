package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

const (
	// PagerDuty retries for 48 hours.
	rememberFor = 72 * time.Hour
	// How much longer work waits for each step down in priority.
	priorityStep    = 5 * time.Minute
	defaultPriority = 3
	replicaWait     = 1500 * time.Millisecond

	turnQueue = "turns"
	// A work id tells its kind, so that a result can be encoded without a read.
	turnPrefix = "turn_"
	jobPrefix  = "job_"
)

// Admit stores messages and queues the work that they start, in one write.
func (s *Store) Admit(ctx context.Context, agent string, admissions []*sessionv1.Admission) ([]*sessionv1.Admitted, error) {
	args := with(rememberFor)
	for _, admission := range admissions {
		args.addAdmission(admission)
	}
	reply, err := s.runWith(ctx, args, func(ctx context.Context) ([]any, error) {
		if s.options.MinReplicas > 0 {
			return s.runReplicated(ctx, s.scripts.admit, root(agent), args)
		}
		return s.scripts.admit.Run(ctx, s.client, []string{root(agent)}, args.values...).Slice()
	})
	if err != nil {
		return nil, err
	}
	var results []*sessionv1.Admitted
	for reply.more() {
		item := reply.list()
		result := &sessionv1.Admitted{Duplicate: item.flag()}
		sequence, rest, _ := strings.Cut(item.string(), " ")
		result.Sequence = item.parse(sequence)
		result.WorkId, result.Key, _ = strings.Cut(rest, " ")
		results = append(results, result)
	}
	return results, reply.err()
}

// addAdmission appends what take_admission reads.
func (a *arguments) addAdmission(admission *sessionv1.Admission) {
	message := admission.GetMessage()
	digest := sha256.Sum256([]byte(message.GetSource() + "\x00" + message.GetId()))
	event := &sessionv1.Event{Trace: admission.GetTrace(), Kind: &sessionv1.Event_Message{Message: message}}
	started := &sessionv1.Event{Kind: &sessionv1.Event_TurnStarted{TurnStarted: &sessionv1.TurnStarted{Actor: message.GetActor()}}}
	action := strings.ToLower(strings.TrimPrefix(message.GetAction().String(), "ACTION_"))
	workID, queue := turnPrefix+randomID(), turnQueue
	if message.GetAction() == sessionv1.Action_ACTION_JOB {
		workID, queue = jobPrefix+randomID(), admission.GetQueue()
	}
	handicap := time.Duration(cmp.Or(admission.GetPriority(), defaultPriority)) * priorityStep

	a.add(base64.RawURLEncoding.EncodeToString(digest[:18]), admission.GetKey(), event, action,
		workID, queue, handicap,
		!admission.GetOwnTurn(), started, admission.GetTrace(),
		admission.GetRoute() != nil, strings.Join(admission.GetRoute().GetQueues(), " "))
	a.addUpdate(admission.GetUpdate())
}

// runReplicated runs a script and waits for replicas on the same connection,
// since WAIT covers only that connection's writes.
func (s *Store) runReplicated(ctx context.Context, script *redis.Script, key string, args *arguments) (values []any, err error) {
	master, _ := s.client.(*redis.Client)
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		if master, err = cluster.MasterForKey(ctx, key); err != nil {
			return nil, err
		}
	}
	conn := master.Conn()
	defer func() { err = errors.Join(err, conn.Close()) }()
	if values, err = script.Run(ctx, conn, []string{key}, args.values...).Slice(); err != nil {
		return nil, err
	}
	replicas, err := conn.Wait(ctx, s.options.MinReplicas, replicaWait).Result()
	if err == nil && int(replicas) < s.options.MinReplicas {
		err = fmt.Errorf("%d replicas took the write, and min_replicas is %d", replicas, s.options.MinReplicas)
	}
	return values, err
}
