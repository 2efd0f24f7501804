package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

func runbooksCommand() *cobra.Command {
	var show, reply remote
	var turn int32
	replyCommand := reply.command("reply RUNBOOK TASK", "Print a task's latest reply", cobra.ExactArgs(2), func(ctx context.Context, args []string) error {
		return reply.printTaskReply(ctx, args, turn)
	})
	replyCommand.Flags().Int32Var(&turn, "turn", 0, "the reply of this turn instead, counted from 0")
	return group("runbooks", "Run sessions as the numbered tasks of a runbook",
		startTaskCommand(), show.command("show RUNBOOK", "List a runbook's tasks", cobra.ExactArgs(1), show.showRunbook), replyCommand,
		changeCommand("pause", "Interrupt the reply, and take no messages until resumed", sessionv1.RunbookTaskState_RUNBOOK_TASK_STATE_PAUSED),
		changeCommand("resume", "Take messages again", sessionv1.RunbookTaskState_RUNBOOK_TASK_STATE_RUNNING),
		changeCommand("complete", "End as completed", sessionv1.RunbookTaskState_RUNBOOK_TASK_STATE_COMPLETED),
		changeCommand("skip", "End as skipped", sessionv1.RunbookTaskState_RUNBOOK_TASK_STATE_SKIPPED),
		changeCommand("abandon", "End as abandoned", sessionv1.RunbookTaskState_RUNBOOK_TASK_STATE_ABANDONED),
		changeCommand("cancel", "End as canceled", sessionv1.RunbookTaskState_RUNBOOK_TASK_STATE_CANCELED))
}

// runbookPath is the route of a runbook, or with a second argument of one task.
func runbookPath(args []string) (string, error) {
	path := "/v1/runbooks/" + url.PathEscape(args[0])
	if len(args) == 1 {
		return path, nil
	}
	if number, err := strconv.ParseInt(args[1], 10, 32); err != nil || number < 1 {
		return "", fmt.Errorf("a task is named by its number, from 1, and %q is none", args[1])
	}
	return path + "/tasks/" + args[1], nil
}

func startTaskCommand() *cobra.Command {
	var r remote
	var wait bool
	req := &ingressv1.StartTaskRequest{Task: &sessionv1.RunbookTask{Runbook: &sessionv1.Runbook{}}}
	cmd := r.command("start RUNBOOK TASK", "Start a task, and send its prompt unless one has been sent", cobra.ExactArgs(2), func(ctx context.Context, args []string) error {
		path, err := runbookPath(args)
		if err != nil {
			return err
		}
		var resp ingressv1.StartTaskResponse
		req.Agent = r.agent
		if err := r.post(ctx, path+"/start", req, &resp); err != nil {
			return err
		}
		if sent := resp.GetPrompt(); wait && sent != nil {
			r.agent = resp.GetSession().GetAgent()
			return r.printReply(ctx, resp.GetSession().GetKey(), sent.GetSequence(), sent.GetWorkId())
		}
		return r.printTasks(&resp, resp.GetSession())
	})
	cmd.Example = `  incidentmesh runbooks start failover 2 --prompt "Check this finding: {{ AgentResponse['###1'] }}" --wait`
	flags := cmd.Flags()
	flags.StringVar(&req.Prompt, "prompt", "", "the first message, as a Liquid template")
	flags.BoolVar(&wait, "wait", false, "print the reply to the prompt")
	flags.BoolVar(&req.Task.Rehearsal, "rehearsal", false, "deliver nothing, and skip the agent unless it has execute_in_rehearsal")
	flags.StringVar(&req.Task.Id, "id", "", "Task.id, if it is not the task's number")
	flags.StringVar(&req.Task.Name, "name", "", "Task.name")
	flags.StringVar(&req.Task.Description, "description", "", "Task.description")
	flags.StringVar(&req.Task.Stage, "stage", "", "Task.stage")
	flags.StringVar(&req.Task.Runbook.Name, "runbook-name", "", "Runbook.name")
	flags.StringVar(&req.Task.Runbook.Description, "runbook-description", "", "Runbook.description")
	return cmd
}

func changeCommand(verb, summary string, state sessionv1.RunbookTaskState) *cobra.Command {
	var r remote
	return r.command(verb+" RUNBOOK [TASK]", summary+": one task, or all that are running or paused", cobra.RangeArgs(1, 2), func(ctx context.Context, args []string) error {
		path, err := runbookPath(args)
		if err != nil {
			return err
		}
		var resp sessionv1.ChangeTasksResponse
		if err := r.post(ctx, path+"/state", &sessionv1.ChangeTasksRequest{State: state}, &resp); err != nil {
			return err
		}
		return r.printTasks(&resp, resp.GetSessions()...)
	})
}

func (r *remote) showRunbook(ctx context.Context, args []string) error {
	var resp sessionv1.GetRunbookResponse
	if err := r.call(ctx, http.MethodGet, "/v1/runbooks/"+url.PathEscape(args[0]), url.Values{}, &resp); err != nil {
		return err
	}
	return r.printTasks(&resp, resp.GetSessions()...)
}

func (r *remote) printTaskReply(ctx context.Context, args []string, turn int32) error {
	path, err := runbookPath(args)
	if err != nil {
		return err
	}
	query := url.Values{}
	if r.cmd.Flags().Changed("turn") {
		query.Set("turn", fmt.Sprint(turn))
	}
	var resp sessionv1.GetReplyResponse
	if err := r.call(ctx, http.MethodGet, path+"/reply", query, &resp); err != nil {
		return err
	}
	if r.json {
		return r.message(&resp)
	}
	r.printf("%s\n", terminal.Text(resp.GetText()))
	return nil
}

func (r *remote) printTasks(answer proto.Message, sessions ...*sessionv1.Session) error {
	if r.json {
		return r.message(answer)
	}
	rows := [][]string{{"TASK", "STATE", "AGENT", "SESSION", "TURNS", "NAME"}}
	for _, s := range sessions {
		task := s.GetRunbookTask()
		rows = append(rows, []string{fmt.Sprint(task.GetNumber()), word(task.GetState(), "RUNBOOK_TASK_STATE_"), s.GetAgent(), s.GetKey(), progress(s), task.GetName()})
	}
	return r.table(rows)
}
