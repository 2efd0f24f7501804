// Package writeback is the service that talks to incident tools' APIs: it
// delivers outcomes, reads and changes incidents, and resolves the self user. It
// knows nothing of agents.
package writeback

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/redisconn"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/delivery"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/incidents"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/slack"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/solidping"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/webhook"
)

const (
	sinkConcurrency = 64
	// Slack takes about one message a second in a channel.
	slackConcurrency = 2
)

// Run runs the service on its own until ctx ends.
func Run(ctx context.Context, options host.Options) error { return host.Run(ctx, options, Spec()) }

// Spec lets the service share a process with others.
func Spec() host.Spec { return host.Spec{Name: host.Writeback, New: newService} }

type service struct {
	env   *host.Env
	cache redis.UniversalClient
	api   *incidents.Server
	// By agent.
	pagerDuty map[string]*pagerduty.Channel
	routes    []delivery.Route
}

func newService(env *host.Env) (host.Service, error) {
	cache, err := redisconn.Open(env.RedisMode, env.RedisURL)
	if err != nil {
		return nil, err
	}
	s := &service{
		env: env, cache: cache, pagerDuty: map[string]*pagerduty.Channel{},
		api: &incidents.Server{Config: env.Config, Redactor: env.Redactor, Tools: map[incidents.Channel]incidents.Tool{}},
	}
	for _, name := range env.Config.AgentNames() {
		s.addAgent(name, env.Config.GetAgents()[name])
	}
	return s, nil
}

// addAgent sets up an agent's tools and sinks. A new sink is added here.
func (s *service) addAgent(name string, agent *configv1.Agent) {
	route := func(queue string, sink delivery.Sink, concurrency int) {
		s.routes = append(s.routes, delivery.Route{Agent: name, Queue: queue, Sink: sink, Concurrency: concurrency})
	}
	if settings := agent.GetChannels().GetPagerduty(); settings != nil {
		channel := pagerduty.New(s.env, name, settings, s.cache)
		s.pagerDuty[name], s.api.Tools[incidents.Channel{Agent: name, Name: config.PagerDuty}] = channel, channel
		if settings.GetDeliverReplies() {
			route(config.PagerDutyQueue, channel, sinkConcurrency)
		}
	}
	for _, sink := range agent.GetNotify() {
		switch kind := sink.GetKind().(type) {
		case *configv1.Sink_Slack:
			route(config.SinkQueue(sink), slack.New(s.env, kind.Slack), slackConcurrency)
		case *configv1.Sink_Webhook:
			route(config.SinkQueue(sink), webhook.New(s.env, kind.Webhook), sinkConcurrency)
		case *configv1.Sink_Solidping:
			route(config.SinkQueue(sink), solidping.New(s.env, kind.Solidping), sinkConcurrency)
		}
	}
}

func (s *service) Register(registrar grpc.ServiceRegistrar) {
	writebackv1.RegisterIncidentServiceServer(registrar, s.api)
}

func (s *service) Ready(ctx context.Context) error { return s.env.SessionReady(ctx) }
func (s *service) Close() error                    { return s.cache.Close() }

func (s *service) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, channel := range s.pagerDuty {
		group.Go(func() error { channel.Run(ctx); return nil })
	}
	for _, route := range s.routes {
		group.Go(func() error { return delivery.Run(ctx, s.env, route) })
	}
	return group.Wait()
}

func (s *service) Check(ctx context.Context, live bool) []host.Finding {
	var findings []host.Finding
	base := strings.TrimRight(s.env.Config.GetPublicUrl(), "/")
	for _, name := range s.env.Config.AgentNames() {
		if channel := s.pagerDuty[name]; channel != nil {
			urls := []string{base + config.ChannelPath(name, config.PagerDuty)}
			if name == s.env.Config.GetDefaultAgent() {
				urls = append(urls, base+config.ChannelPath("", config.PagerDuty))
			}
			findings = append(findings, channel.Check(ctx, live, urls)...)
		}
	}
	for _, route := range s.routes {
		if sink, ok := route.Sink.(interface{ CheckSecret() error }); ok {
			if err := sink.CheckSecret(); err != nil {
				findings = append(findings, host.Warning.Findingf(route.Agent+"/"+route.Queue, "%v", err))
			}
		}
	}
	return findings
}
