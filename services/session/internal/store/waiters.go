package store

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// longestNap backs up the wake-ups, which Redis may drop.
const longestNap = 5 * time.Second

// waiters are the claims and watches of this process that wait for a change.
type waiters struct {
	mu      sync.Mutex
	byTopic map[string]map[*waiter]struct{}
}

type waiter struct {
	topics []string
	woken  chan struct{}
}

func newWaiters() *waiters { return &waiters{byTopic: map[string]map[*waiter]struct{}{}} }

func (ws *waiters) add(topics ...string) *waiter {
	w := &waiter{topics: topics, woken: make(chan struct{}, 1)}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, topic := range topics {
		if ws.byTopic[topic] == nil {
			ws.byTopic[topic] = map[*waiter]struct{}{}
		}
		ws.byTopic[topic][w] = struct{}{}
	}
	return w
}

func (ws *waiters) remove(w *waiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, topic := range w.topics {
		if delete(ws.byTopic[topic], w); len(ws.byTopic[topic]) == 0 {
			delete(ws.byTopic, topic)
		}
	}
}

func (ws *waiters) wake(topics string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for topic := range strings.SplitSeq(topics, "\n") {
		ws.wakeLocked(topic)
	}
}

func (ws *waiters) wakeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for topic := range ws.byTopic {
		ws.wakeLocked(topic)
	}
}

func (ws *waiters) wakeLocked(topic string) {
	for w := range ws.byTopic[topic] {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	}
}

// wait returns when there may be news, and after the nap at the latest.
func (w *waiter) wait(ctx context.Context, nap time.Duration) error {
	select {
	case <-w.woken:
	case <-time.After(min(nap, longestNap)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Listen wakes this process's claims and watches, through one subscription,
// until ctx ends.
func (s *Store) Listen(ctx context.Context) {
	subscription := s.client.Subscribe(ctx, wakeChannel)
	messages := subscription.ChannelWithSubscriptions()
	// Closing the subscription closes the channel, which ends the loop.
	context.AfterFunc(ctx, func() { _ = subscription.Close() })
	for received := range messages {
		if message, ok := received.(*redis.Message); ok {
			s.waiters.wake(message.Payload)
		} else {
			s.waiters.wakeAll() // Subscribed anew, so wake-ups may have been missed.
		}
	}
}
