package cli

import (
	"github.com/spf13/cobra"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/dev"
	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/mesh"
)

func serveCommand() *cobra.Command {
	var settings command.Settings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run all four services in one process, for production",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := settings.Load()
			if err != nil {
				return err
			}
			return mesh.Run(cmd.Context(), options)
		},
	}
	addMeshFlags(cmd, &settings)
	settings.DurabilityFlags(cmd.Flags())
	settings.TLSFlags(cmd.Flags())
	return cmd
}

func devCommand() *cobra.Command {
	var settings command.Settings
	var demo bool
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run everything on loopback, with no credentials",
		Long: `Run all four services on loopback, with no credentials.

Redis is embedded unless REDIS_URL is set, and a sandbox stands in for PagerDuty
unless PAGERDUTY_TOKEN is set. With no config there is one agent, responder,
which writes a summary without a model.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			options := settings.Options()
			if !cmd.Flags().Changed("redis-url") {
				options.RedisURL = ""
			}
			if !demo {
				if options.Config, err = optionalConfig(cmd, &settings); err != nil {
					return err
				}
			}
			return dev.Run(cmd.Context(), dev.Options{Host: options, Demo: demo, Out: cmd.OutOrStdout()})
		},
	}
	addMeshFlags(cmd, &settings)
	cmd.Flags().Lookup("redis-url").DefValue = ""
	cmd.Flags().BoolVar(&demo, "demo", false, "play one incident; ignores any config, REDIS_URL and PAGERDUTY_*")
	return cmd
}

func addMeshFlags(cmd *cobra.Command, settings *command.Settings) {
	settings.FileFlags(cmd.Flags())
	settings.HTTPFlags(cmd.Flags())
	settings.ServerFlags(cmd.Flags(), command.SessionAddr)
	settings.RedisFlags(cmd.Flags())
}

// effectiveConfig returns the config that `dev` would run with.
func effectiveConfig(cmd *cobra.Command, settings *command.Settings) (*config.File, error) {
	file, err := optionalConfig(cmd, settings)
	if file == nil && err == nil {
		return dev.DefaultConfig(settings.Store())
	}
	return file, err
}
