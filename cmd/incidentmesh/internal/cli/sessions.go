package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

// remote is a command that calls a running mesh and prints the answer.
type remote struct {
	client
	output
}

func (r *remote) command(use, summary string, args cobra.PositionalArgs, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: summary, Args: args, RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) }}
	r.client.bind(cmd)
	r.output.bind(cmd)
	return cmd
}

func sessionsCommand() *cobra.Command {
	var list, show, tail remote
	var limit int
	var ignored bool
	listCommand := list.command("list", "List sessions, newest first", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if ignored {
			return list.listIgnored(ctx)
		}
		return list.listSessions(ctx, limit)
	})
	listCommand.Flags().IntVar(&limit, "limit", 50, "at most this many")
	listCommand.Flags().BoolVar(&ignored, "ignored", false, "list the events that belonged to no session, and why")
	return group("sessions", "Read and steer sessions", listCommand, sendCommand(), stopCommand(), exportCommand(),
		show.command("show KEY", "Show a session and all that happened in it", cobra.ExactArgs(1), show.showSession),
		tail.command("tail KEY", "Show a session's events, and keep following it", cobra.ExactArgs(1), tail.tailSession))
}

// keyOf lets a bare incident id stand for its PagerDuty session.
func keyOf(arg string) string {
	if strings.Contains(arg, ":") {
		return arg
	}
	return config.PagerDuty + ":" + arg
}

func (r *remote) listSessions(ctx context.Context, limit int) error {
	const maxPage = 500
	if limit < 1 {
		return fmt.Errorf("--limit is %d, and must be at least 1", limit)
	}
	all := &sessionv1.ListSessionsResponse{}
	for more := true; more; more = all.GetNextPageToken() != "" && len(all.GetSessions()) < limit {
		var page sessionv1.ListSessionsResponse
		query := url.Values{"page_token": {all.GetNextPageToken()}, "page_size": {strconv.Itoa(min(limit-len(all.GetSessions()), maxPage))}}
		if err := r.call(ctx, http.MethodGet, "/v1/sessions", query, &page); err != nil {
			return err
		}
		all.Sessions, all.NextPageToken = append(all.Sessions, page.GetSessions()...), page.GetNextPageToken()
	}
	if r.json {
		return r.message(all)
	}
	rows := [][]string{{"AGENT", "SESSION", "INCIDENT", "TURNS", "UPDATED", "TITLE"}}
	for _, s := range all.GetSessions() {
		rows = append(rows, []string{s.GetAgent(), s.GetKey(), s.GetIncident().GetStatus(), progress(s), clock(s.GetUpdatedAt()), text.Cut(s.GetIncident().GetTitle(), 70, "…")})
	}
	return r.table(rows)
}

func progress(s *sessionv1.Session) string {
	summary := fmt.Sprintf("%d ended", s.GetTurns())
	if code := s.GetOpenApproval(); code != "" {
		summary += ", waits for approval " + code
	} else if s.GetTurnState() != sessionv1.TurnState_TURN_STATE_IDLE {
		summary += ", 1 " + word(s.GetTurnState(), "TURN_STATE_")
	}
	if s.GetDeadLetters() > 0 {
		summary += fmt.Sprintf(", dead letters: %d", s.GetDeadLetters())
	}
	return summary
}

func (r *remote) listIgnored(ctx context.Context) error {
	var resp sessionv1.ListIgnoredEventsResponse
	if err := r.call(ctx, http.MethodGet, "/v1/ignored-events", url.Values{}, &resp); err != nil {
		return err
	}
	if r.json {
		return r.message(&resp)
	}
	rows := [][]string{{"AGENT", "RECEIVED", "CHANNEL", "EVENT", "ID", "REASON"}}
	for _, ignored := range resp.GetIgnored() {
		m := ignored.GetEvent().GetMessage()
		rows = append(rows, []string{ignored.GetAgent(), clock(ignored.GetEvent().GetTime()), m.GetSource(), m.GetType(), m.GetId(), m.GetReason()})
	}
	return r.table(rows)
}

// readSession returns a session and its whole log.
func (r *remote) readSession(ctx context.Context, key string) (*sessionv1.Session, []*sessionv1.Event, error) {
	var resp sessionv1.GetSessionResponse
	if err := r.call(ctx, http.MethodGet, sessionPath(key), url.Values{}, &resp); err != nil {
		return nil, nil, err
	}
	var events []*sessionv1.Event
	for more, seen := true, int64(0); more; seen = events[len(events)-1].GetSequence() {
		var page sessionv1.ListEventsResponse
		if err := r.call(ctx, http.MethodGet, sessionPath(key)+"/events", after(seen), &page); err != nil {
			return nil, nil, err
		}
		events, more = append(events, page.GetEvents()...), page.GetMore()
	}
	return resp.GetSession(), events, nil
}

func (r *remote) showSession(ctx context.Context, args []string) error {
	session, events, err := r.readSession(ctx, keyOf(args[0]))
	if err != nil {
		return err
	}
	if r.json {
		return r.value(exportOf(session, events))
	}
	incident := session.GetIncident()
	r.fields([][2]string{
		{"Session", session.GetKey()},
		{"Agent", session.GetAgent()},
		{"Title", incident.GetTitle()},
		{"Status", incident.GetStatus() + labelled(" into ", incident.GetMergedInto())},
		{"Service", incident.GetService().GetName()},
		{"Alert key", incident.GetAlertKey()},
		{"Link", incident.GetUrl()},
		{"Turns", progress(session)},
		{"Waiting", r.holdup(ctx, session)},
	})
	r.printf("\n")
	lines := timeline{out: &r.output}
	for _, event := range events {
		lines.print(event)
	}
	return nil
}

func (r *remote) tailSession(ctx context.Context, args []string) error {
	lines := timeline{out: &r.output}
	var printErr error
	err := r.follow(ctx, keyOf(args[0]), 0, func(event *sessionv1.Event) bool {
		if r.json {
			printErr = r.message(event)
		} else {
			lines.print(event)
		}
		return printErr == nil
	})
	return cmp.Or(printErr, err)
}
