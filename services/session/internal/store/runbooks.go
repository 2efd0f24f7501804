package store

import (
	"context"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/runbook"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

const maxRunbookTasks = 10_000

// RunbookTasks returns the sessions of an agent's tasks in a runbook.
func (s *Store) RunbookTasks(ctx context.Context, agent, id string) ([]*sessionv1.Session, error) {
	return s.indexed(ctx, agent, with("runbook", id, "+inf", maxRunbookTasks))
}

// SetRunbookTask changes the state of a task that is running or paused, or with
// start of any task, and returns its session.
func (s *Store) SetRunbookTask(ctx context.Context, agent string, task *sessionv1.RunbookTask, start bool, change *sessionv1.RunbookTaskChanged) (*sessionv1.Session, error) {
	key, state := runbook.Key(task.GetRunbook().GetId(), task.GetNumber()), wire.Word(change.GetState())
	args := with(key, task.GetRunbook().GetId())
	if start {
		args.add(task)
	} else {
		args.add("")
	}
	args.add(task.GetRehearsal(), state, &sessionv1.Event{Kind: &sessionv1.Event_RunbookTaskChanged{RunbookTaskChanged: change}})
	args.addStop("the task was "+strings.NewReplacer("_", " ", "running", "started again").Replace(state), change.GetActor())
	reply, err := s.runDurably(ctx, s.scripts.setRunbookTask, agent, args)
	if err != nil {
		return nil, err
	}
	return reply.onlySession(agent, key)
}
