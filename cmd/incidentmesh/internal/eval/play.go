package eval

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/standin"
	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/mesh"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// noSecret stands in for the channel's signing secret, and is never set.
const noSecret = "INCIDENTMESH_EVAL_UNSIGNED"

// Result is how a case went.
type Result struct {
	Name     string   `json:"name"`
	Failures []string `json:"failures"`
	Seconds  float64  `json:"seconds"`
	Observed
}

// Play runs a case in a mesh that starts empty. An error is one of its failures.
func (c *Case) Play(ctx context.Context, options host.Options, agent string) *Result {
	none := []string{} // JSON would have null for nil.
	result, began := &Result{Name: c.Name, Observed: Observed{
		Decisions: none, Outcomes: none, Replies: none, Tools: none, Asked: none, Calls: []Call{}, Reasons: none,
	}}, time.Now()
	err := withMesh(ctx, options, agent, func(ctx context.Context, p *player) error {
		for _, s := range c.steps {
			if s.incident.ID != "" {
				p.pager.Put(s.incident, c.alerts...)
			}
			if err := p.play(ctx, s, &result.Observed); err != nil {
				return err
			}
		}
		return nil
	})
	if result.Failures = c.unmet(&result.Observed); err != nil {
		result.Failures = []string{status.Convert(err).Message()}
	}
	result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	return result
}

type player struct {
	pager    *sandbox.Sandbox
	webhooks ingressv1.WebhookServiceClient
	sessions sessionv1.SessionServiceClient
}

// withMesh runs a mesh that has only the one agent, no sinks, and no port.
func withMesh(ctx context.Context, options host.Options, agent string, use func(context.Context, *player) error) error {
	redis, password := miniredis.NewMiniRedis(), rand.Text()
	redis.RequireAuth(password)
	if err := redis.Start(); err != nil {
		return err
	}
	defer redis.Close()
	p := &player{pager: sandbox.New(sandbox.Options{})}
	listener, err := host.Listen(ctx, "127.0.0.1:0", "--listen")
	if err != nil {
		return err
	}
	pipe := host.NewPipe()
	conn, err := host.DialPipe(pipe)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer func() { _ = conn.Close() }()
	p.webhooks, p.sessions = ingressv1.NewWebhookServiceClient(conn), sessionv1.NewSessionServiceClient(conn)

	options = isolate(options, agent, "http://"+listener.Addr().String())
	options.Dev, options.Listener, options.GRPCPipe, options.RedisURL = true, host.NewPipe(), pipe, "redis://:"+password+"@"+redis.Addr()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return mesh.Run(ctx, options) })
	group.Go(func() error { return host.ServeHTTP(ctx, listener, p.pager) })
	group.Go(func() error {
		err := use(ctx, p)
		if err == nil {
			stop()
		}
		return err
	})
	return group.Wait()
}

// isolate takes away every way to a real incident, and the limits that would make a turn wait.
func isolate(options host.Options, name, sandboxURL string) host.Options {
	file := *options.Config
	file.Config = proto.CloneOf(file.Config)
	agent := file.GetAgents()[name]
	file.Agents, file.DefaultAgent, file.PublicUrl, file.MinReplicas, agent.Notify = map[string]*configv1.Agent{name: agent}, name, "", 0, nil
	agent.Limits.TurnsPerHour, agent.Limits.TurnsPerSessionPerHour = 0, 0
	if pd := agent.GetChannels().GetPagerduty(); pd != nil {
		pd.DeliverReplies, pd.Approvers, pd.WebhookSecret = false, nil, &configv1.Secret{Secret: noSecret}
		options.Secrets = standin.Redirect(pd, sandboxURL, options.Secrets)
	}
	options.Config = &file
	return options
}

// play sends one event, and lets its turn end before the next.
func (p *player) play(ctx context.Context, s step, observed *Observed) (err error) {
	var taken *ingressv1.ReceiveResponse
	if s.exported != nil {
		var resp *ingressv1.ReplayResponse
		resp, err = p.webhooks.Replay(ctx, s.exported)
		taken = resp.GetResult()
	} else {
		taken, err = p.webhooks.Receive(ctx, &ingressv1.ReceiveRequest{Channel: config.PagerDuty, Body: &httpbody.HttpBody{Data: s.delivery}})
	}
	if err != nil {
		return err
	}
	if _, problems, found := strings.Cut(taken.GetReason(), "; "); found {
		observed.Reasons = append(observed.Reasons, problems)
	}
	if observed.Decisions = append(observed.Decisions, taken.GetDecision()); taken.GetDecision() != "turn" {
		return nil
	}
	ended, err := p.follow(ctx, taken, observed)
	if ended.GetApproval() != nil {
		// That voids it, where a rejection would have the agent go on.
		_, err = p.sessions.Stop(ctx, &sessionv1.StopRequest{Key: taken.GetSession()})
	}
	return err
}

func (p *player) follow(ctx context.Context, taken *ingressv1.ReceiveResponse, observed *Observed) (*sessionv1.TurnEnded, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := p.sessions.Watch(ctx, &sessionv1.WatchRequest{Key: taken.GetSession(), After: taken.GetSequence()})
	var calls []*sessionv1.ToolCall
	for err == nil {
		var next *sessionv1.WatchResponse
		next, err = stream.Recv()
		switch event := next.GetEvent(); {
		case event.GetWorkId() != taken.GetWorkId():
		case event.GetToolCall() != nil:
			calls = append(calls, event.GetToolCall())
		case event.GetTurnEnded() != nil:
			observed.addTurn(event.GetTurnEnded(), calls)
			return event.GetTurnEnded(), nil
		}
	}
	return nil, err
}

func (o *Observed) addTurn(ended *sessionv1.TurnEnded, calls []*sessionv1.ToolCall) {
	o.Outcomes = append(o.Outcomes, wire.Word(ended.GetOutcome()))
	o.Replies = append(o.Replies, ended.GetReply())
	o.Tokens += ended.GetUsage().GetInputTokens() + ended.GetUsage().GetOutputTokens()
	if reason := ended.GetReason(); reason != "" {
		o.Reasons = append(o.Reasons, reason)
	}
	asked := ended.GetApproval().GetCalls()
	calls = slices.DeleteFunc(calls, func(call *sessionv1.ToolCall) bool {
		return slices.ContainsFunc(asked, func(a *sessionv1.ToolCall) bool { return a.GetId() == call.GetId() })
	})
	o.Tools, o.Asked = append(o.Tools, o.addCalls(calls)...), append(o.Asked, o.addCalls(asked)...)
}

func (o *Observed) addCalls(calls []*sessionv1.ToolCall) (names []string) {
	for _, call := range calls {
		seen := Call{Name: call.GetName()}
		_ = json.Unmarshal([]byte(call.GetArguments()), &seen.Arguments) // Malformed ones are null.
		o.Calls, names = append(o.Calls, seen), append(names, seen.Name)
	}
	return names
}
