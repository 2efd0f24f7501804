package a2a

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/worker"
)

const (
	// maxRestarts is how often a turn starts over because the agent forgot its task.
	maxRestarts = 3
	// A send goes on this long after its turn is interrupted, since only the id in
	// its answer lets the task be canceled or picked up again.
	sendGrace = 2 * time.Second
)

// A run is one attempt at a turn: it sends the message and follows the task.
type run struct {
	peer   *peer
	turn   *agent.Turn
	pauses []*durationpb.Duration
	mcpURL string
	// What the turn answers, if anything, and when it did.
	question question
	sent     time.Time

	// The task as last known, and whether its id is the checkpoint.
	task  a2a.Task
	saved bool
	// Set if the agent answered with a message.
	direct *a2a.Message
	// Set while the last thing that it sent is a message beside its task.
	aside *a2a.Message
	// The progress messages that have been logged.
	logged []string
}

// start sends the turn, unless an earlier attempt's message did arrive. Agents
// need not notice a repeated message id, and the official SDKs do not.
func (r *run) start(ctx context.Context) error {
	asker, err := r.asker(ctx)
	if err != nil {
		return err
	}
	found, err := r.findEarlier(ctx, asker)
	if err != nil {
		return err
	}
	message := messageFor(r.turn, r.peer.card, asker, r.mcpURL)
	if found == nil && asker != nil {
		err = r.question.HITL.answer(ctx, r.turn, message)
	} else if found == nil && r.turn.GetDecided() != nil {
		err = fault.New(fault.Refused, "the agent no longer has the task that asked for approval")
		if r.turn.GetCallsStarted() {
			err = worker.Permanent(worker.ErrOutcomeUnknown)
		}
	}
	if err != nil {
		return err
	}
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(sendGrace, cancel) })()

	switch {
	case found != nil:
		err = r.take(sending, found)
	case r.peer.card.Capabilities.Streaming:
		err = r.stream(ctx, sending, message)
		if r.task.ID == "" && (errors.Is(err, a2a.ErrUnsupportedOperation) || errors.Is(err, a2a.ErrMethodNotFound)) {
			err = r.send(sending, message) // The card promised too much.
		} else if r.saved {
			return r.poll(ctx, 0) // The end of a stream says nothing of its task.
		}
	default:
		err = r.send(sending, message)
	}
	if err != nil {
		return err
	}
	return r.poll(ctx, r.pause(0))
}

// asker returns the task whose question the turn answers, unless that has ended.
func (r *run) asker(ctx context.Context) (*a2a.Task, error) {
	if r.question.Task == "" {
		return nil, nil
	}
	task, err := r.peer.getTask(ctx, r.question.Task, searchedHistory)
	if errors.Is(err, a2a.ErrTaskNotFound) || (err == nil && task.Status.State.Terminal() && !r.movedOn(task)) {
		return nil, nil
	}
	return task, err
}

// movedOn reports whether an earlier attempt's answer is what changed the task.
func (r *run) movedOn(task *a2a.Task) bool {
	return r.turn.GetAttempt() > 1 &&
		(hasMessage(task, messageID(r.turn)) || (len(task.History) == 0 && fingerprint(task.Status) != r.question.Status))
}

func (r *run) findEarlier(ctx context.Context, asker *a2a.Task) (*a2a.Task, error) {
	if asker != nil && r.movedOn(asker) {
		return asker, nil
	}
	if asker != nil || r.turn.GetAttempt() == 1 {
		return nil, nil
	}
	task, err := r.peer.findTask(ctx, r.turn.ConversationID(), messageID(r.turn))
	// An agent that cannot list may say so with any status, so do not insist.
	if fault.Final(err) || r.turn.GetAttempt() > maxRestarts {
		return task, nil
	}
	return task, err
}

func hasMessage(task *a2a.Task, id string) bool {
	return slices.ContainsFunc(task.History, func(m *a2a.Message) bool { return m != nil && m.ID == id })
}

func (r *run) send(ctx context.Context, message *a2a.Message) error {
	result, err := r.peer.send(ctx, message)
	if err != nil {
		return err
	}
	return r.take(ctx, result)
}

// stream follows the task until it or the stream ends. While the stream is silent
// it polls too, since a stream can stay open after its task is done.
func (r *run) stream(ctx, sending context.Context, message *a2a.Message) error {
	streaming, hangUp := context.WithCancel(sending)
	events, broken := make(chan a2a.Event), make(chan error, 1)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer hangUp()
	reading.Go(func() { broken <- r.peer.stream(streaming, message, events) })

	for !r.ended() {
		var silence <-chan time.Time
		var interrupted <-chan struct{}
		if r.saved {
			silence, interrupted = time.After(r.pause(len(r.pauses))), ctx.Done()
		}
		select {
		case event := <-events:
			if err := r.take(sending, event); err != nil {
				return err
			}
		case <-silence:
			// Its artifacts may be ahead of the stream's, so it counts only as the last word.
			if task, err := r.peer.getTask(ctx, r.task.ID, 0); err == nil && r.settled(task.Status) {
				return r.take(ctx, task)
			}
		case err := <-broken:
			if errors.Is(err, errStreamEnded) {
				r.direct = r.aside // The JavaScript SDK ends a task's stream, and its work, at a message.
			}
			return err
		case <-interrupted:
			return ctx.Err()
		}
	}
	return nil
}

// poll asks for the task until it ends. It outlasts an outage of the agent, for as
// long as the turn may take.
func (r *run) poll(ctx context.Context, wait time.Duration) error {
	for polls := 1; !r.ended(); polls++ {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		wait = r.pause(polls)
		task, err := r.peer.getTask(ctx, r.task.ID, 0)
		switch {
		case err == nil:
			task.ID = r.task.ID
			if err := r.take(ctx, task); err != nil {
				return err
			}
		case errors.Is(err, a2a.ErrTaskNotFound) && r.turn.GetAttempt() <= maxRestarts:
			if err := r.turn.SaveCheckpoint(ctx, nil); err != nil {
				return err
			}
			return fault.New(fault.Unavailable, "the agent no longer knows its task, as after a restart")
		case fault.Final(err):
			return err
		}
	}
	return nil
}

func (r *run) pause(polls int) time.Duration {
	return r.pauses[min(polls, len(r.pauses)-1)].AsDuration()
}
