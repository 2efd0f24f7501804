package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/mesh"
)

func checkCommand() *cobra.Command {
	var settings command.Settings
	var live bool
	var out output
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the config and the secrets as `serve` would use them",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := settings.Load()
			if err != nil {
				return err
			}
			findings, err := mesh.Check(cmd.Context(), options, live)
			if err != nil {
				return err
			}
			findings = slices.Insert(findings, 0, host.OK.Findingf("config", "%s is valid", settings.ConfigPath))
			if out.json {
				err = out.value(findings)
			} else {
				for _, f := range findings {
					fmt.Fprintf(cmd.OutOrStdout(), "%-8s %s: %s\n", f.Severity, f.Subject, terminal.Line(f.Message))
				}
			}
			if slices.ContainsFunc(findings, func(f host.Finding) bool { return f.Severity == host.Failure }) {
				return errors.New("the check failed")
			}
			return err
		},
	}
	settings.FileFlags(cmd.Flags())
	settings.RedisFlags(cmd.Flags())
	settings.DurabilityFlags(cmd.Flags())
	out.bind(cmd)
	cmd.Flags().BoolVar(&live, "live", false, "also try Redis, PagerDuty and each agent; nothing is written")
	return cmd
}
