package telemetry

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
)

// Metrics keeps the metrics of all the services in a process.
type Metrics struct {
	metric.MeterProvider
	// Handler serves them in Prometheus's format.
	http.Handler
	// Stop sends what is left.
	Stop func(context.Context) error
}

// NoMetrics returns metrics that record nothing.
func NoMetrics() *Metrics { return &Metrics{MeterProvider: noop.NewMeterProvider()} }

// StartMetrics also exports them, if an OTEL_* variable names an exporter or an endpoint.
func StartMetrics(ctx context.Context, service string) (*Metrics, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, scrapedErr := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	described, resourceErr := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.instance.id", uuid.NewString())), resource.WithFromEnv())
	if err := errors.Join(scrapedErr, resourceErr); err != nil {
		return nil, err
	}
	options := []sdkmetric.Option{sdkmetric.WithReader(scraped), sdkmetric.WithResource(described)}
	if exported("METRICS") {
		pushed, err := autoexport.NewMetricReader(ctx)
		if err != nil {
			return nil, err
		}
		options = append(options, sdkmetric.WithReader(pushed))
	}
	provider := sdkmetric.NewMeterProvider(options...)
	return &Metrics{provider, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), provider.Shutdown}, nil
}

// exported is false until a variable names where a signal goes, unlike the SDK's default.
func exported(signal string) bool {
	named := os.Getenv("OTEL_"+signal+"_EXPORTER") + os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") + os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_ENDPOINT")
	return named != "" && !strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true")
}
