package store

import (
	"cmp"
	"context"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// Stop ends the chosen turns or has their workers end them, and returns their ids.
func (s *Store) Stop(ctx context.Context, agent string, req *sessionv1.StopRequest) ([]string, error) {
	args := with(req.GetKey(), req.GetId())
	args.addStop("stopped", req.GetActor())
	reply, err := s.run(ctx, s.scripts.stop, agent, args)
	if err != nil {
		return nil, err
	}
	if !reply.flag() {
		return nil, noSession(agent, req.GetKey())
	}
	var ids []string
	for list := reply.list(); list.more(); {
		ids = append(ids, list.string())
	}
	return ids, reply.err()
}

// addStop appends what take_stop reads.
func (a *arguments) addStop(verb string, actor *sessionv1.Actor) {
	reason := verb + " by " + cmp.Or(actor.GetName(), actor.GetId(), "request")
	a.add(reason,
		&sessionv1.Event{Kind: &sessionv1.Event_StopRequested{StopRequested: &sessionv1.StopRequested{Actor: actor}}},
		started(actor),
		&sessionv1.Event{Kind: &sessionv1.Event_TurnEnded{TurnEnded: &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_CANCELED, Reason: reason}}},
		turnPrefix+randomID(), randomID())
}

// WatchStops calls notify whenever one of the agent's running turns may have been
// told to stop, until ctx ends or notify fails.
func (s *Store) WatchStops(ctx context.Context, agent string, notify func() error) error {
	waiter := s.waiters.add(stopsTopic(agent))
	defer s.waiters.remove(waiter)
	for {
		select {
		case <-waiter.woken:
			if err := notify(); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
