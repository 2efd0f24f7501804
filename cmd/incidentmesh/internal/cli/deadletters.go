package cli

import (
	"context"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

func deadLettersCommand() *cobra.Command {
	var list, redrive remote
	return group("dead-letters", "See and retry the jobs and deliveries that were given up",
		list.command("list", "List dead letters with their causes, oldest first", cobra.NoArgs, list.listDeadLetters),
		redrive.command("redrive ID...", "Queue dead letters again", cobra.MinimumNArgs(1), redrive.redrive))
}

func (r *remote) listDeadLetters(ctx context.Context, _ []string) error {
	var resp sessionv1.ListDeadLettersResponse
	if err := r.call(ctx, http.MethodGet, "/v1/dead-letters", url.Values{}, &resp); err != nil {
		return err
	}
	if r.json {
		return r.message(&resp)
	}
	rows := [][]string{{"ID", "AGENT", "SESSION", "QUEUE", "GIVEN UP", "REASON"}}
	for _, letter := range resp.GetDeadLetters() {
		rows = append(rows, []string{letter.GetWorkId(), letter.GetAgent(), letter.GetKey(), letter.GetQueue(), clock(letter.GetTime()), letter.GetReason()})
	}
	return r.table(rows)
}

func (r *remote) redrive(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if err := r.call(ctx, http.MethodPost, "/v1/dead-letters/"+url.PathEscape(id)+"/redrive", url.Values{}, &sessionv1.RedriveResponse{}); err != nil {
			return err
		}
		if !r.json {
			r.printf("Queued %s again.\n", id)
		} else if err := r.message(&sessionv1.RedriveRequest{Agent: r.agent, WorkId: id}); err != nil {
			return err
		}
	}
	return nil
}
