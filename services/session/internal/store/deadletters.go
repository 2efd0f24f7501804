package store

import (
	"context"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// DeadLetters lists the jobs and deliveries that were given up, oldest first.
func (s *Store) DeadLetters(ctx context.Context, agent string) ([]*sessionv1.DeadLetter, error) {
	reply, err := s.run(ctx, s.scripts.listDead, agent, with())
	if err != nil {
		return nil, err
	}
	var letters []*sessionv1.DeadLetter
	for reply.more() {
		item := reply.list()
		key, event := item.string(), item.event()
		letters = append(letters, &sessionv1.DeadLetter{
			Agent: agent, WorkId: event.GetWorkId(), Key: key, Queue: event.GetQueue(),
			Reason: event.GetDeadLettered().GetReason(), Time: event.GetTime(),
		})
	}
	return letters, reply.err()
}

// Redrive queues a dead letter again.
func (s *Store) Redrive(ctx context.Context, agent, workID string) error {
	event := &sessionv1.Event{Kind: &sessionv1.Event_Redriven{Redriven: &sessionv1.Redriven{}}}
	reply, err := s.run(ctx, s.scripts.redrive, agent, with(workID, event))
	if err != nil {
		return err
	}
	if !reply.flag() {
		return fault.New(fault.NotFound, "there is no dead letter %q", workID)
	}
	return nil
}
