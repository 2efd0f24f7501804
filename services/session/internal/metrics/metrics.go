// Package metrics measures the work in session's queues.
package metrics

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// Work counts the attempts that end on this replica.
type Work struct {
	meter    metric.Meter
	ended    metric.Int64Counter
	duration metric.Float64Histogram
}

// New returns the instruments.
func New(provider metric.MeterProvider) (*Work, error) {
	meter := provider.Meter("incidentmesh/session")
	ended, endedErr := meter.Int64Counter("incidentmesh.work.ended", metric.WithDescription("Attempts at turns, jobs and deliveries, by how they ended."))
	duration, durationErr := meter.Float64Histogram("incidentmesh.work.duration", metric.WithUnit("s"),
		metric.WithDescription("The time from the first attempt to the end."), metric.WithExplicitBucketBoundaries(0.01, 0.1, 1, 5, 15, 60, 300, 900, 1800))
	return &Work{meter, ended, duration}, errors.Join(endedErr, durationErr)
}

// OnEnding counts one. Took is negative unless the work is over.
func (w *Work) OnEnding(agent, queue, outcome string, took time.Duration) {
	about := metric.WithAttributeSet(attribute.NewSet(attribute.String("agent", agent), attribute.String("queue", queue), attribute.String("outcome", outcome)))
	if w.ended.Add(context.Background(), 1, about); took >= 0 {
		w.duration.Record(context.Background(), took.Seconds(), about)
	}
}

// Observe reads the queues at each collection, so one that nobody claims shows too.
// Every replica reports the same values.
func (w *Work) Observe(queues sessionv1.QueueServiceServer) error {
	var problems []error
	var all []metric.Observable
	gauge := func(name, unit, description string) metric.Float64ObservableGauge {
		g, err := w.meter.Float64ObservableGauge("incidentmesh."+name, metric.WithUnit(unit), metric.WithDescription(description))
		all, problems = append(all, g), append(problems, err)
		return g
	}
	var (
		up        = gauge("redis.up", "", "1 while session can read Redis.")
		depth     = gauge("queue.depth", "{session}", "Sessions whose work on a queue is ready, delayed or running.")
		age       = gauge("queue.age", "s", "How long the oldest ready work has waited.")
		dead      = gauge("dead_letters", "{letter}", "Jobs and deliveries that were given up.")
		approvals = gauge("approvals.open", "{approval}", "Approvals that wait for a person.")
		paused    = gauge("agent.paused", "", "1 while an agent is paused.")
		throttled = gauge("agent.throttled", "", "1 while turns_per_hour lets no turn begin.")
	)
	_, err := w.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		status, err := queues.GetStatus(ctx, &sessionv1.GetStatusRequest{})
		o.ObserveFloat64(up, flag(err == nil))
		for _, a := range status.GetAgents() {
			agent := metric.WithAttributes(attribute.String("agent", a.GetAgent()))
			o.ObserveFloat64(dead, float64(a.GetDeadLetters()), agent)
			o.ObserveFloat64(approvals, float64(a.GetOpenApprovals()), agent)
			o.ObserveFloat64(paused, flag(a.GetPaused()), agent)
			o.ObserveFloat64(throttled, flag(a.GetThrottled()), agent)
			for _, q := range a.GetQueues() {
				queue := metric.WithAttributes(attribute.String("queue", q.GetName()))
				o.ObserveFloat64(age, q.GetAge().AsDuration().Seconds(), agent, queue)
				for state, count := range map[string]int32{"ready": q.GetReady(), "delayed": q.GetDelayed(), "running": q.GetRunning()} {
					o.ObserveFloat64(depth, float64(count), agent, queue, metric.WithAttributes(attribute.String("state", state)))
				}
			}
		}
		return nil
	}, all...)
	return errors.Join(append(problems, err)...)
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
