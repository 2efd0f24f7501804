package host

import (
	"context"

	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/worker"
)

// Work runs a handler on a queue until ctx ends. The kind of a fault decides
// whether the work is tried again, and its text is masked before it is stored.
func (e *Env) Work(ctx context.Context, options worker.Options, handle worker.Handler) error {
	options.Logger, options.TracerProvider, options.Secrets = e.Logger.With("agent", options.Agent), e.Tracing, e.Redactor.Held
	return worker.Run(ctx, e.SessionConn, options, func(ctx context.Context, work *worker.Work) error {
		err := e.Redactor.Error(handle(ctx, work))
		if fault.Final(err) {
			return worker.Permanent(err)
		}
		if wait := fault.RetryAfter(err); wait > 0 {
			return worker.Hold(wait, err)
		}
		return err
	})
}
