package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

const (
	// detailsWithin is the most that fetching details delays a turn.
	detailsWithin = 5 * time.Second
	// Details can lag a trigger by a second or two. An incident older than this
	// that has none never will.
	youngIncident  = time.Minute
	maxAlerts      = 25
	maxDetailBytes = 16 << 10
)

// addDetails fetches what the webhook did not carry, and stores it in the session.
// The turn runs without what cannot be had; only a failure to store is an error.
func (w *worker) addDetails(ctx context.Context, turn *Work) error {
	session := turn.GetSession()
	known := session.GetIncident()
	reopened := slices.ContainsFunc(turn.GetEvents(), func(e *sessionv1.Event) bool { return e.GetMessage().GetType() == "incident.reopened" })
	// With a checkpoint, the agent has had its input.
	if known == nil || len(turn.GetCheckpoint()) > 0 || (detailed(session.GetAlerts()) && !known.GetPartial() && !reopened) {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, detailsWithin)
	defer cancel()
	ref := &writebackv1.IncidentRef{Agent: session.GetAgent(), Channel: known.GetChannel(), Id: known.GetId()}
	update := &sessionv1.IncidentUpdate{}
	var problems []string

	alerts, err := w.fetchAlerts(bounded, ref, time.Since(cmp.Or(known.GetCreatedAt(), session.GetCreatedAt()).AsTime()) < youngIncident)
	if code := status.Code(err); code == codes.Unimplemented || code == codes.InvalidArgument {
		return nil // This source has no API to ask.
	}
	if err != nil {
		problems = append(problems, "the alerts: "+status.Convert(err).Message())
	}
	if len(alerts.GetAlerts()) > 0 && !detailed(alerts.GetAlerts()) {
		problems = append(problems, "the alerts' details, of which the source has none so far")
	}
	if alerts.GetMore() {
		problems = append(problems, fmt.Sprintf("the alerts after the first %d", maxAlerts))
	}
	if known.GetPartial() {
		resp, err := w.incidents.GetIncident(bounded, &writebackv1.GetIncidentRequest{Incident: ref})
		if err != nil {
			problems = append(problems, "the incident's facts: "+status.Convert(err).Message())
		}
		update.Incident = resp.GetIncident()
		session.Incident = cmp.Or(update.GetIncident(), known)
	}
	update.Alerts = alerts.GetAlerts()
	if len(update.GetAlerts()) > 0 {
		for _, alert := range update.GetAlerts() {
			alert.Details = text.Clip(alert.GetDetails(), maxDetailBytes)
		}
		session.Alerts = update.GetAlerts()
		session.Incident.AlertKey = cmp.Or(session.GetAlerts()[0].GetKey(), session.GetIncident().GetAlertKey())
	}

	turn.Missing = strings.Join(problems, "; ")
	fetched := &sessionv1.DetailsFetched{Alerts: int32(len(update.GetAlerts())), Problem: turn.Missing}
	return turn.Report(ctx, &sessionv1.Progress{
		Update: update,
		Events: []*sessionv1.Event{{Kind: &sessionv1.Event_DetailsFetched{DetailsFetched: fetched}}},
	})
}

// addEarlier recalls the earlier times that the alert fired. The turn runs without them if it must.
func (w *worker) addEarlier(ctx context.Context, turn *Work) {
	session := turn.GetSession()
	if session.GetEarlierOccurrences() == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, detailsWithin)
	defer cancel()
	resp, err := w.sessions.Recall(ctx, &sessionv1.RecallRequest{Agent: session.GetAgent(), Key: session.GetKey()})
	if turn.Earlier = resp.GetOccurrences(); err != nil {
		turn.Missing = strings.TrimPrefix(turn.Missing+"; the earlier incidents: "+status.Convert(err).Message(), "; ")
	}
}

// fetchAlerts asks again for a short while if the answer may yet get better.
func (w *worker) fetchAlerts(ctx context.Context, ref *writebackv1.IncidentRef, young bool) (best *writebackv1.ListAlertsResponse, err error) {
	for _, wait := range []time.Duration{0, 300 * time.Millisecond, 700 * time.Millisecond, 1500 * time.Millisecond} {
		pause(ctx, wait)
		var resp *writebackv1.ListAlertsResponse
		resp, err = w.incidents.ListAlerts(ctx, &writebackv1.ListAlertsRequest{Incident: ref, Limit: maxAlerts})
		best = cmp.Or(resp, best)
		lagging := young && (status.Code(err) == codes.NotFound || (err == nil && !detailed(resp.GetAlerts())))
		// A rate limit comes with RetryInfo, and lasts longer than we would wait.
		passing := status.Code(err) == codes.Unavailable && len(status.Convert(err).Details()) == 0
		if !lagging && !passing {
			break
		}
	}
	if best != nil {
		return best, nil
	}
	return nil, err
}

func detailed(alerts []*sessionv1.Alert) bool {
	return slices.ContainsFunc(alerts, func(alert *sessionv1.Alert) bool { return alert.GetDetails() != "" })
}
