// Package tracectx carries a trace through the queue, as part of the work.
package tracectx

import (
	"context"

	"go.opentelemetry.io/otel/propagation"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// From returns the trace that ctx is in, or nil if there is none.
func From(ctx context.Context) *sessionv1.TraceContext {
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	if len(headers) == 0 {
		return nil
	}
	return &sessionv1.TraceContext{Traceparent: headers["traceparent"], Tracestate: headers["tracestate"]}
}

// Continue returns ctx within the stored trace. A nil trace changes nothing.
func Continue(ctx context.Context, stored *sessionv1.TraceContext) context.Context {
	if stored == nil {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{
		"traceparent": stored.GetTraceparent(),
		"tracestate":  stored.GetTracestate(),
	})
}
