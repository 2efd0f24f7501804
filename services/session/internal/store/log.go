package store

import (
	"context"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// A cursor is the last event and the last text delta that a reader has seen.
type cursor struct{ sequence, delta int64 }

// noDeltas as a cursor's delta leaves them out.
const noDeltas = -1

// Events returns a page of a session's log, and whether more follow.
func (s *Store) Events(ctx context.Context, agent, key string, after int64) ([]*sessionv1.Event, bool, error) {
	return s.read(ctx, agent, key, &cursor{sequence: after, delta: noDeltas})
}

// Watch sends each event and text delta after a sequence, until ctx ends or send
// fails. It reads at the pace of send, so a slow watcher holds up nobody else.
func (s *Store) Watch(ctx context.Context, agent, key string, after int64, send func(*sessionv1.Event) error) error {
	waiter := s.waiters.add(sessionTopic(agent, key))
	defer s.waiters.remove(waiter)
	for at := (cursor{sequence: after}); ; {
		events, more, err := s.read(ctx, agent, key, &at)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := send(event); err != nil {
				return err
			}
		}
		if !more {
			if err := waiter.wait(ctx, longestNap); err != nil {
				return err
			}
		}
	}
}

// read returns what follows the cursor, in the order written, and moves it on.
func (s *Store) read(ctx context.Context, agent, key string, at *cursor) (events []*sessionv1.Event, more bool, err error) {
	reply, err := s.run(ctx, s.scripts.readLog, agent, with(key, at.sequence, at.delta))
	if err != nil {
		return nil, false, err
	}
	if !reply.flag() {
		return nil, false, noSession(agent, key)
	}
	more = reply.flag()
	logged, deltas := reply.list(), reply.list()
	takeLogged := func() {
		event := logged.event()
		events, at.sequence = append(events, event), event.GetSequence()
	}
	for deltas.more() {
		delta, follows, count := deltas.entry()
		for at.sequence < follows && logged.more() {
			takeLogged()
		}
		events, at.delta = append(events, delta), count
	}
	for logged.more() {
		takeLogged()
	}
	return events, more, reply.err()
}

// Ignored returns the messages that had no session, newest first.
func (s *Store) Ignored(ctx context.Context, agent string) ([]*sessionv1.IgnoredEvent, error) {
	reply, err := s.run(ctx, s.scripts.listIgnored, agent, with())
	if err != nil {
		return nil, err
	}
	var ignored []*sessionv1.IgnoredEvent
	for reply.more() {
		event, _, _ := reply.entry()
		ignored = append(ignored, &sessionv1.IgnoredEvent{Agent: agent, Event: event})
	}
	return ignored, reply.err()
}

// Find returns the event of the first id that a session has, and the session.
func (s *Store) Find(ctx context.Context, agent string, req *sessionv1.FindEventRequest) (*sessionv1.FindEventResponse, error) {
	args := with(req.GetKey())
	for _, id := range req.GetMessageIds() {
		args.add(messageName + id)
	}
	for _, id := range req.GetCallIds() {
		args.add(callName + id)
	}
	reply, err := s.run(ctx, s.scripts.findEvent, agent, args)
	if err != nil {
		return nil, err
	}
	found := &sessionv1.FindEventResponse{}
	if view := reply.list(); view.more() {
		found.Session = view.session(agent)
	}
	if entries := reply.list(); entries.more() {
		found.Event = entries.event()
	}
	return found, reply.err()
}
