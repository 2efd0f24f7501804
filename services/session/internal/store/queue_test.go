package store

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func TestRepeatHasNoEffect(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		trigger := message("a", turn, "one")
		results := f.admit(trigger, trigger)
		again := f.admit(trigger)[0]
		f.equal(results[0].GetDuplicate(), false)
		f.equal(results[1], again)
		f.equal(again, &sessionv1.Admitted{Key: "a", Sequence: 1, WorkId: results[0].GetWorkId(), Duplicate: true})
		f.equal(f.kinds("a"), []string{"message"})

		seen := f.redis.Keys(f.Context(), "*:seen:*").Val()
		if ttl := f.redis.TTL(f.Context(), seen[0]).Val(); ttl < 72*time.Hour-time.Minute {
			f.Errorf("the id is remembered for %s", ttl)
		}
	})
}

func TestWaitingEventsMergeIntoOneNextTurn(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(message("a", record, "before"), message("a", turn, "first"))
		first := f.claim(turnQueue)
		f.admit(message("a", turn, "second"), message("a", skip, "hidden"), message("a", record, "aside"), message("a", job, "audit"), message("a", turn, "third"))
		f.equal(len(f.claimNow(turnQueue)), 0)
		f.equal(f.session("a").GetTurnState(), sessionv1.TurnState_TURN_STATE_RUNNING)
		f.equal(texts(first), []string{"before", "first"})

		f.finish(first, reply("found it"))
		next := f.claim(turnQueue)
		f.equal(texts(next), []string{"second", "aside", "third"})
		f.equal(next.GetSession().GetLastTurn().GetReply(), "found it")
		f.finish(next, reply(""))
		f.equal(f.session("a").GetTurnState(), sessionv1.TurnState_TURN_STATE_IDLE)
		f.equal(texts(f.claim("jobs")), []string{"audit"})
	})
}

func TestCallerKeepsItsOwnTurn(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		chat := message("a", turn, "chat")
		chat.OwnTurn = true
		f.admit(message("a", turn, "one"), chat, message("a", turn, "two"), message("a", turn, "three"))
		for _, want := range [][]string{{"one"}, {"chat"}, {"two", "three"}} {
			work := f.claim(turnQueue)
			f.equal(texts(work), want)
			f.finish(work, reply(""))
		}
	})
}

func TestInputIsFrozenAtTheFirstClaim(t *testing.T) {
	onEachRedis(t, Options{Backoff: time.Millisecond}, func(f fixture) {
		f.admit(about(message("a", turn, "first"), "triggered", 1))
		f.finish(f.claim(turnQueue), retry("busy"))
		f.admit(about(message("a", record, "later"), "acknowledged", 2), message("a", turn, "follow-up"))

		again := f.claim(turnQueue)
		f.equal(texts(again), []string{"first"})
		f.equal(again.GetAttempt(), int32(2))
		f.equal(again.GetSession().GetIncident().GetStatus(), "triggered")
		f.finish(again, reply(""))
		f.equal(texts(f.claim(turnQueue)), []string{"later", "follow-up"})
	})
}

func TestLargeBacklogOfRecordsIsBounded(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		var backlog []*sessionv1.Admission
		for range 300 {
			backlog = append(backlog, message("a", record, strings.Repeat("x", 8<<10)))
		}
		f.admit(message("a", turn, "oldest"))
		f.admit(backlog...)
		work := f.claim(turnQueue)
		f.equal(texts(work)[0], "oldest")
		f.equal(len(work.GetEvents())+int(work.GetOmittedEvents()), 301)
		f.equal(work.GetEvents()[len(work.GetEvents())-1].GetSequence(), int64(301))
		if len(work.GetEvents()) > 130 {
			f.Errorf("the turn has %d events of 8 KiB", len(work.GetEvents()))
		}
	})
}

func TestLostLeaseCannotWrite(t *testing.T) {
	onEachRedis(t, shortLease(), func(f fixture) {
		f.admit(routed(message("a", turn, ""), "notes"))
		stale := f.claim(turnQueue)
		f.report(stale, &sessionv1.Progress{Number: 1, Checkpoint: []byte("task-1")})
		current := f.claim(turnQueue)
		f.equal(string(current.GetCheckpoint()), "task-1")

		held, err := f.Heartbeat(f.Context(), agent, []*sessionv1.Lease{stale.GetLease(), current.GetLease()})
		testkit.Must(f, err)
		f.equal(held, []*sessionv1.LeaseStatus{{}, {Held: true}})
		f.equal(f.report(stale, &sessionv1.Progress{Number: 2, Events: said("late")}), false)
		f.equal(f.finish(stale, reply("stale")), false)
		f.equal(f.finish(current, reply("current")), true)
		f.equal(f.finish(current, reply("twice")), false)

		f.equal(f.kinds("a"), []string{"message", "turn_started", "postponed", "turn_started", "turn_ended"})
		notes := f.claimNow("notes")
		f.equal(len(notes), 1)
		f.equal(notes[0].GetEvents()[0].GetTurnEnded().GetReply(), "current")
	})
}

func TestTurnRestartsThreeTimesAndThenSaysSo(t *testing.T) {
	onEachRedis(t, shortLease(), func(f fixture) {
		f.admit(routed(message("a", turn, ""), "notes"))
		for attempt := range int32(4) {
			f.equal(f.claim(turnQueue).GetAttempt(), attempt+1)
		}
		testkit.Eventually(f, "the turn is given up", func() bool { return len(f.claimNow(turnQueue)) == 0 && f.session("a").GetTurns() == 1 })
		f.equal(f.claim("notes").GetEvents()[0].GetTurnEnded(),
			&sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_FAILED, Reason: "its worker stopped answering 4 times"})
	})
}

func TestReattachingIsNoRestart(t *testing.T) {
	onEachRedis(t, shortLease(), func(f fixture) {
		f.admit(message("a", turn, ""))
		f.report(f.claim(turnQueue), &sessionv1.Progress{Number: 1, Checkpoint: []byte("task")})
		for attempt := range int32(5) {
			f.equal(f.claim(turnQueue).GetAttempt(), attempt+2)
		}
	})
}

func TestRetriesBackOffAndEndInAVisibleFailure(t *testing.T) {
	onEachRedis(t, Options{Backoff: 10 * time.Millisecond}, func(f fixture) {
		f.admit(routed(message("a", turn, ""), "notes", "chat"))
		var last *sessionv1.Work
		for range maxTurnFailures {
			last = f.claim(turnQueue)
			f.finish(last, retry("connection refused"))
		}
		if waited := last.GetElapsed().AsDuration(); waited < 63*8*time.Millisecond-10*time.Millisecond {
			f.Errorf("six waits took only %s", waited)
		}
		for _, queue := range []string{"notes", "chat"} {
			f.equal(f.claim(queue).GetEvents()[0].GetTurnEnded().GetReason(), "connection refused (tried 7 times)")
		}
		f.equal(strings.Count(strings.Join(f.kinds("a"), " "), "postponed"), 1)
	})
}

func TestHoldCountsNoFailure(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(message("a", turn, ""))
		for range 2 * maxTurnFailures {
			held := retry("rate limit")
			held.GetRetry().Hold = durationpb.New(time.Millisecond)
			f.finish(f.claim(turnQueue), held)
		}
		f.equal(f.session("a").GetTurns(), int32(0))
	})
}

func TestDeliveriesAreOrderedPerSessionAndSink(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		for _, text := range []string{"one", "two"} {
			f.admit(routed(message("a", turn, ""), "slow", "fast"))
			f.finish(f.claim(turnQueue), reply(text))
		}
		blocked := f.claimNow("slow")
		f.equal(len(blocked), 1)

		first := f.claim("fast")
		f.finish(first, &sessionv1.Result{Kind: &sessionv1.Result_Done{Done: &sessionv1.Done{Receipt: "r1", Memory: []byte("thread")}}})
		second := f.claim("fast")
		f.equal(second.GetEvents()[0].GetTurnEnded().GetReply(), "two")
		f.equal(string(second.GetMemory()), "thread")
		if first.GetLease().GetWorkId() == blocked[0].GetLease().GetWorkId() {
			f.Error("two sinks share a delivery id")
		}
	})
}

func TestMessageWithoutARouteUsesTheIncidents(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(about(routed(message("a", record, ""), "notes"), "triggered", 1))
		f.admit(routed(message("a", turn, "a chat goes nowhere else")), message("a", turn, "from a job"))
		f.finish(f.claim(turnQueue), reply("private"))
		f.finish(f.claim(turnQueue), reply("public"))
		f.equal(f.claim("notes").GetEvents()[0].GetTurnEnded().GetReply(), "public")
	})
}

func TestDeadLetterFreesItsLaneAndCanBeRedriven(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(message("a", job, "bad"), message("a", job, "good"))
		bad := f.claim("jobs")
		f.finish(bad, fail("no such user"))
		letters, err := f.DeadLetters(f.Context(), agent)
		testkit.Must(f, err)
		f.equal([]string{letters[0].GetWorkId(), letters[0].GetKey(), letters[0].GetReason()}, []string{bad.GetLease().GetWorkId(), "a", "no such user"})

		testkit.Must(f, f.Redrive(f.Context(), agent, letters[0].GetWorkId()))
		f.equal(fault.Is(f.Redrive(f.Context(), agent, letters[0].GetWorkId()), fault.NotFound), true)
		for _, want := range []string{"good", "bad"} {
			work := f.claim("jobs")
			f.equal(texts(work), []string{want})
			f.finish(work, reply(""))
		}
		f.equal(f.session("a").GetDeadLetters(), int32(0))
		f.equal(len(f.claimNow("jobs")), 0)
	})
}

func TestUrgentFirstWithinTheLimit(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		low, urgent := message("low", turn, ""), message("urgent", turn, "")
		low.Priority, urgent.Priority = 5, 1
		f.admit(low, message("normal", turn, ""), urgent)
		for _, want := range []string{"urgent", "normal", "low"} {
			claim := Claim{Agents: []string{agent}, Queue: turnQueue, Max: 10, Limit: 1}
			work, err := f.Claim(f.Context(), claim)
			testkit.Must(f, err)
			f.equal(len(work), 1)
			f.equal(work[0].GetSession().GetKey(), want)
			over, _ := f.Claim(f.Context(), claim)
			f.equal(len(over), 0)
			f.finish(work[0], reply(""))
		}
	})
}

func TestAppendIsSafeToRepeat(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(message("a", turn, ""))
		work := f.claim(turnQueue)
		for _, number := range []int64{1, 1, 2, 1} {
			f.equal(f.report(work, &sessionv1.Progress{Number: number, Events: said("hello")}), true)
		}
		f.equal(f.kinds("a"), []string{"message", "turn_started", "agent_message", "agent_message"})
	})
}

func said(text string) []*sessionv1.Event {
	return []*sessionv1.Event{{Kind: &sessionv1.Event_AgentMessage{AgentMessage: &sessionv1.AgentMessage{Text: text}}}}
}

func TestInputOfAFailedTurnReachesTheNextOne(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		failed := reply("")
		failed.GetDone().Turn.Outcome = sessionv1.Outcome_OUTCOME_FAILED
		f.admit(message("a", record, "do not restart"), message("a", turn, "one"))
		f.finish(f.claim(turnQueue), fail("401"))
		f.admit(message("a", turn, "two"))
		f.finish(f.claim(turnQueue), failed)
		f.admit(message("a", turn, "three"))
		third := f.claim(turnQueue)
		f.equal(texts(third), []string{"do not restart", "one", "two", "three"})
		f.finish(third, reply(""))
		f.admit(message("a", turn, "four"))
		f.equal(texts(f.claim(turnQueue)), []string{"four"})
	})
}

func TestJobThatKillsItsWorkerBecomesADeadLetter(t *testing.T) {
	onEachRedis(t, shortLease(), func(f fixture) {
		f.admit(message("a", job, ""))
		for range maxOtherRestarts + 1 {
			f.report(f.claim("jobs"), &sessionv1.Progress{Number: 1, Checkpoint: []byte("target")})
		}
		testkit.Eventually(f, "it is given up", func() bool { return len(f.claimNow("jobs")) == 0 && f.session("a").GetDeadLetters() == 1 })
	})
}
