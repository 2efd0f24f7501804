package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/worker"
)

// Route is one agent's queue and the sink that it feeds.
type Route struct {
	Agent, Queue string
	Sink         Sink
	// Concurrency is how many sessions' deliveries are under way at once.
	Concurrency int
}

// Run delivers what comes on the route until ctx ends.
func Run(ctx context.Context, env *host.Env, route Route) error {
	return env.Work(ctx, worker.Options{Agent: route.Agent, Queue: route.Queue, Concurrency: route.Concurrency},
		func(leased context.Context, work *worker.Work) error {
			a := &attempt{env: env, sink: route.Sink, work: work, outcome: &Outcome{
				ID: work.ID(), Session: work.GetSession(), Event: work.GetEvents()[0], Thread: string(work.GetMemory()), redactor: env.Redactor,
				Link: env.Config.ConsoleLink(route.Agent, work.GetSession().GetKey()),
			}}
			// Session masked with the secrets that it holds; these may be others.
			env.Redactor.Message(a.outcome.Event)
			env.Redactor.Message(a.outcome.Session.GetIncident())
			return a.deliver(leased, ctx)
		})
}

// An attempt is one try at one delivery. Its checkpoint lists every target that
// an earlier attempt may have posted to.
type attempt struct {
	env     *host.Env
	sink    Sink
	work    *worker.Work
	outcome *Outcome
}

// deliver works within the lease, and cleans up within the service's lifetime.
func (a *attempt) deliver(ctx, lifetime context.Context) error {
	target, err := a.sink.Target(ctx, a.outcome)
	if errors.Is(err, ErrFetched) {
		return a.finish(err.Error())
	}
	if err != nil {
		return err
	}
	searchable, canSearch := a.sink.(Searchable)
	if !canSearch {
		return a.post(ctx, target, time.Now())
	}

	tried := strings.Fields(string(a.work.GetCheckpoint()))
	if receipt, found, err := a.findEarlier(ctx, searchable, tried); err != nil {
		return err
	} else if found {
		return a.finish(receipt)
	}
	began := time.Now()
	if !slices.Contains(tried, target) {
		tried = append(tried, target)
	}
	if err := a.work.SaveCheckpoint(ctx, []byte(strings.Join(tried, " "))); err != nil {
		return err
	}
	err = a.post(ctx, target, began)
	if fault.RetryAfter(err) > 0 {
		// Nothing was taken, so the next attempt has no more to look for than this one.
		return cmp.Or(a.work.SaveCheckpoint(ctx, a.work.GetCheckpoint()), err)
	}
	if err != nil && (errors.Is(err, worker.ErrLeaseLost) || errors.Is(a.work.Append(lifetime), worker.ErrLeaseLost)) {
		a.withdraw(lifetime, searchable, target)
	}
	return err
}

// findEarlier waits until the last attempt's post has landed or never will, and
// then looks wherever one may be.
func (a *attempt) findEarlier(ctx context.Context, sink Searchable, tried []string) (receipt string, found bool, err error) {
	if len(tried) == 0 {
		return "", false, nil
	}
	select {
	case <-time.After(a.work.GetLeaseDuration().AsDuration() - a.work.GetCheckpointAge().AsDuration()):
	case <-ctx.Done():
		return "", false, ctx.Err()
	}
	for _, target := range tried {
		receipts, err := sink.Find(ctx, target, a.outcome)
		switch {
		case len(receipts) > 0:
			return receipts[0], true, nil
		case fault.Final(err):
			// A second copy is better than none.
			a.env.Logger.WarnContext(ctx, "cannot look for an earlier copy, so posting again", "work", a.outcome.ID, "error", err)
		case err != nil:
			return "", false, err
		}
	}
	return "", false, nil
}

// post has a deadline that falls before the lease ends. Nothing else interrupts
// it, not even a shutdown: a post that is cut off leaves its fate unknown.
func (a *attempt) post(ctx context.Context, target string, began time.Time) error {
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), began.Add(a.work.GetLeaseDuration().AsDuration()*8/10))
	defer cancel()
	receipt, err := a.sink.Post(ctx, target, a.outcome)
	if err != nil {
		return err
	}
	return a.finish(receipt)
}

func (a *attempt) finish(receipt string) error {
	return a.work.Finish(&sessionv1.Done{Receipt: receipt, Memory: []byte(cmp.Or(a.outcome.Thread, receipt))})
}
