package store

import (
	"testing"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func asTask(key, id, text string) *sessionv1.Admission {
	admission := routed(message(key, turn, text))
	admission.Task, admission.OwnTurn, admission.MayAnswer = &sessionv1.TaskRef{Id: id, Caller: "bot", Conversation: "c"}, true, true
	return admission
}

func asking(question string) *sessionv1.Result {
	result := reply(question)
	result.GetDone().Turn.Outcome, result.GetDone().Turn.Continuation = sessionv1.Outcome_OUTCOME_NEEDS_HUMAN, []byte("resume here")
	return result
}

func (f fixture) state(id string) string {
	f.Helper()
	task, err := f.Task(f.Context(), agent, &sessionv1.GetTaskRequest{Id: id})
	testkit.Must(f, err)
	return stateName(task.GetState())
}

func (f fixture) stop(key, id string) []string {
	f.Helper()
	ids, err := f.Stop(f.Context(), agent, &sessionv1.StopRequest{Key: key, Id: id, Actor: &sessionv1.Actor{Id: "bot"}})
	testkit.Must(f, err)
	return ids
}

func TestTaskIsATurnAndThoseThatResumeIt(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		id := f.admit(asTask("a", "", "why?"))[0].GetTaskId()
		f.equal(f.state(id), "queued")
		first := f.claim(turnQueue)
		f.equal(f.state(id), "running")
		f.finish(first, asking("Which region?"))
		f.equal(f.state(id), "waiting")

		f.admit(asTask("a", "", "another matter"))
		other := f.claim(turnQueue)
		f.equal(other.GetResumes(), (*sessionv1.TurnEnded)(nil))
		f.finish(other, reply("done"))

		f.equal(f.admit(asTask("a", id, "eu-1"))[0].GetTaskId(), id)
		resumed := f.claim(turnQueue)
		f.equal(string(resumed.GetResumes().GetContinuation()), "resume here")
		f.finish(resumed, reply("A lock."))
		f.equal(f.state(id), "completed")
		f.equal(f.admit(asTask("a", id, "more"))[0].GetRefusal(), "the task has ended")
		f.equal(f.admit(asTask("b", id, "more"))[0].GetRefusal(), "there is no such task")
	})
}

func TestNoteAnswersOnlyAQuestionThatWentItsWay(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		note := func(queue string) bool {
			admission := routed(message("a", record, "eu-1"), queue)
			admission.MayAnswer = true
			return f.admit(admission)[0].GetAnswer()
		}
		f.admit(routed(message("a", turn, ""), "notes"))
		f.equal(note("notes"), false)
		f.finish(f.claim(turnQueue), asking("Which region?"))
		f.equal([]bool{note("elsewhere"), note("notes"), note("notes")}, []bool{false, true, false})
	})
}

func TestStopEndsQueuedTurnsAndTellsTheWorkerOfARunningOne(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		tasks := f.admit(asTask("a", "", "1"), asTask("a", "", "2"), asTask("a", "", "3"))
		running := f.claim(turnQueue)
		f.equal(f.stop("a", tasks[1].GetTaskId()), []string{tasks[1].GetWorkId()})
		f.equal(f.state(tasks[1].GetTaskId()), "canceled")

		f.stop("a", tasks[0].GetWorkId())
		statuses, err := f.Heartbeat(f.Context(), agent, []*sessionv1.Lease{running.GetLease()})
		testkit.Must(f, err)
		f.equal(statuses[0], &sessionv1.LeaseStatus{Held: true, Stop: "stopped by bot"})
		f.finish(running, reply("too late"))

		last := f.claim(turnQueue)
		f.equal(texts(last), []string{"3"})
		f.finish(last, asking("Sure?"))
		f.stop("a", tasks[2].GetTaskId())
		f.equal(f.claim(turnQueue).GetStop(), "stopped by bot")
	})
}

func TestTasksExpireWithTheirSession(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(asTask("a", "", "1"), asTask("a", "", "2"))
		f.finish(f.claim(turnQueue), reply("done"))
		_, err := f.Expire(f.Context(), []string{agent}, 0)
		testkit.Must(f, err)
		f.equal(f.redis.Keys(f.Context(), "*task*").Val(), []string{})
	})
}
