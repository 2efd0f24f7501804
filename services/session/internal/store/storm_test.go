package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func urgent(admission *sessionv1.Admission, priority int32) *sessionv1.Admission {
	admission.Priority = priority
	return admission
}

func awaited(key string) *sessionv1.Admission {
	admission := message(key, turn, "asked")
	admission.OwnTurn = true
	return admission
}

// drain runs the ready turns one at a time, and returns their sessions' keys.
func (f fixture) drain(claim Claim) (keys []string) {
	claim.Agents, claim.Queue, claim.Max = []string{agent}, turnQueue, 1
	for {
		work, err := f.Claim(f.Context(), claim)
		if testkit.Must(f, err); len(work) == 0 {
			return keys
		}
		keys = append(keys, work[0].GetSession().GetKey())
		f.finish(work[0], reply(""))
	}
}

func TestCallersGoFirstAndHastenWhatTheyWaitFor(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(urgent(message("low", turn, ""), 5), urgent(message("raised", turn, ""), 5), urgent(message("joined", turn, ""), 5), urgent(message("p1", turn, ""), 1))
		f.admit(urgent(message("raised", record, ""), 2), awaited("joined"))
		f.equal(f.drain(Claim{}), []string{"joined", "joined", "p1", "raised", "low"})
	})
}

func TestNothingStarves(t *testing.T) {
	onEachRedis(t, Options{Patience: time.Millisecond}, func(f fixture) {
		f.admit(urgent(message("low", turn, ""), 5))
		testkit.Eventually(f, "it has waited", func() bool {
			status, _ := f.Status(f.Context(), agent)
			return status.GetQueues()[0].GetAge().AsDuration() > time.Millisecond
		})
		for i := range 9 {
			f.admit(urgent(message(fmt.Sprint(i), turn, ""), 1))
		}
		// Free slots that the hourly limit leaves empty are nobody's share.
		first, err := f.Claim(f.Context(), Claim{Agents: []string{agent}, Queue: turnQueue, Max: 8, Hourly: 1})
		testkit.Must(f, err)
		f.equal([]any{first[0].GetSession().GetKey() != "low", slices.Index(f.drain(Claim{}), "low")}, []any{true, 2})
	})
}

func TestResolveDropsOnlyEarlierWebhookTurns(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(about(routed(message("a", turn, "running"), "notes"), "triggered", 1))
		running := f.claim(turnQueue)
		f.admit(about(message("a", turn, "earlier"), "acknowledged", 2), awaited("a"))
		later := about(message("a", turn, "later"), "", 4)
		later.Update.Incident.Partial = true
		f.admit(later, about(message("b", turn, "earlier"), "triggered", 1))
		f.admit(about(message("a", record, "resolved"), "resolved", 3), about(message("b", turn, "its own"), "resolved", 3))

		f.equal(f.kinds("b"), []string{"message", "turn_ended", "message"})
		f.equal([]any{len(f.claimNow("notes")), f.finish(running, reply(""))}, []any{0, true})
		inputs := map[string][][]string{}
		for range 3 {
			work := f.claim(turnQueue)
			inputs[work.GetSession().GetKey()] = append(inputs[work.GetSession().GetKey()], texts(work))
			f.finish(work, reply(""))
		}
		f.equal(inputs, map[string][][]string{"a": {{"earlier", "asked", "resolved"}, {"later"}}, "b": {{"earlier", "its own"}}})
	})
}

func TestPauseAndHourlyLimitMakeTurnsWait(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(urgent(message("a", turn, ""), 1), urgent(message("b", turn, ""), 2), message("c", turn, ""))
		begun, err := f.Claim(f.Context(), Claim{Agents: []string{agent}, Queue: turnQueue, Max: 9, Hourly: 2})
		testkit.Must(f, err)
		for _, work := range begun {
			f.report(work, &sessionv1.Progress{Number: 1, Checkpoint: []byte("task")})
			f.finish(work, &sessionv1.Result{Kind: &sessionv1.Result_Release{}})
		}
		testkit.Must(f, f.SetPaused(f.Context(), agent, true))
		_, err = f.Stop(f.Context(), agent, &sessionv1.StopRequest{Key: "b"})
		testkit.Must(f, err)
		f.equal(f.drain(Claim{}), []string{"b"})
		testkit.Must(f, f.SetPaused(f.Context(), agent, false))
		f.equal(f.drain(Claim{Hourly: 2}), []string{"a"})
		f.equal(f.drain(Claim{Hourly: 3}), []string{"c"})
	})
}

func TestSessionCapAndBacklog(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		admit := func(admission *sessionv1.Admission) (full bool) {
			results, err := f.Admit(f.Context(), agent, &configv1.Limits{TurnsPerSessionPerHour: 2, Backlog: 1}, []*sessionv1.Admission{admission})
			testkit.Must(f, err)
			return results[0].GetBacklogFull()
		}
		var turns int
		for range 5 {
			admit(message("loop", turn, ""))
			turns += len(f.drain(Claim{}))
		}
		f.equal([]any{turns, f.kinds("loop")[7]}, []any{2, "postponed"})
		refused := message("new", turn, "")
		f.equal([]bool{admit(refused), admit(message("other", record, "")), admit(awaited("loop"))}, []bool{true, false, false})
		f.equal(f.drain(Claim{}), []string{"loop", "loop"})
		f.equal([]any{admit(refused), f.drain(Claim{})}, []any{false, []string{"new"}})
	})
}
