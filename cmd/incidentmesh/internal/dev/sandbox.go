package dev

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/standin"
	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
)

const (
	demoIncident = "QDEMO1"
	demoHints    = `Still serving. In another terminal, try:
  %[1]s sessions show pagerduty:` + demoIncident + `
  %[1]s pagerduty replay --events triggered,acknowledged,annotated,resolved
Ctrl-C stops it.
`
)

// startSandbox points the agent's PagerDuty channel at a sandbox, unless it has a credential.
func startSandbox(ctx context.Context, group *errgroup.Group, settings *host.Options, agent string, options Options) error {
	channel := settings.Config.GetAgents()[agent].GetChannels().GetPagerduty()
	if channel == nil {
		return nil
	}
	store, secret := settings.Secrets, config.PagerDutyCredential(channel)
	if credential, err := store.Get(secret); err != nil {
		return err
	} else if credential != "" {
		fmt.Fprintf(options.Out, "  PagerDuty  your account, since %s is set; deliver_replies is %t\n", secret, channel.GetDeliverReplies())
		return nil
	}
	listener, err := host.Listen(ctx, "127.0.0.1:0", "--listen")
	if err != nil {
		return err
	}
	webhookURL := "http://" + settings.Listener.Addr().String() + config.ChannelPath(agent, config.PagerDuty)
	standIn := sandbox.New(sandbox.Options{
		AnyIncident: true,
		Webhook: func() (string, string) {
			if lines, _ := store.Lines(channel.GetWebhookSecret().GetSecret()); len(lines) > 0 {
				return webhookURL, lines[0]
			}
			return webhookURL, "sandbox-signing-secret"
		},
		OnNote: func(incidentID, content string) {
			fmt.Fprintf(options.Out, "\nNote on incident %s (sandbox PagerDuty):\n\n%s\n\n", terminal.Line(incidentID), terminal.Block(content))
			if options.Demo && incidentID == demoIncident {
				fmt.Fprintf(options.Out, demoHints, os.Args[0])
			}
		},
	})
	group.Go(func() error { return host.ServeHTTP(ctx, listener, standIn) })
	group.Go(func() error { standIn.SendWebhooks(ctx); return nil })

	settings.Secrets = standin.Redirect(channel, "http://"+listener.Addr().String(), store)
	fmt.Fprintf(options.Out, "  PagerDuty  a local sandbox at %s; no real account is touched\n", channel.GetApiBaseUrl())
	if options.Demo {
		incident := sandbox.NewIncident(demoIncident)
		fmt.Fprintf(options.Out, "\nTriggering a made-up incident: %s\n", incident.Title)
		standIn.Trigger(*incident, pagerduty.Alert{
			ID: "QALERT1", AlertKey: "checkout-p99-latency", Summary: "p99 latency is 2.8s, above 2s", Status: "triggered", Severity: "critical",
			Body: pagerduty.AlertBody{Details: json.RawMessage(`{"region": "us-east-1", "db_pool_in_use": "50/50"}`)},
		})
	}
	return nil
}
