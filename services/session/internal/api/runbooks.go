package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/runbook"
)

// OpenTask implements RunbookService.
func (s *Server) OpenTask(ctx context.Context, req *sessionv1.OpenTaskRequest) (*sessionv1.OpenTaskResponse, error) {
	known, err := s.runbookTask(ctx, req.GetTask().GetRunbook().GetId(), req.GetTask().GetNumber(), nil)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return nil, err
	}
	agent, err := s.config.ResolveAgent(cmp.Or(req.GetAgent(), known.GetAgent()))
	if err != nil {
		return nil, err
	}
	if known != nil && known.GetAgent() != agent {
		return nil, fault.New(fault.Refused, "that task belongs to the agent %s", known.GetAgent())
	}
	s.redactor.Message(req)
	task := runbook.Merge(known.GetRunbookTask(), req.GetTask())
	change := &sessionv1.RunbookTaskChanged{State: sessionv1.RunbookTaskState_RUNBOOK_TASK_STATE_RUNNING, Actor: req.GetActor()}
	if task.GetRehearsal() && !s.config.GetAgents()[agent].GetExecuteInRehearsal() {
		change.State = sessionv1.RunbookTaskState_RUNBOOK_TASK_STATE_SKIPPED_IN_REHEARSAL
	}
	session, err := s.store.SetRunbookTask(ctx, agent, task, true, change)
	return &sessionv1.OpenTaskResponse{Session: session}, err
}

// ChangeTasks implements RunbookService.
func (s *Server) ChangeTasks(ctx context.Context, req *sessionv1.ChangeTasksRequest) (*sessionv1.ChangeTasksResponse, error) {
	sessions, err := s.runbookTasks(ctx, req.GetRunbook(), req.GetNumber(), req.GetAmong())
	if err != nil {
		return nil, err
	}
	s.redactor.Message(req.GetActor())
	for i, session := range sessions {
		change := &sessionv1.RunbookTaskChanged{State: req.GetState(), Actor: req.GetActor()}
		if sessions[i], err = s.store.SetRunbookTask(ctx, session.GetAgent(), session.GetRunbookTask(), false, change); err != nil {
			return nil, err
		}
	}
	if req.GetNumber() != 0 && sessions[0].GetRunbookTask().GetState() != req.GetState() {
		return nil, fault.New(fault.Refused, "the task has ended, and only starting it again changes that")
	}
	return &sessionv1.ChangeTasksResponse{Sessions: sessions}, nil
}

// GetRunbook implements RunbookService.
func (s *Server) GetRunbook(ctx context.Context, req *sessionv1.GetRunbookRequest) (*sessionv1.GetRunbookResponse, error) {
	sessions, err := s.runbookTasks(ctx, req.GetRunbook(), 0, req.GetAmong())
	return &sessionv1.GetRunbookResponse{Sessions: sessions}, err
}

// GetReply implements RunbookService.
func (s *Server) GetReply(ctx context.Context, req *sessionv1.GetReplyRequest) (*sessionv1.GetReplyResponse, error) {
	session, err := s.runbookTask(ctx, req.GetRunbook(), req.GetNumber(), req.GetAmong())
	if err != nil {
		return nil, err
	}
	replies, err := s.replies(ctx, session)
	if err != nil {
		return nil, err
	}
	for turn, reply := range slices.Backward(replies) {
		if reply != "" && (req.Turn == nil || turn == int(req.GetTurn())) {
			return &sessionv1.GetReplyResponse{Text: reply}, nil
		}
	}
	return nil, fault.New(fault.NotFound, "task %d has no such reply: it has %d settled turns, counted from 0, and one without text has none", req.GetNumber(), len(replies))
}

// replies returns the text of each settled turn, with that of the turns that it carries on from.
func (s *Server) replies(ctx context.Context, session *sessionv1.Session) (replies []string, err error) {
	var soFar string
	for after, more := int64(0), true; more; {
		var events []*sessionv1.Event
		if events, more, err = s.store.Events(ctx, session.GetAgent(), session.GetKey(), after); err != nil {
			return nil, err
		}
		for _, event := range events {
			after = event.GetSequence()
			if ended := event.GetTurnEnded(); ended != nil {
				if soFar = strings.TrimSpace(soFar + "\n\n" + ended.GetReply()); ended.GetApproval() == nil {
					replies, soFar = append(replies, soFar), ""
				}
			}
		}
	}
	return replies, nil
}

func (s *Server) runbookTask(ctx context.Context, id string, number int32, among []string) (*sessionv1.Session, error) {
	sessions, err := s.runbookTasks(ctx, id, number, among)
	if err != nil {
		return nil, err
	}
	return sessions[0], nil
}

// runbookTasks returns the task with the number, or for zero all. There is at least one.
func (s *Server) runbookTasks(ctx context.Context, id string, number int32, among []string) ([]*sessionv1.Session, error) {
	sessions, err := gather(ctx, s, "", among, func(ctx context.Context, agent string) ([]*sessionv1.Session, error) {
		if number == 0 {
			return s.store.RunbookTasks(ctx, agent, id)
		}
		found, err := s.store.Find(ctx, agent, &sessionv1.FindEventRequest{Key: runbook.Key(id, number)})
		if found.GetSession().GetRunbookTask() == nil {
			return nil, err
		}
		return []*sessionv1.Session{found.GetSession()}, err
	})
	switch {
	case err != nil:
		return nil, err
	case len(sessions) == 0 && number == 0:
		return nil, fault.New(fault.NotFound, "no task of the runbook %q has been started", id)
	case len(sessions) == 0:
		return nil, fault.New(fault.NotFound, "task %d of the runbook %q has not been started", number, id)
	}
	slices.SortFunc(sessions, func(a, b *sessionv1.Session) int {
		return cmp.Compare(a.GetRunbookTask().GetNumber(), b.GetRunbookTask().GetNumber())
	})
	return sessions, nil
}
