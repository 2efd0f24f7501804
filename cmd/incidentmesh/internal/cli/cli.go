// Package cli defines the commands of the incidentmesh binary, a file for each group.
package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/config"
)

// New returns the root command.
func New() *cobra.Command {
	return group("incidentmesh", "The dependable layer between a pager and an AI agent",
		devCommand(), serveCommand(), initCommand(), checkCommand(),
		pagerDutyCommand(), secretCommand(), agentsCommand(), sessionsCommand(), approvalsCommand(), runbooksCommand(), deadLettersCommand(), evalCommand(), versionCommand())
}

func versionCommand() *cobra.Command {
	var out output
	cmd := &cobra.Command{Use: "version", Short: "Tell which build this is", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		if out.json {
			return out.value(map[string]string{"version": command.Version()})
		}
		out.printf("incidentmesh %s\n", command.Version())
		return nil
	}}
	out.bind(cmd)
	return cmd
}

// group returns a command that only holds others. Unlike cobra's default, it
// fails on a name that it does not have.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	for _, member := range commands {
		member.Args = withUsage(member.Args)
		cmd.AddCommand(member)
	}
	return cmd
}

// withUsage says which arguments are meant, where cobra says only how many.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		if err != nil && !cmd.HasSubCommands() {
			return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
		}
		return err
	}
}

// optionalConfig returns nil if no config was asked for and the default file is missing.
func optionalConfig(cmd *cobra.Command, settings *command.Settings) (*config.File, error) {
	file, err := config.Load(settings.ConfigPath)
	if errors.Is(err, fs.ErrNotExist) && !cmd.Flags().Changed("config") {
		return nil, nil
	}
	return file, err
}
