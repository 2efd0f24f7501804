package store

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// ask ends a claimed turn with a request for one call, and returns its code.
func (f fixture) ask(work *sessionv1.Work, tool string, lasts time.Duration) string {
	f.Helper()
	request := &sessionv1.ApprovalRequest{Code: approval.NewCode(), ExpiresAt: timestamppb.New(time.Now().Add(lasts)), Calls: []*sessionv1.ToolCall{{Id: rand.Text(), Name: tool}}}
	f.equal(f.finish(work, &sessionv1.Result{Kind: &sessionv1.Result_Done{Done: &sessionv1.Done{
		Turn: &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_NEEDS_HUMAN, Approval: request},
	}}}), true)
	return request.GetCode()
}

func (f fixture) decide(code string, choice sessionv1.Choice) error {
	_, err := f.Decide(f.Context(), agent, "", &sessionv1.Decision{Code: code, Choice: choice})
	return err
}

func (f fixture) resolve(key string) {
	resolved := message(key, record, "")
	resolved.Update = &sessionv1.IncidentUpdate{Incident: &sessionv1.Incident{Status: "resolved"}}
	f.admit(resolved)
}

func TestApprovalIsDecidedOnceAndResumesFirst(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(routed(message("a", turn, "first"), "notes"))
		work := f.claim(turnQueue)
		f.admit(message("a", turn, "second"))
		code := f.ask(work, "restart", time.Hour)
		f.equal([]int{len(f.claimNow(turnQueue)), len(f.claimNow("notes"))}, []int{0, 1})

		var deciding sync.WaitGroup
		var decided atomic.Int32
		for range 8 {
			deciding.Go(func() {
				if f.decide(code, sessionv1.Choice_CHOICE_ALLOW_TOOL) == nil {
					decided.Add(1)
				}
			})
		}
		deciding.Wait()
		f.equal(decided.Load(), int32(1))
		work = f.claim(turnQueue)
		f.equal([]any{work.GetDecided().GetState(), len(work.GetEvents())}, []any{sessionv1.ApprovalState_APPROVAL_STATE_APPROVED, 0})

		f.ask(work, "restart", time.Hour)
		work = f.claim(turnQueue)
		f.equal(work.GetResumes().GetApproval().GetSettled(), true)
		f.ask(work, "drain", time.Millisecond)
		work = f.claim(turnQueue)
		f.equal(work.GetDecided().GetState(), sessionv1.ApprovalState_APPROVAL_STATE_EXPIRED)
		f.finish(work, reply(""))
		f.equal(texts(f.claim(turnQueue)), []string{"second"})
	})
}

func TestResolveVoidsUntilTheCallsStart(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		approved := func(key string) *sessionv1.Work {
			f.admit(message(key, turn, ""))
			testkit.Must(f, f.decide(f.ask(f.claim(turnQueue), "restart", time.Hour), sessionv1.Choice_CHOICE_ALLOW_ONCE))
			return f.claim(turnQueue)
		}
		isVoid := func(work *sessionv1.Work) bool {
			statuses, err := f.Append(f.Context(), agent, []*sessionv1.Progress{{Lease: work.GetLease(), Number: 1, CallsStarted: new(true)}})
			testkit.Must(f, err)
			return statuses[0].GetVoid()
		}
		late := approved("late")
		f.resolve("late")
		f.equal(isVoid(late), true)

		early := approved("early")
		f.equal(isVoid(early), false)
		f.resolve("early")
		f.finish(early, &sessionv1.Result{Kind: &sessionv1.Result_Release{}})
		f.equal(f.claim(turnQueue).GetCallsStarted(), true)

		f.admit(message("overtaken", turn, ""))
		overtaken := f.claim(turnQueue)
		f.resolve("overtaken")
		f.ask(overtaken, "restart", time.Hour)
		f.equal(f.claim(turnQueue).GetDecided().GetState(), sessionv1.ApprovalState_APPROVAL_STATE_VOID)
	})
}

func TestApprovalExpiresWithItsSession(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		findable := message("a", turn, "")
		findable.Findable = true
		f.admit(findable)
		f.ask(f.claim(turnQueue), "restart", time.Hour)
		_, err := f.Expire(f.Context(), []string{agent}, -time.Second)
		testkit.Must(f, err)
		f.equal(f.leftBehind(), []string{})
	})
}
