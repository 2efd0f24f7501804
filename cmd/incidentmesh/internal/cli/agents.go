package cli

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	"github.com/incidentmesh/incidentmesh/services/agentproxy"
)

func agentsCommand() *cobra.Command {
	var test remote
	testCommand := test.command("test NAME", "Show an agent's name, skills and protocol, and send it no message", cobra.ExactArgs(1), test.testAgent)
	testCommand.Long = `Show an agent's name, skills and protocol, and send it no message.

The agent is asked from here, as the config file describes it. With --url, or with
no config file, the running mesh asks it instead.`
	return group("agents", "Try the configured agents", testCommand)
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
