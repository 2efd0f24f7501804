package cli

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
)

func approvalsCommand() *cobra.Command {
	var list, approve, reject remote
	var tool, all bool
	approveCommand := approve.command("approve CODE", "Allow the calls of an approval", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		choice := sessionv1.Choice_CHOICE_ALLOW_ONCE
		if tool {
			choice = sessionv1.Choice_CHOICE_ALLOW_TOOL
		} else if all {
			choice = sessionv1.Choice_CHOICE_ALLOW_ALL
		}
		return approve.decide(ctx, args[0], choice)
	})
	approveCommand.Flags().BoolVar(&tool, "tool", false, "also allow these tools in this session until its incident resolves, unless they are high impact")
	approveCommand.Flags().BoolVar(&all, "all", false, "also allow all tools in this session until its incident resolves, except those of high impact")
	approveCommand.MarkFlagsMutuallyExclusive("tool", "all")
	return group("approvals", "See and decide the actions that wait for a person",
		list.command("list", "List open approvals with their exact calls, oldest first", cobra.NoArgs, list.listApprovals),
		approveCommand,
		reject.command("reject CODE", "Reject the calls of an approval", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
			return reject.decide(ctx, args[0], sessionv1.Choice_CHOICE_REJECT)
		}))
}

func (r *remote) listApprovals(ctx context.Context, _ []string) error {
	var resp sessionv1.ListApprovalsResponse
	if err := r.call(ctx, http.MethodGet, "/v1/approvals", url.Values{}, &resp); err != nil {
		return err
	}
	if r.json {
		return r.message(&resp)
	}
	rows := [][]string{{"CODE", "AGENT", "SESSION", "EXPIRES", "CALL"}}
	for _, a := range resp.GetApprovals() {
		for _, call := range callLines(a.GetRequest()) {
			rows = append(rows, []string{a.GetRequest().GetCode(), a.GetAgent(), a.GetKey(), clock(a.GetRequest().GetExpiresAt()), call})
		}
	}
	return r.table(rows)
}

func (r *remote) decide(ctx context.Context, code string, choice sessionv1.Choice) error {
	var resp sessionv1.DecideResponse
	if err := r.post(ctx, "/v1/approvals/"+url.PathEscape(code)+"/decide", &sessionv1.Decision{Choice: choice}, &resp); err != nil {
		return err
	}
	if r.json {
		return r.message(&resp)
	}
	decided := resp.GetApproval()
	outcome := approval.Outcome(&sessionv1.ApprovalDecided{State: decided.GetState(), Decision: decided.GetDecision()})
	r.printf("%s in %s was %s:\n%s\n", decided.GetRequest().GetCode(), decided.GetKey(), outcome, terminal.Block(strings.Join(callLines(decided.GetRequest()), "\n")))
	return nil
}
