package a2a

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/chat"
)

const (
	// How many of a task's messages and replies its view is made of.
	maxEvents       = 100
	defaultPageSize = 50
	maxPageSize     = 100
	// How long a cancel waits for the worker to stop the agent.
	cancelWithin = 6 * time.Second
)

// task returns one of the caller's tasks, to be given to it.
func (c *call) task(ctx context.Context, id string) (*sessionv1.Task, error) {
	return c.getTask(ctx, &sessionv1.GetTaskRequest{Id: id, Caller: access.From(ctx).Name, MaxEvents: maxEvents})
}

func (c *call) getTask(ctx context.Context, req *sessionv1.GetTaskRequest) (*sessionv1.Task, error) {
	if req.GetId() == "" {
		return nil, invalid("params.id is missing")
	}
	req.Agent = c.agent
	resp, err := chat.Call(ctx, c.chats, c.tasks.GetTask, req)
	if fault.Is(err, fault.NotFound) || (err == nil && resp.GetTask().GetCaller() != access.From(ctx).Name) {
		return nil, a2a.ErrTaskNotFound
	}
	hideAddresses(ctx, resp.GetTask())
	return resp.GetTask(), err
}

func hideAddresses(ctx context.Context, task *sessionv1.Task) {
	for _, event := range task.GetEvents() {
		if ended := event.GetTurnEnded(); ended != nil {
			ended.Reason = chat.Reason(access.From(ctx), ended)
		}
	}
}

// named returns the task that the parameters name. They are alike in both versions.
func (c *call) named(ctx context.Context) (task *sessionv1.Task, historyLength *int, err error) {
	var req a2a.GetTaskRequest
	if err := c.params(&req); err != nil {
		return nil, nil, err
	}
	if err := checkHistoryLength(req.HistoryLength); err != nil {
		return nil, nil, err
	}
	task, err = c.task(ctx, string(req.ID))
	return task, req.HistoryLength, err
}

func checkHistoryLength(length *int) error {
	if length != nil && *length < 0 {
		return invalid("historyLength cannot be negative")
	}
	return nil
}

func (c *call) get(ctx context.Context) error {
	task, historyLength, err := c.named(ctx)
	if err != nil {
		return err
	}
	return c.answerTask(c.viewOf(task, historyLength))
}

func (c *call) cancel(ctx context.Context) error {
	task, _, err := c.named(ctx)
	switch {
	case err != nil:
		return err
	case task.GetState() == sessionv1.TaskState_TASK_STATE_CANCELED && !c.legacy:
		return c.answerTask(c.viewOf(task, nil))
	case stateOf(task).Terminal():
		return a2a.NewError(a2a.ErrTaskNotCancelable, "the task has ended")
	}
	conversation := c.chats.OfTask(ctx, c.agent, task)
	stopped, err := conversation.Stop(ctx, task.GetId())
	if err != nil {
		return err
	}
	if len(stopped.GetWorkIds()) > 0 {
		waiting, cancel := context.WithTimeout(ctx, cancelWithin)
		defer cancel()
		// If that takes longer, the answer is the task as it is.
		_, _ = c.follow(waiting, conversation, task.GetId(), lastEvent(task).GetSequence(), nil)
	}
	if task, err = c.task(ctx, task.GetId()); err != nil {
		return err
	}
	return c.answerTask(c.viewOf(task, nil))
}

type listRequest struct {
	ContextID, Status, PageToken string
	PageSize, HistoryLength      *int
	StatusTimestampAfter         *time.Time
	IncludeArtifacts             bool
}

func (c *call) list(ctx context.Context) error {
	var req listRequest
	if err := c.params(&req); err != nil {
		return err
	}
	size := *cmp.Or(req.PageSize, new(defaultPageSize))
	if size < 1 || size > maxPageSize {
		return invalid("pageSize must be from 1 to %d", maxPageSize)
	}
	if err := checkHistoryLength(req.HistoryLength); err != nil {
		return err
	}
	found, err := c.listTasks(ctx, &req, size)
	if err != nil {
		return err
	}
	page := a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: size, TotalSize: int(found.GetTotalSize()), NextPageToken: found.GetNextPageToken()}
	for _, task := range found.GetTasks() {
		hideAddresses(ctx, task)
		view := c.viewOf(task, req.HistoryLength)
		if !req.IncludeArtifacts {
			view.Artifacts = nil
		}
		page.Tasks = append(page.Tasks, view)
	}
	return c.answer(rpcResponse{Result: page})
}

func (c *call) listTasks(ctx context.Context, req *listRequest, size int) (*sessionv1.ListTasksResponse, error) {
	query := &sessionv1.ListTasksRequest{Agent: c.agent, Caller: access.From(ctx).Name, PageSize: int32(size), PageToken: req.PageToken, MaxEvents: maxEvents}
	if req.StatusTimestampAfter != nil {
		query.UpdatedSince = timestamppb.New(*req.StatusTimestampAfter)
	}
	if req.Status != "" && req.Status != a2a.TaskStateUnspecified.String() {
		state := a2a.TaskStateFromString(req.Status)
		if state == a2a.TaskStateUnspecified {
			return nil, invalid("status is not a task state")
		}
		index := slices.Index(states(), state)
		if index < 0 {
			return nil, nil // No task here is ever in that state.
		}
		query.State = sessionv1.TaskState(index)
	}
	if req.ContextID != "" {
		conversation, err := c.chats.Named(ctx, c.agent, req.ContextID)
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
		query.Key = conversation.Key
	}
	return chat.Call(ctx, c.chats, c.tasks.ListTasks, query)
}
