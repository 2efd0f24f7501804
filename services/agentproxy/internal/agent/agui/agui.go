// Package agui runs turns on an agent that speaks AG-UI, as Cutover does: a session
// is one thread, and each turn a run that is sent the whole history.
package agui

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/template"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/worker"
)

const maxHistoryBytes = 16 << 20

// Agent is one AG-UI agent.
type Agent struct {
	name     string
	env      *host.Env
	config   *configv1.Agui
	http     *http.Client
	sessions sessionv1.SessionServiceClient
	payload  *template.Template
	headers  map[string]*template.Template
}

// New returns the agent, and reports every mistake in its templates.
func New(env *host.Env, name string, settings *configv1.Agui) (*Agent, error) {
	a := &Agent{
		name: name, env: env, config: settings, http: env.Credentials().Client(settings.GetAuth(), settings.GetUrl()),
		sessions: sessionv1.NewSessionServiceClient(env.SessionConn), headers: map[string]*template.Template{},
	}
	at := env.Config.At("agents", name, "agui")
	var err error
	a.payload, err = a.parse(at.At("payload"), settings.GetPayload(), template.JSON)
	for _, header := range slices.Sorted(maps.Keys(settings.GetHeaders())) {
		parsed, parseErr := a.parse(at.At("headers", header), settings.GetHeaders()[header], template.Strict)
		a.headers[header], err = parsed, errors.Join(err, parseErr)
	}
	return a, err
}

// Describe implements [agent.Agent]. AG-UI has no card, so it only sees who answers.
func (a *Agent) Describe(ctx context.Context) (*agentproxyv1.DescribeAgentResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodOptions, a.config.GetUrl(), nil)
	if err != nil {
		return nil, err
	}
	answer, err := egress.Exchange(a.http, req)
	if answer.Status == 0 {
		return nil, fmt.Errorf("cannot call the agent: %w", err)
	}
	return &agentproxyv1.DescribeAgentResponse{
		Name: a.name, Protocol: "AG-UI, " + cmp.Or(a.config.GetDialect(), "standard") + " dialect",
		Description: fmt.Sprintf("Its address answers OPTIONS with HTTP %d. Only a message can tell more.", answer.Status),
	}, nil
}

// Run implements [agent.Agent]. A run cannot be picked up again, so it saves no checkpoint.
func (a *Agent) Run(ctx context.Context, turn *agent.Turn) (*sessionv1.TurnEnded, error) {
	history, body, header, err := a.prepare(ctx, turn)
	if err != nil {
		return nil, err
	}
	approved, err := turn.Approved(ctx)
	if err != nil {
		return nil, err
	}
	a.addRun(body, turn, history, approved)

	r := newReader(turn, history, a.env.Redactor, approved)
	mayHaveRun, err := a.post(ctx, protocol.JSON(body), header, func(events io.Reader) error { return r.read(ctx, events) })
	switch {
	case err == nil:
		return r.ended, nil
	case len(r.unanswered) == 0 || ctx.Err() != nil:
		return nil, err
	case mayHaveRun:
		return nil, fault.New(fault.Refused, "%w: %w", worker.ErrOutcomeUnknown, err)
	default:
		return nil, cmp.Or(turn.Report(ctx, &sessionv1.Progress{CallsStarted: new(false)}), err)
	}
}

func (a *Agent) prepare(ctx context.Context, turn *agent.Turn) (*agent.History, object, http.Header, error) {
	history, err := agent.LoadHistory(ctx, a.sessions, a.env.Redactor, turn, agent.Intake{Attached: (*sessionv1.Message).GetAttachments, Takes: func(attachment *sessionv1.Attachment) bool {
		return !a.cutover() && protocol.IsMedia(attachment)
	}})
	if err != nil {
		return nil, nil, nil, err
	}
	if history.Bytes() > maxHistoryBytes {
		return nil, nil, nil, fault.New(fault.Refused, "the conversation is larger than %d MiB, and an AG-UI agent is sent all of it; start a new one", maxHistoryBytes>>20)
	}
	body, header, err := a.render(ctx, turn, history)
	return history, body, header, err
}

// Cancel implements [agent.Canceler]. An agent may refuse every later run while an
// interrupt has no answer.
func (a *Agent) Cancel(ctx context.Context, turn *agent.Turn) {
	if len(askedBy(turn).Interrupts) == 0 || turn.GetCallsStarted() {
		return
	}
	if history, body, header, err := a.prepare(ctx, turn); err == nil {
		a.addRun(body, turn, history, nil)
		// The turn ends as stopped, whatever the agent says.
		_, _ = a.post(ctx, protocol.JSON(body), header, func(events io.Reader) error { _, err := io.Copy(io.Discard, events); return err })
	}
}

// post sends a run and reads its events. Once those have begun, any error is final.
func (a *Agent) post(ctx context.Context, body []byte, header http.Header, read func(io.Reader) error) (mayHaveRun bool, err error) {
	limit := a.config.GetIdleTimeout().AsDuration()
	calling, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	idle := time.AfterFunc(limit, func() { hangUp(fault.New(fault.Refused, "the agent sent nothing for %s", limit)) })
	defer idle.Stop()
	defer func() {
		if cause := context.Cause(calling); err != nil && cause != nil {
			err = cause
		}
	}()
	var wrote atomic.Bool
	traced := httptrace.WithClientTrace(calling, &httptrace.ClientTrace{WroteHeaders: func() { wrote.Store(true) }})
	req, err := http.NewRequestWithContext(traced, http.MethodPost, a.config.GetUrl(), bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	req.Header = header
	resp, err := a.http.Do(req)
	if err != nil {
		return wrote.Load(), fmt.Errorf("cannot call the agent: %w", egress.Explain(err))
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode >= 300 {
		said, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
		detail := text.Clip(a.env.Redactor.String(strings.Join(strings.Fields(string(text.Decode(said))), " ")), 300)
		return resp.StatusCode >= 500, fault.New(fault.KindOfHTTP(resp.StatusCode), "%s", strings.TrimSuffix(fmt.Sprintf("the agent answered HTTP %d: %s", resp.StatusCode, detail), ": "))
	}
	return true, read(lively{resp.Body, func() { idle.Reset(limit) }})
}

// lively tells of each read, since a heartbeat is bytes but no event.
type lively struct {
	io.Reader
	onBytes func()
}

func (l lively) Read(into []byte) (int, error) {
	defer l.onBytes()
	return l.Reader.Read(into)
}
