package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// Status returns how an agent's queues stand.
func (s *Store) Status(ctx context.Context, agent string) (*sessionv1.AgentStatus, error) {
	reply, err := s.run(ctx, s.scripts.status, agent, with())
	if err != nil {
		return nil, err
	}
	status := &sessionv1.AgentStatus{
		Agent: agent, Paused: reply.flag(), DeadLetters: int32(reply.int()), OpenApprovals: int32(reply.int()), TurnsLastHour: int32(reply.int()),
	}
	for recent := reply.list(); recent.more(); {
		words := strings.SplitN(recent.string(), " ", 4)
		status.RecentTurns = append(status.RecentTurns, &sessionv1.RecentTurn{
			EndedAt: timestamppb.New(time.UnixMilli(reply.parse(words[0]))), Duration: durationpb.New(time.Duration(reply.parse(words[1])) * time.Millisecond),
			Outcome: words[2], Key: words[3],
		})
	}
	for queues := reply.list(); queues.more(); {
		q := queues.list()
		status.Queues = append(status.Queues, &sessionv1.QueueStatus{
			Name: q.string(), Ready: int32(q.int()), Delayed: int32(q.int()), Running: int32(q.int()), Age: durationpb.New(q.milliseconds()),
		})
	}
	slices.SortFunc(status.GetQueues(), func(a, b *sessionv1.QueueStatus) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return status, reply.err()
}

// SetPaused pauses or resumes an agent.
func (s *Store) SetPaused(ctx context.Context, agent string, paused bool) error {
	_, err := s.runDurably(ctx, s.scripts.setPaused, agent, with(paused))
	return err
}
