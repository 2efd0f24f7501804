package telemetry

import (
	"context"
	"io"
	"log/slog"

	"go.opentelemetry.io/otel/trace"

	"github.com/incidentmesh/incidentmesh/internal/redact"
)

// NewLogger returns a logger whose lines carry their trace id and no secrets.
func NewLogger(out io.Writer, level slog.Level, asJSON bool, redactor *redact.Redactor) *slog.Logger {
	mask := func(_ []string, attr slog.Attr) slog.Attr {
		if _, isError := attr.Value.Any().(error); isError || attr.Value.Kind() == slog.KindString {
			return slog.String(attr.Key, redactor.String(attr.Value.String()))
		}
		return attr
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: mask}
	if asJSON {
		return slog.New(tracedHandler{slog.NewJSONHandler(out, options)})
	}
	return slog.New(tracedHandler{slog.NewTextHandler(out, options)})
}

type tracedHandler struct{ slog.Handler }

func (h tracedHandler) Handle(ctx context.Context, record slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()))
	}
	return h.Handler.Handle(ctx, record)
}

func (h tracedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return tracedHandler{h.Handler.WithAttrs(attrs)}
}

func (h tracedHandler) WithGroup(name string) slog.Handler {
	return tracedHandler{h.Handler.WithGroup(name)}
}
