package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/services/agentproxy"
)

func agentsCommand() *cobra.Command {
	var test, status remote
	testCommand := test.command("test NAME", "Show an agent's name, skills and protocol, and send it no message", cobra.ExactArgs(1), test.testAgent)
	testCommand.Long = `Show an agent's name, skills and protocol, and send it no message.

The agent is asked from here, as the config file describes it. With --url, or with
no config file, the running mesh asks it instead.`
	return group("agents", "Try, watch and pause the agents", testCommand,
		status.command("status", "Show each agent's queues, and why turns are waiting", cobra.NoArgs, status.showStatus),
		switchCommand("pause", "Have an agent's turns wait, also across restarts; those under way go on", "Paused %s. Its events are stored, and their turns wait.\n"),
		switchCommand("resume", "Let a paused agent's turns start", "Resumed %s.\n"))
}

func switchCommand(verb, summary, done string) *cobra.Command {
	var r remote
	return r.command(verb+" NAME", summary, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		r.agent = args[0]
		if err := r.call(ctx, http.MethodPost, "/v1/agents/"+url.PathEscape(r.agent)+"/"+verb, url.Values{}, &emptypb.Empty{}); err != nil {
			return err
		}
		if r.json {
			return r.showStatus(ctx, nil)
		}
		r.printf(done, r.agent)
		return nil
	})
}

func (r *remote) status(ctx context.Context) (*sessionv1.GetStatusResponse, error) {
	resp := &sessionv1.GetStatusResponse{}
	return resp, r.call(ctx, http.MethodGet, "/v1/status", url.Values{}, resp)
}

func (r *remote) showStatus(ctx context.Context, _ []string) error {
	resp, err := r.status(ctx)
	if err != nil {
		return err
	}
	if r.json {
		return r.message(resp)
	}
	rows := [][]string{{"AGENT", "QUEUE", "READY", "DELAYED", "RUNNING", "OLDEST"}}
	var notes []string
	for _, a := range resp.GetAgents() {
		for _, q := range a.GetQueues() {
			rows = append(rows, []string{a.GetAgent(), q.GetName(), fmt.Sprint(q.GetReady()), fmt.Sprint(q.GetDelayed()), fmt.Sprint(q.GetRunning()), q.GetAge().AsDuration().Round(time.Second).String()})
		}
		notes = append(notes, fmt.Sprintf("%s: %d open approvals, %d dead letters%s", a.GetAgent(), a.GetOpenApprovals(), a.GetDeadLetters(), labelled("; ", a.GetHoldup())))
	}
	err = r.table(rows)
	r.printf("\n%s\n", terminal.Text(strings.Join(notes, "\n")))
	return err
}

// holdup says why a session's turn has not started, if the agent's queue tells.
func (r *remote) holdup(ctx context.Context, session *sessionv1.Session) string {
	if session.GetTurnState() != sessionv1.TurnState_TURN_STATE_QUEUED || session.GetOpenApproval() != "" {
		return ""
	}
	r.agent = session.GetAgent()
	resp, _ := r.status(ctx) // The session is worth showing without it.
	return append(resp.GetAgents(), nil)[0].GetHoldup()
}

func (r *remote) testAgent(ctx context.Context, args []string) error {
	description, err := r.describeAgent(ctx, args[0])
	if err != nil {
		return err
	}
	if r.json {
		return r.message(description)
	}
	r.fields([][2]string{
		{"Name", description.GetName()},
		{"About", description.GetDescription()},
		{"Protocol", description.GetProtocol()},
		{"Skills", strings.Join(description.GetSkills(), ", ")},
	})
	return nil
}

func (r *remote) describeAgent(ctx context.Context, name string) (*agentproxyv1.DescribeAgentResponse, error) {
	file, err := optionalConfig(r.cmd, &r.settings)
	if err != nil {
		return nil, err
	}
	if file != nil && !r.cmd.Flags().Changed("url") {
		options := r.settings.Options()
		options.Config = file
		return agentproxy.Describe(ctx, options, name)
	}
	description := &agentproxyv1.DescribeAgentResponse{}
	return description, r.call(ctx, http.MethodGet, "/v1/agents/"+url.PathEscape(name), url.Values{}, description)
}
