// Package command holds what the five binaries share: settings that are both a
// flag and a variable, signals, and the exit code.
package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/resolver/dns"

	"github.com/incidentmesh/incidentmesh/internal/host"
)

// Main runs a command until it ends or a signal asks it to, and returns the exit code.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal a second one kills, for whoever cannot wait.
	context.AfterFunc(ctx, stop)

	defer tuneCollector()()

	// The gateway would print a line of its own whenever a caller hangs up.
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))
	// With gRPC's half a minute, a rollout could replace every address that is known.
	dns.SetMinResolutionInterval(time.Second)
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, Version()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyVariables(cmd.Flags()) }
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
	return 0
}

// Version names the build. Go derives it from the tag or the commit.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return fmt.Sprintf("%s %s %s/%s", info.Main.Version, info.GoVersion, runtime.GOOS, runtime.GOARCH)
}

// ForService returns the command of a binary that runs one service. The flags
// function adds the settings that only this service has.
func ForService(name, summary, grpcListen string, run func(context.Context, host.Options) error, flags ...func(*Settings, *pflag.FlagSet)) *cobra.Command {
	var settings Settings
	cmd := &cobra.Command{
		Use:   "incidentmesh-" + name,
		Short: summary,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := settings.Load()
			if err != nil {
				return err
			}
			return run(cmd.Context(), options)
		},
	}
	settings.FileFlags(cmd.Flags())
	settings.ServerFlags(cmd.Flags(), grpcListen)
	for _, add := range flags {
		add(&settings, cmd.Flags())
	}
	return cmd
}

const variableAnnotation = "variable"

// FromVariable lets a variable give the flag's value. It is applied after
// parsing, so that help never shows a value, which may hold a password.
func FromVariable(flags *pflag.FlagSet, name, variable string) {
	flag := flags.Lookup(name)
	flag.Usage += " [$" + variable + "]"
	flag.Annotations = map[string][]string{variableAnnotation: {variable}}
}

func applyVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[variableAnnotation] {
			if value := os.Getenv(variable); value != "" && !flag.Changed {
				if setErr := flags.Set(flag.Name, value); setErr != nil {
					err = fmt.Errorf("%s: %w", variable, setErr)
				}
			}
		}
	})
	return err
}
