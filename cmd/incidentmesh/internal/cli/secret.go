package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

func secretCommand() *cobra.Command {
	return group("secret", "Store secrets and see which are set", secretSetCommand(), secretListCommand())
}

func secretSetCommand() *cobra.Command {
	var settings command.Settings
	cmd := &cobra.Command{
		Use:   "set NAME...",
		Short: "Store secrets, from a prompt or standard input",
		Long: `Store secrets as files that only you can read. A running mesh uses them at once.

On a terminal, each value is asked for. From a pipe or a file, one name takes all
the input with its line breaks, and several names take a line each.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, name := range names {
				if err := secrets.CheckName(name); err != nil {
					return err
				}
			}
			values, err := readValues(cmd, names)
			if err != nil {
				return err
			}
			for i, name := range names {
				if err := settings.Store().Set(name, values[i]); err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Stored %s in %s.\n", name, settings.Store().Dir)
			}
			return nil
		},
	}
	settings.FileFlags(cmd.Flags())
	return cmd
}

func readValues(cmd *cobra.Command, names []string) ([]string, error) {
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		return prompt(cmd, stdin, names)
	}
	data, err := io.ReadAll(cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	input := string(text.Decode(data))
	switch lines := secrets.SplitLines(input); {
	case len(names) == 1 && len(lines) > secrets.MaxLines:
		return nil, fmt.Errorf("the input has %d lines, and a secret may have %d; nothing was changed", len(lines), secrets.MaxLines)
	case len(names) == 1:
		return []string{input}, nil
	case len(lines) != len(names):
		return nil, fmt.Errorf("%d names need %d lines of input, and there are %d; nothing was changed", len(names), len(names), len(lines))
	default:
		return lines, nil
	}
}

// prompt puts the terminal in raw mode, where Ctrl-C ends the read and leaves
// the terminal as it was.
func prompt(cmd *cobra.Command, stdin int, names []string) (values []string, err error) {
	before, err := term.MakeRaw(stdin)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, term.Restore(stdin, before)) }()
	screen := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, cmd.ErrOrStderr()}, "")
	for _, name := range names {
		value, err := screen.ReadPassword(name + ": ")
		if err != nil || strings.TrimSpace(value) == "" {
			return nil, fmt.Errorf("no value was given for %s; nothing was changed", name)
		}
		values = append(values, value)
	}
	return values, nil
}

type secretStatus struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Lines  int    `json:"lines"`
}

func secretListCommand() *cobra.Command {
	var settings command.Settings
	var out output
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the secrets that are stored or that the config uses, without their values",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := effectiveConfig(cmd, &settings)
			if err != nil {
				return err
			}
			statuses, err := secretStatuses(file, settings.Store())
			if err != nil {
				return err
			}
			if out.json {
				return out.value(statuses)
			}
			rows := [][]string{{"NAME", "SOURCE", "LINES"}}
			for _, s := range statuses {
				rows = append(rows, []string{s.Name, s.Source, strconv.Itoa(s.Lines)})
			}
			return out.table(rows)
		},
	}
	settings.FileFlags(cmd.Flags())
	out.bind(cmd)
	return cmd
}

func secretStatuses(file *config.File, store secrets.Store) ([]secretStatus, error) {
	files, err := store.Files()
	if err != nil {
		return nil, err
	}
	names := slices.Concat(files, file.Credentials())
	for _, agent := range file.GetAgents() {
		if channel := agent.GetChannels().GetPagerduty(); channel != nil {
			names = append(names, channel.GetFrom().GetSecret(), config.SelfUserSecret(channel), config.PagerDutyBaseURL)
		}
	}
	slices.Sort(names)
	var statuses []secretStatus
	for _, name := range slices.Compact(names) {
		value, err := store.Get(name)
		status := secretStatus{Name: name, Source: "environment", Lines: len(secrets.SplitLines(value))}
		switch {
		case err != nil:
			status.Source = "unreadable file"
		case slices.Contains(files, name):
			status.Source = "file"
		case value == "":
			status.Source = "not set"
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}
