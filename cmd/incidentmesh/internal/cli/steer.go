package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
)

func sendCommand() *cobra.Command {
	var r remote
	var noWait bool
	cmd := r.command("send KEY TEXT...", "Say something to a session's agent, or answer its question, and print the reply", cobra.MinimumNArgs(2),
		func(ctx context.Context, args []string) error {
			var sent ingressv1.SendResponse
			key := keyOf(args[0])
			err := r.post(ctx, sessionPath(key)+"/messages", &ingressv1.SendRequest{Agent: r.agent, Text: strings.Join(args[1:], " ")}, &sent)
			switch {
			case err != nil:
				return err
			case !noWait:
				return r.printReply(ctx, key, sent.GetSequence(), sent.GetWorkId())
			case r.json:
				return r.message(&sent)
			}
			r.printf("Sent. `incidentmesh sessions tail %s` shows the reply.\n", terminal.Line(key))
			return nil
		})
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the message is stored")
	return cmd
}

// printReply waits for a turn's end, and fails if the turn did.
func (r *remote) printReply(ctx context.Context, key string, sequence int64, turnID string) error {
	var end *sessionv1.Event
	var covered string
	err := r.follow(ctx, key, sequence, func(event *sessionv1.Event) bool {
		switch ended := event.GetTurnEnded(); {
		case covered != "" && event.GetApprovalDecided().GetCode() == covered:
			turnID = event.GetWorkId()
		case event.GetWorkId() != turnID || ended == nil:
		case ended.GetApproval().GetSettled():
			covered = ended.GetApproval().GetCode()
		default:
			end = event
		}
		return end == nil
	})
	if end == nil {
		return fmt.Errorf("the message was sent and its turn goes on, but its reply was not seen: %w", cmp.Or(err, ctx.Err()))
	}
	if reply := end.GetTurnEnded().GetReply(); r.json {
		err = r.message(end)
	} else if reply != "" {
		r.printf("%s\n", terminal.Text(reply))
	}
	switch headline, _ := describe(end); end.GetTurnEnded().GetOutcome() {
	case sessionv1.Outcome_OUTCOME_COMPLETED:
	case sessionv1.Outcome_OUTCOME_NEEDS_HUMAN:
		if request := end.GetTurnEnded().GetApproval(); request != nil {
			r.cmd.PrintErrln(approval.Request(request, approval.ByCommand(request.GetCode())))
		} else {
			r.cmd.PrintErrln("The agent is waiting for an answer.")
		}
	default:
		err = errors.New(terminal.Line(headline))
	}
	return err
}

func stopCommand() *cobra.Command {
	var r remote
	return r.command("stop KEY", "Stop a session's turns, questions and approvals, and keep what the agent has written", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) error {
			var resp sessionv1.StopResponse
			if err := r.post(ctx, sessionPath(keyOf(args[0]))+"/stop", &sessionv1.StopRequest{Agent: r.agent}, &resp); err != nil {
				return err
			}
			if r.json {
				return r.message(&resp)
			}
			r.printf("%s\n", cmp.Or(labelled("Stopping ", strings.Join(resp.GetWorkIds(), ", ")), "No turn is running or queued."))
			return nil
		})
}
