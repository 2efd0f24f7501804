package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

const (
	// A model may think this long between two chunks.
	idleTimeout     = 5 * time.Minute
	describeTimeout = 30 * time.Second
	maxDetailBytes  = 300
)

// A provider makes the calls to the endpoint, and records them by OpenTelemetry's GenAI conventions.
type provider struct {
	model    string
	options  []option.RequestOption
	redactor *redact.Redactor
	tracer   trace.Tracer
	tokens   metric.Int64Histogram
	duration metric.Float64Histogram
}

// An answer is what the model made of one request.
type answer struct {
	text                      strings.Builder
	calls                     []*sessionv1.ToolCall
	finish                    string
	inputTokens, outputTokens int64
	// The calls by their place in the stream, and the pieces of their arguments.
	byIndex   map[int64]*sessionv1.ToolCall
	arguments map[*sessionv1.ToolCall][]string
}

func newProvider(env *host.Env, config *configv1.Model) (*provider, error) {
	meter := env.Metering.Meter("incidentmesh/model")
	tokens, tokensErr := meter.Int64Histogram("gen_ai.client.token.usage", metric.WithUnit("{token}"),
		metric.WithDescription("Tokens in a request or its answer."), metric.WithExplicitBucketBoundaries(64, 256, 1024, 4096, 16384, 65536, 262144, 1048576))
	duration, durationErr := meter.Float64Histogram("gen_ai.client.operation.duration", metric.WithUnit("s"),
		metric.WithDescription("How long a model took."), metric.WithExplicitBucketBoundaries(0.16, 0.64, 2.56, 10.24, 40.96, 163.84))
	return &provider{
		model: config.GetName(), redactor: env.Redactor, tracer: env.Tracing.Tracer("incidentmesh/model"), tokens: tokens, duration: duration,
		// The SDK's client would read OPENAI_* variables, and its retries would not show in the session.
		options: []option.RequestOption{
			option.WithBaseURL(config.GetBaseUrl()), option.WithMaxRetries(0), option.WithHTTPClient(env.Credentials().Client(config.GetAuth(), config.GetBaseUrl())),
		},
	}, errors.Join(tokensErr, durationErr)
}

// describe tries the address and the credential, and uses no tokens.
func (p *provider) describe(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	models := openai.NewModelService(p.options...)
	page, err := models.List(ctx)
	switch err = p.explain(err); {
	case fault.Is(err, fault.NotFound):
		return "The provider lists no models, so only a message can tell more.", nil
	case err != nil:
		return "", err
	case slices.ContainsFunc(page.Data, func(m openai.Model) bool { return m.ID == p.model }):
		return "The provider lists this model.", nil
	default:
		return "The provider answers, but does not list this model.", nil
	}
}

// ask streams one answer, and passes on its text as it comes.
func (p *provider) ask(ctx context.Context, params openai.ChatCompletionNewParams, onText func(string) error) (*answer, error) {
	about := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.provider.name", "openai"), attribute.String("gen_ai.request.model", p.model),
	}
	ctx, span := p.tracer.Start(ctx, "chat "+p.model, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(about...))
	defer span.End()
	began := time.Now()
	a, err := p.stream(ctx, params, onText)
	if err != nil {
		span.SetStatus(codes.Error, "the request failed")
		p.duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(append(about, attribute.String("error.type", "_OTHER"))...))
		return nil, err
	}
	span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", a.inputTokens), attribute.Int64("gen_ai.usage.output_tokens", a.outputTokens),
		attribute.StringSlice("gen_ai.response.finish_reasons", []string{a.finish}))
	p.duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(about...))
	p.tokens.Record(ctx, a.inputTokens, metric.WithAttributes(append(about, attribute.String("gen_ai.token.type", "input"))...))
	p.tokens.Record(ctx, a.outputTokens, metric.WithAttributes(append(about, attribute.String("gen_ai.token.type", "output"))...))
	return a, nil
}

func (p *provider) stream(ctx context.Context, params openai.ChatCompletionNewParams, onText func(string) error) (*answer, error) {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	idle := time.AfterFunc(idleTimeout, func() { hangUp(fault.New(fault.Unavailable, "the model sent nothing for %s", idleTimeout)) })
	defer idle.Stop()
	completions := openai.NewChatCompletionService(p.options...)
	stream := completions.NewStreaming(ctx, params)
	defer func() { _ = stream.Close() }()

	a := &answer{byIndex: map[int64]*sessionv1.ToolCall{}, arguments: map[*sessionv1.ToolCall][]string{}}
	for stream.Next() {
		idle.Reset(idleTimeout)
		if err := onText(a.take(stream.Current())); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(context.Cause(ctx), p.explain(stream.Err())); err != nil {
		return nil, err
	}
	if a.finish == "" {
		return nil, fault.New(fault.Unavailable, "the model's stream ended before its answer did; base_url must be an OpenAI-compatible API that streams")
	}
	for _, call := range a.calls {
		call.Arguments = strings.Join(a.arguments[call], "")
	}
	return a, nil
}

// take returns the chunk's text. The SDK's accumulator drops chunks whose id changes,
// and joins calls that have the same index, and compatible providers send both.
func (a *answer) take(chunk openai.ChatCompletionChunk) string {
	a.inputTokens, a.outputTokens = max(a.inputTokens, chunk.Usage.PromptTokens), max(a.outputTokens, chunk.Usage.CompletionTokens)
	if len(chunk.Choices) == 0 {
		return ""
	}
	choice := chunk.Choices[0]
	for _, piece := range choice.Delta.ToolCalls {
		call := a.byIndex[piece.Index]
		if call == nil || (piece.ID != "" && piece.ID != call.GetId() && piece.Function.Name != "") {
			call = &sessionv1.ToolCall{Id: piece.ID}
			a.calls, a.byIndex[piece.Index] = append(a.calls, call), call
		}
		call.Name, a.arguments[call] = cmp.Or(call.GetName(), piece.Function.Name), append(a.arguments[call], piece.Function.Arguments)
	}
	a.finish = cmp.Or(choice.FinishReason, a.finish)
	said := choice.Delta.Content + choice.Delta.Refusal
	a.text.WriteString(said)
	return said
}

func (p *provider) explain(err error) error {
	if err == nil {
		return nil
	}
	refused, ok := errors.AsType[*openai.Error](err)
	if !ok {
		return fmt.Errorf("cannot call the model: %w", egress.Explain(err))
	}
	problem := fmt.Sprintf("the model's provider answered HTTP %d", refused.StatusCode)
	if refused.StatusCode == http.StatusUnauthorized {
		problem += ", so check api_key"
	}
	if detail := cmp.Or(refused.Message, refused.RawJSON()); detail != "" {
		problem += ": " + text.Clip(p.redactor.String(detail), maxDetailBytes)
	}
	kind := fault.KindOfHTTP(refused.StatusCode)
	// The person on call is waiting to hear, so a longer wait counts as a failure.
	if seconds, _ := strconv.Atoi(refused.Response.Header.Get("Retry-After")); kind == fault.Unavailable && seconds > 0 && seconds <= 60 {
		return fault.Later(time.Duration(seconds)*time.Second, "%s", problem)
	}
	return fault.New(kind, "%s", problem)
}
