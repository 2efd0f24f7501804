// Package dev runs the mesh on one machine with nothing else installed: Redis is
// embedded, and a sandbox stands in for PagerDuty.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/alicebob/miniredis/v2"
	"golang.org/x/sync/errgroup"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/mesh"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

// Options set up a run.
type Options struct {
	// Host has a nil Config for the built-in one, and no RedisURL for the embedded Redis.
	Host host.Options
	// Demo plays one incident, and touches nothing real.
	Demo bool
	Out  io.Writer
}

// DefaultConfig is the config when there is no file. It posts notes only if no
// real account could get them.
func DefaultConfig(store secrets.Store) (*config.File, error) {
	token, err := store.Get(config.PagerDutyToken)
	if err != nil {
		return nil, err
	}
	return config.Parse("the built-in config", fmt.Appendf(nil,
		"agents: {responder: {brief: {}, channels: {pagerduty: {deliver_replies: %t}}}}", token == ""))
}

// Run serves until ctx ends.
func Run(ctx context.Context, options Options) (err error) {
	settings := options.Host
	settings.Dev = true
	if options.Demo {
		settings.Config, settings.RedisURL, settings.Secrets = nil, "", secrets.Store{Getenv: func(string) string { return "" }}
	}
	if settings.Config == nil {
		if settings.Config, err = DefaultConfig(settings.Secrets); err != nil {
			return err
		}
	}
	// Find a mistake in the rules before announcing anything.
	if err := validate(ctx, settings); err != nil {
		return err
	}
	if settings.Listener, err = host.Listen(ctx, settings.Listen, "--listen"); err != nil {
		return err
	}
	defer func() { _ = settings.Listener.Close() }() // Serving closes it too.
	if !host.IsLoopback(settings.Listener.Addr()) {
		return errors.New("dev asks for no credentials, so it listens only on loopback; use `incidentmesh serve` for other addresses")
	}
	baseURL := "http://" + settings.Listener.Addr().String()
	fmt.Fprintf(options.Out, "incidentmesh dev at %s, with %s\n", baseURL, settings.Config.Path)
	fmt.Fprintf(options.Out, "  Console    %s/\n", baseURL)
	settings.Config.PublicUrl = cmp.Or(settings.Config.GetPublicUrl(), baseURL)

	// The stand-ins outlive the mesh, which needs them to hand its work back.
	standInCtx, stopStandIns := context.WithCancel(context.WithoutCancel(ctx))
	var standIns errgroup.Group
	defer func() {
		stopStandIns()
		err = errors.Join(err, standIns.Wait())
	}()
	if settings.RedisURL == "" {
		redis, err := miniredis.Run()
		if err != nil {
			return err
		}
		standIns.Go(func() error { runRedis(standInCtx, redis); return nil })
		settings.RedisURL, settings.RedisMode = "redis://"+redis.Addr(), "standalone"
		fmt.Fprintln(options.Out, "  Redis      embedded; its state ends with this process")
	} else {
		fmt.Fprintln(options.Out, "  Redis      the one at REDIS_URL")
	}
	for _, agent := range settings.Config.AgentNames() {
		for _, channel := range config.ChannelNames(settings.Config.GetAgents()[agent]) {
			fmt.Fprintf(options.Out, "  Webhook    %s%s\n", baseURL, config.ChannelPath(agent, channel))
		}
		fmt.Fprintf(options.Out, "  A2A card   %s/%s/.well-known/agent-card.json\n", baseURL, agent)
		fmt.Fprintf(options.Out, "  AG-UI      %s/%s/v1/agui\n", baseURL, agent)
		if err := startSandbox(standInCtx, &standIns, &settings, agent, options); err != nil {
			return err
		}
	}
	return mesh.Run(ctx, settings)
}

func validate(ctx context.Context, settings host.Options) error {
	settings.RedisURL, settings.RedisMode = "redis://unused", "standalone"
	_, err := mesh.Check(ctx, settings, false)
	return err
}

// runRedis moves the embedded Redis's clock for expiry, which it does not do itself.
func runRedis(ctx context.Context, redis *miniredis.Miniredis) {
	const step = 10 * time.Second
	defer redis.Close()
	for {
		select {
		case <-time.After(step):
			redis.FastForward(step)
		case <-ctx.Done():
			return
		}
	}
}
