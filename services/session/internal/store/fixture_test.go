package store

import (
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/testing/protocmp"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/redisconn"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

const (
	agent = "responder"

	turn   = sessionv1.Action_ACTION_TURN
	job    = sessionv1.Action_ACTION_JOB
	record = sessionv1.Action_ACTION_RECORD
	skip   = sessionv1.Action_ACTION_SKIP
)

type fixture struct {
	*testing.T
	*Store
	redis redis.UniversalClient
}

// onEachRedis runs a test on the Redis that dev embeds and on a real one.
func onEachRedis(t *testing.T, options Options, test func(f fixture)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(open(t, "standalone", testkit.EmbeddedRedis(t), options))
	})
	t.Run("real", func(t *testing.T) {
		t.Parallel()
		test(open(t, "standalone", testkit.StartRedis(t).URL(), options))
	})
}

func open(t *testing.T, mode, url string, options Options) fixture {
	client, err := redisconn.Open(mode, url)
	testkit.Must(t, err)
	f := fixture{t, New(client, options), client}
	testkit.Must(t, f.Open(t.Context(), []string{agent}))
	var listening sync.WaitGroup
	listening.Go(func() { f.Listen(t.Context()) })
	t.Cleanup(func() {
		listening.Wait()
		testkit.Must(t, client.Close())
	})
	return f
}

func message(key string, action sessionv1.Action, text string) *sessionv1.Admission {
	return &sessionv1.Admission{Key: key, Queue: "jobs", Message: &sessionv1.Message{Source: "test", Id: rand.Text(), Action: action, Text: text}}
}

func routed(admission *sessionv1.Admission, queues ...string) *sessionv1.Admission {
	admission.Route = &sessionv1.Route{Queues: queues}
	return admission
}

func (f fixture) admit(admissions ...*sessionv1.Admission) []*sessionv1.Admitted {
	f.Helper()
	results, err := f.Admit(f.Context(), agent, nil, admissions)
	testkit.Must(f, err)
	return results
}

func (f fixture) claimNow(queue string) []*sessionv1.Work {
	f.Helper()
	work, err := f.Claim(f.Context(), Claim{Agents: []string{agent}, Queue: queue, Max: 100})
	testkit.Must(f, err)
	return work
}

// claim waits for one piece of work.
func (f fixture) claim(queue string) *sessionv1.Work {
	f.Helper()
	work, err := f.Claim(f.Context(), Claim{Agents: []string{agent}, Queue: queue, Max: 1, Wait: testkit.Patience})
	if len(work) != 1 {
		f.Fatalf("claimed %d from %s: %v", len(work), queue, err)
	}
	return work[0]
}

func (f fixture) finish(work *sessionv1.Work, result *sessionv1.Result) bool {
	f.Helper()
	result.Lease = work.GetLease()
	held, err := f.Finish(f.Context(), agent, []*sessionv1.Result{result})
	testkit.Must(f, err)
	return held[0].GetHeld()
}

func (f fixture) report(work *sessionv1.Work, progress *sessionv1.Progress) bool {
	f.Helper()
	progress.Lease = work.GetLease()
	held, err := f.Append(f.Context(), agent, []*sessionv1.Progress{progress})
	testkit.Must(f, err)
	return held[0].GetHeld()
}

func (f fixture) session(key string) *sessionv1.Session {
	f.Helper()
	session, err := f.Session(f.Context(), agent, key)
	testkit.Must(f, err)
	return session
}

// kinds lists the kinds of a session's events.
func (f fixture) kinds(key string) []string {
	f.Helper()
	events, _, err := f.Events(f.Context(), agent, key, 0)
	testkit.Must(f, err)
	var kinds []string
	for _, event := range events {
		kinds = append(kinds, kindOf(event))
	}
	return kinds
}

func (f fixture) watch(key string, after int64) <-chan *sessionv1.Event {
	events := make(chan *sessionv1.Event, 1000)
	ctx, cancel := context.WithCancel(f.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		_ = f.Watch(ctx, agent, key, after, func(event *sessionv1.Event) error { events <- event; return nil })
	})
	f.Cleanup(func() { cancel(); watching.Wait() })
	return events
}

func (f fixture) equal(got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		f.Fatalf("(-want +got):\n%s", diff)
	}
}

func kindOf(event *sessionv1.Event) string {
	m := event.ProtoReflect()
	return string(m.WhichOneof(m.Descriptor().Oneofs().ByName("kind")).Name())
}

func texts(work *sessionv1.Work) []string {
	var all []string
	for _, event := range work.GetEvents() {
		all = append(all, event.GetMessage().GetText())
	}
	return all
}

func reply(text string) *sessionv1.Result {
	return &sessionv1.Result{Kind: &sessionv1.Result_Done{Done: &sessionv1.Done{
		Turn: &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_COMPLETED, Reply: text},
	}}}
}

func retry(reason string) *sessionv1.Result {
	return &sessionv1.Result{Kind: &sessionv1.Result_Retry{Retry: &sessionv1.Retry{Reason: reason}}}
}

func fail(reason string) *sessionv1.Result {
	return &sessionv1.Result{Kind: &sessionv1.Result_Fail{Fail: &sessionv1.Fail{Reason: reason}}}
}

// shortLease is for tests that let a lease run out.
func shortLease() Options { return Options{Lease: 50 * time.Millisecond} }

// leftBehind lists the keys that neither expire nor are of a fixed size.
func (f fixture) leftBehind() []string {
	lasting := regexp.MustCompile(`\}:(seen:.*|agent|queues|recent|starts)$`)
	return slices.DeleteFunc(f.redis.Keys(f.Context(), root(agent)+"*").Val(), lasting.MatchString)
}
