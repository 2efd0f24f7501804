package a2a

import (
	"context"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/chat"
)

// follow reads the log after a sequence until the task settles, and returns it
// then. Each of the task's events goes to visit, which may be nil.
func (c *call) follow(ctx context.Context, conversation chat.Conversation, id string, after int64, visit func(*sessionv1.Event) error) (task *sessionv1.Task, err error) {
	err = conversation.Follow(ctx, after, func(event *sessionv1.Event) (done bool, err error) {
		if event.GetTaskId() != id {
			return false, nil
		}
		if visit != nil {
			err = visit(event)
		}
		if err != nil || event.GetTurnEnded() == nil {
			return false, err
		}
		// Only session knows whether the task has another turn.
		task, err = c.task(ctx, id)
		return err == nil && settled(task) && lastEvent(task).GetSequence() == event.GetSequence(), err
	})
	return task, err
}

func (c *call) sendStreaming(ctx context.Context) error {
	r, err := c.admit(ctx)
	if err != nil {
		return err
	}
	if r.GetTaskId() == "" {
		return c.emit(r.acknowledgement())
	}
	// A repeat is told the same story, from the log.
	opening := &a2a.Task{ID: a2a.TaskID(r.GetTaskId()), ContextID: r.contextID, Status: a2a.TaskStatus{State: a2a.TaskStateSubmitted}}
	return c.stream(ctx, r.Conversation, opening, r.GetSequence())
}

func (c *call) subscribe(ctx context.Context) error {
	task, _, err := c.named(ctx)
	switch {
	case err != nil:
		return err
	case !stateOf(task).Terminal():
		return c.stream(ctx, c.chats.OfTask(ctx, c.agent, task), c.viewOf(task, nil), lastEvent(task).GetSequence())
	case c.legacy:
		return c.emit(c.viewOf(task, nil))
	default:
		return a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended; get it instead")
	}
}

func (c *call) stream(ctx context.Context, conversation chat.Conversation, opening *a2a.Task, after int64) error {
	if err := c.emit(opening); err != nil {
		return err
	}
	u := &updates{call: c, info: opening.TaskInfo()}
	task, err := c.follow(ctx, conversation, string(opening.ID), after, u.tell)
	if err != nil {
		return err
	}
	return u.status(statusOf(task))
}

// updates turns a task's events into A2A's.
type updates struct {
	call *call
	info a2a.TaskInfo
	// The text of the reply that has been sent, and where the last tool call fell in it.
	streamed     strings.Builder
	messageStart int
}

func (u *updates) tell(event *sessionv1.Event) error {
	working := a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: new(event.GetTime().AsTime())}
	switch kind := event.GetKind().(type) {
	case *sessionv1.Event_TurnStarted:
		u.streamed.Reset()
		u.messageStart = 0
		return u.status(working)
	case *sessionv1.Event_AgentMessage:
		if kind.AgentMessage.GetStreamed() {
			rest, _ := text.Remainder(kind.AgentMessage.GetText(), u.streamed.String()[u.messageStart:])
			defer func() { u.messageStart = u.streamed.Len() }()
			return u.text(event, rest+"\n\n")
		}
		working.Message = agentMessage(u.info, event, kind.AgentMessage.GetText(), nil)
		return u.status(working)
	case *sessionv1.Event_TextDelta:
		return u.text(event, kind.TextDelta.GetText())
	case *sessionv1.Event_TurnEnded:
		return u.end(event)
	default:
		return nil
	}
}

func (u *updates) text(event *sessionv1.Event, more string) error {
	defer u.streamed.WriteString(more)
	return u.artifact(replyArtifact(event, more), u.streamed.Len() > 0, false)
}

// end sends what the deltas lacked. A question goes with the status instead.
func (u *updates) end(event *sessionv1.Event) error {
	defer func() { u.streamed.Reset(); u.messageStart = 0 }()
	if asks(event) {
		return nil
	}
	for _, artifact := range artifactsOf(event) {
		rest, continues := text.Remainder(event.GetTurnEnded().GetReply(), u.streamed.String())
		appends := continues && u.streamed.Len() > 0 && string(artifact.ID) == event.GetWorkId()
		if appends {
			artifact = replyArtifact(event, rest)
		}
		if err := u.artifact(artifact, appends, true); err != nil {
			return err
		}
	}
	return nil
}

func (u *updates) status(status a2a.TaskStatus) error {
	return u.call.emit(&a2a.TaskStatusUpdateEvent{TaskID: u.info.TaskID, ContextID: u.info.ContextID, Status: status})
}

func (u *updates) artifact(artifact *a2a.Artifact, appends, last bool) error {
	return u.call.emit(&a2a.TaskArtifactUpdateEvent{TaskID: u.info.TaskID, ContextID: u.info.ContextID, Artifact: artifact, Append: appends, LastChunk: last})
}
