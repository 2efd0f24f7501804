package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
)

type replay struct {
	remote
	events       []string
	comment, dir string
	alertKey     string
	dryRun       bool
	wait         time.Duration
}

type madeUpDelivery struct {
	eventType string
	body      []byte
}

func replayCommand() *cobra.Command {
	var r replay
	cmd := r.command("replay [INCIDENT_ID]", "Post made-up deliveries for one incident to a running mesh", cobra.MaximumNArgs(1), r.run)
	cmd.Example = `  incidentmesh pagerduty replay --events triggered,acknowledged,annotated,resolved \
    --comment "Rolled back the 09:30 deploy."`
	cmd.Flags().StringSliceVar(&r.events, "events", []string{"triggered"}, "the events, in order, with or without \"incident.\"")
	cmd.Flags().StringVar(&r.comment, "comment", "Looking into it.", "the text of a note, reply or status update")
	cmd.Flags().StringVar(&r.alertKey, "alert-key", "", "the incident's alert key; a second incident with it recalls the first")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "print the bodies and post nothing")
	cmd.Flags().StringVar(&r.dir, "out", "", "save the bodies in this folder and post nothing")
	cmd.Flags().DurationVar(&r.wait, "wait", 30*time.Second, "how long to wait for a turn to end before the next event")
	return cmd
}

func (r *replay) run(ctx context.Context, args []string) error {
	deliveries, err := r.makeUp(append(args, "QREPLAY")[0])
	switch {
	case err != nil:
		return err
	case r.dryRun:
		for _, delivery := range deliveries {
			r.printf("%s\n", delivery.body)
		}
		return nil
	case r.dir != "":
		return r.save(deliveries, args)
	}
	secret, err := r.signingSecret()
	if err != nil {
		return err
	}
	r.awaitStart(ctx)
	for _, delivery := range deliveries {
		if err := r.post(ctx, delivery, secret); err != nil {
			return fmt.Errorf("%s: %w", delivery.eventType, err)
		}
	}
	return nil
}

// awaitStart gives a mesh that was started just before a moment to listen. If it
// does not, the first post says so.
func (r *replay) awaitStart(ctx context.Context) {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.address("/healthz"), nil)
		if err != nil || !errors.Is(r.send(req, &emptypb.Empty{}), syscall.ECONNREFUSED) {
			return
		}
	}
}

// makeUp has PagerDuty itself trigger the incident, and a person do the rest.
func (r *replay) makeUp(incidentID string) ([]madeUpDelivery, error) {
	incident, start := sandbox.NewIncident(incidentID), time.Now()
	if r.alertKey != "" {
		incident.IncidentKey = &r.alertKey
	}
	var deliveries []madeUpDelivery
	for i, name := range r.events {
		eventType := "incident." + strings.TrimPrefix(strings.TrimSpace(name), "incident.")
		var actor *pagerduty.Reference
		if eventType != "incident.triggered" {
			actor = sandbox.Responder()
		}
		body, err := sandbox.Delivery(eventType, incident, actor, r.comment, start.Add(time.Duration(i)*time.Millisecond))
		if err != nil {
			return nil, err
		}
		deliveries = append(deliveries, madeUpDelivery{eventType, body})
	}
	return deliveries, nil
}

// save starts each name with the incident's id, if one was given.
func (r *replay) save(deliveries []madeUpDelivery, id []string) error {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	count := map[string]int{}
	for _, delivery := range deliveries {
		name := strings.NewReplacer(".", "-", "/", "-").Replace(strings.Join(append(slices.Clone(id), delivery.eventType), "-"))
		if count[name]++; count[name] > 1 {
			name += fmt.Sprintf("-%d", count[name])
		}
		path := filepath.Join(r.dir, name+".json")
		if err := os.WriteFile(path, append(delivery.body, '\n'), 0o644); err != nil {
			return err
		}
		r.printf("%s\n", path)
	}
	return nil
}

// signingSecret returns the channel's first signing secret, or "" if it has none.
func (r *replay) signingSecret() (string, error) {
	file, err := effectiveConfig(r.cmd, &r.settings)
	if err != nil {
		return "", err
	}
	channel := file.GetAgents()[cmp.Or(r.agent, file.GetDefaultAgent())].GetChannels().GetPagerduty()
	lines, err := r.settings.Store().Lines(cmp.Or(channel.GetWebhookSecret().GetSecret(), config.PagerDutyWebhookSecret))
	return append(lines, "")[0], err
}

func (r *replay) post(ctx context.Context, delivery madeUpDelivery, secret string) error {
	req, err := sandbox.NewWebhookRequest(ctx, r.address(config.ChannelPath(r.agent, config.PagerDuty)), secret, delivery.body)
	if err != nil {
		return err
	}
	var taken ingressv1.ReceiveResponse
	if err := r.send(req, &taken); err != nil {
		return err
	}
	if r.json {
		err = r.message(&taken)
	} else {
		r.printf("%s\n", terminal.Line(withReason(delivery.eventType+" -> "+taken.GetDecision()+" in "+taken.GetSession(), taken.GetReason())))
	}
	if taken.GetDecision() == "turn" && r.wait > 0 {
		r.awaitTurn(ctx, &taken)
	}
	return err
}

// awaitTurn lets a turn end before the next event, which might otherwise join it.
func (r *replay) awaitTurn(ctx context.Context, taken *ingressv1.ReceiveResponse) {
	const blindPause = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, r.wait)
	defer cancel()
	err := r.watch(ctx, taken.GetSession(), taken.GetSequence(), func(event *sessionv1.Event) bool {
		if event.GetWorkId() != taken.GetWorkId() {
			return true
		}
		if !r.json && (event.GetTurnEnded() != nil || event.GetPostponed() != nil) {
			headline, body := describe(event)
			r.printf("  %s\n%s\n", terminal.Line(headline), terminal.Block(body))
		}
		return event.GetTurnEnded() == nil
	})
	switch {
	case err == nil:
	case ctx.Err() != nil:
		r.cmd.PrintErrf("  the turn has not ended; `incidentmesh sessions tail %s` follows it\n", taken.GetSession())
	default:
		r.cmd.PrintErrf("  cannot follow the turn: %v\n", err)
		select {
		case <-time.After(blindPause):
		case <-ctx.Done():
		}
	}
}
