package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/config"
)

//go:embed starter.yaml
var starter string

func initCommand() *cobra.Command {
	var settings command.Settings
	var publicURL string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starter config and print its URLs",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := config.CheckURL(publicURL); err != nil {
				return fmt.Errorf("--public-url %w", err)
			}
			publicURL = strings.TrimRight(publicURL, "/")
			if err := create(settings.ConfigPath, strings.Replace(starter, "PUBLIC_URL", strconv.Quote(publicURL), 1)); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), `Wrote %s.

Point a PagerDuty v3 webhook subscription at
  %s

Then:
  incidentmesh secret set PAGERDUTY_WEBHOOK_SECRET PAGERDUTY_TOKEN INCIDENTMESH_TOKEN
  incidentmesh check --live
  incidentmesh serve
`, settings.ConfigPath, publicURL+config.ChannelPath("responder", config.PagerDuty))
			return nil
		},
	}
	settings.FileFlags(cmd.Flags())
	cmd.Flags().StringVar(&publicURL, "public-url", defaultURL, "the address at which others reach the mesh")
	return cmd
}

func create(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}
