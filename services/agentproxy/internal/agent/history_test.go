package agent_test

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

// This is what a frozen worker meets when it wakes, before its lease's timer has fired.
func TestNoHistoryIsBuiltForATurnThatHasEnded(t *testing.T) {
	t.Parallel()
	m, results := harness.Start(t, harness.Setup{Agent: "worker: {}\nchannels: {pagerduty: {}}"}), make(chan error, 2)
	m.Work(worker.Turns, func(ctx context.Context, work *worker.Work) error {
		load := func() error {
			_, err := agent.LoadHistory(ctx, m.Sessions, redact.New(secrets.Store{}, nil), &agent.Turn{Work: work}, agent.Intake{Attached: agent.Attached})
			return err
		}
		results <- cmp.Or(load(), work.Reply("A lock."))
		results <- load()
		return nil
	})
	m.Send("triggered", m.Pager.Open("Q1"), "")
	testkit.Must(t, testkit.Receive(t, results))
	if err := testkit.Receive(t, results); !errors.Is(err, worker.ErrLeaseLost) {
		t.Errorf("after the turn's end, loading its history gave %v", err)
	}
}
