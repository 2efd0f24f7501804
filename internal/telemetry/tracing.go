// Package telemetry sets up traces, metrics and logs for a process.
package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Tracing exports the spans of all the services in a process.
type Tracing struct {
	// Nil when nothing is exported.
	processor sdktrace.SpanProcessor
	resource  *resource.Resource
}

// StartTracing follows the OTEL_* variables. Unlike the SDK's default, it
// exports nothing until one of them names an exporter or an endpoint.
func StartTracing(ctx context.Context) (*Tracing, error) {
	if !exported("TRACES") {
		return &Tracing{}, nil
	}
	exporter, exporterErr := autoexport.NewSpanExporter(ctx)
	described, resourceErr := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err := errors.Join(exporterErr, resourceErr); err != nil {
		return nil, err
	}
	return &Tracing{processor: sdktrace.NewBatchSpanProcessor(exporter), resource: described}, nil
}

// Provider returns a provider whose spans carry the service's name, so that a
// trace reads the same whether or not the services share a process.
func (t *Tracing) Provider(service string) trace.TracerProvider {
	if t.processor == nil {
		return noop.NewTracerProvider()
	}
	// The later of two values wins, so OTEL_SERVICE_NAME overrides ours.
	attributes := append([]attribute.KeyValue{attribute.String("service.name", service)}, t.resource.Attributes()...)
	return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(t.processor), sdktrace.WithResource(resource.NewSchemaless(attributes...)))
}

// Stop sends the spans that are left.
func (t *Tracing) Stop(ctx context.Context) error {
	if t.processor == nil {
		return nil
	}
	return t.processor.Shutdown(ctx)
}
