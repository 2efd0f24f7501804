package store

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// Task returns one task.
func (s *Store) Task(ctx context.Context, agent string, req *sessionv1.GetTaskRequest) (*sessionv1.Task, error) {
	reply, err := s.run(ctx, s.scripts.getTask, agent, with(req.GetId(), req.GetCaller(), max(req.GetMaxEvents(), 1)))
	if err != nil {
		return nil, err
	}
	if !reply.more() {
		return nil, fault.New(fault.NotFound, "there is no such task")
	}
	task := reply.task()
	return task, reply.err()
}

// Tasks returns a page of a caller's tasks. A page token is the time of a change.
func (s *Store) Tasks(ctx context.Context, agent string, req *sessionv1.ListTasksRequest) (*sessionv1.ListTasksResponse, error) {
	latest := "+inf"
	if token := req.GetPageToken(); token != "" {
		if _, err := strconv.ParseUint(token, 10, 63); err != nil {
			return nil, badPageToken()
		}
		latest = "(" + token
	}
	reply, err := s.run(ctx, s.scripts.listTasks, agent, with(
		req.GetCaller(), req.GetKey(), stateName(req.GetState()), latest, req.GetUpdatedSince().AsTime().UnixMicro(),
		cmp.Or(req.GetPageSize(), defaultPageSize), max(req.GetMaxEvents(), 1)))
	if err != nil {
		return nil, err
	}
	resp := &sessionv1.ListTasksResponse{TotalSize: int32(reply.int())}
	more := reply.flag()
	for list := reply.list(); list.more(); {
		task := list.list().task()
		resp.Tasks = append(resp.Tasks, task)
		if more {
			resp.NextPageToken = strconv.FormatInt(task.GetUpdatedAt().AsTime().UnixMicro(), 10)
		}
	}
	return resp, reply.err()
}

// task reads the values that task_view returned.
func (r *reader) task() *sessionv1.Task {
	return &sessionv1.Task{
		Id: r.string(), Key: r.string(), Caller: r.string(), Conversation: r.string(),
		State:     wire.Enum[sessionv1.TaskState](r.string()),
		CreatedAt: timestamppb.New(time.UnixMilli(r.int())),
		UpdatedAt: timestamppb.New(time.UnixMicro(r.int())),
		Collected: r.int(),
		Events:    r.events(),
	}
}

// stateName is what the scripts call a state, and empty for none.
func stateName(state sessionv1.TaskState) string {
	if state == sessionv1.TaskState_TASK_STATE_UNSPECIFIED {
		return ""
	}
	return wire.Word(state)
}
