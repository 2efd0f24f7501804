package chat

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
)

const (
	// How long a caller is kept waiting through an outage of session.
	patience   = 15 * time.Second
	retryPause = 250 * time.Millisecond
)

// Follow passes on each event and text delta after a sequence, once, until visit
// is done or fails. It outlasts a restart of session.
func (c Conversation) Follow(ctx context.Context, after int64, visit func(*sessionv1.Event) (done bool, err error)) error {
	return c.chats.drainer.Do(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// The bytes of text that were passed on since the last logged event.
		var passed int
		for working := time.Now(); ; {
			began, repeated := time.Now(), passed
			stream, err := c.chats.sessions.Watch(ctx, &sessionv1.WatchRequest{Agent: c.Agent, Key: c.Key, After: after})
			for err == nil {
				var next *sessionv1.WatchResponse
				if next, err = stream.Recv(); err != nil {
					break
				}
				event := next.GetEvent()
				if delta := event.GetTextDelta(); delta == nil {
					after, passed, repeated = event.GetSequence(), 0, 0
				} else if repeated > 0 {
					repeated -= len(delta.GetText())
					continue
				} else {
					passed += len(delta.GetText())
				}
				if done, err := visit(event); done || err != nil {
					return err
				}
			}
			// A watch that lasted longer than a call to Redis may take had been working.
			if time.Since(began) > 2*intake.AnswerWithin {
				working = time.Now()
			}
			if status.Code(err) != codes.Unavailable || time.Since(working) > patience {
				return c.chats.Explain(ctx, err)
			}
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
		}
	})
}
