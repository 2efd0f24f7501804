package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/eval"
	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

type evaluation struct {
	output
	settings     command.Settings
	agent, junit string
}

func evalCommand() *cobra.Command {
	var e evaluation
	cmd := &cobra.Command{
		Use:   "eval DIR",
		Short: "Run saved incidents against an agent; post nothing and approve nothing",
		Long: `Run saved incidents through the config's rules and agent.

Each folder with files from "pagerduty replay --out" or "sessions export" is a case,
and each line of its expect.cel is a condition that must hold, such as
  decision == "turn" && reply.contains("lock") && "k8s__get_pods" in tools
Nothing is posted and nothing is approved. Tools that need no approval really run.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return e.run(cmd.Context(), args[0]) },
	}
	e.settings.FileFlags(cmd.Flags())
	e.bind(cmd)
	cmd.Flags().StringVar(&e.agent, "agent", "", "the agent, if not the default one")
	cmd.Flags().StringVar(&e.junit, "junit", "", "also write a JUnit report to this file")
	return cmd
}

func (e *evaluation) run(ctx context.Context, dir string) (err error) {
	options := e.settings.Options()
	options.LogLevel = slog.LevelWarn
	if options.Config, err = effectiveConfig(e.cmd, &e.settings); err != nil {
		return err
	}
	if e.agent, err = options.Config.ResolveAgent(e.agent); err != nil {
		return err
	}
	if options.Config.GetAgents()[e.agent].GetWorker() != nil {
		return fmt.Errorf("%s is a worker agent, whose service cannot reach the mesh that eval runs", e.agent)
	}
	cases, err := eval.Load(dir)
	if err != nil {
		return err
	}
	var results []*eval.Result
	var failed int
	for i, c := range cases {
		e.cmd.PrintErrf("[%d/%d] %s\n", i+1, len(cases), terminal.Line(c.Name))
		result := c.Play(ctx, options, e.agent)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		results, failed = append(results, result), failed+min(len(result.Failures), 1)
	}
	if err := errors.Join(e.print(results), e.writeJUnit(results)); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("%d of %d cases failed", failed, len(results))
}

func (e *evaluation) print(results []*eval.Result) error {
	if e.json {
		return e.value(results)
	}
	rows := [][]string{{"CASE", "RESULT", "DECISIONS", "OUTCOMES", "CALLS", "TOKENS", "SECONDS"}}
	for _, r := range results {
		verdict := "pass"
		if len(r.Failures) > 0 {
			verdict = "FAIL"
		}
		rows = append(rows, []string{r.Name, verdict, strings.Join(r.Decisions, ","), strings.Join(r.Outcomes, ","), fmt.Sprint(len(r.Calls)), fmt.Sprint(r.Tokens), fmt.Sprintf("%.1f", r.Seconds)})
	}
	err := e.table(rows)
	for _, r := range results {
		if len(r.Failures) == 0 {
			continue
		}
		e.printf("\n%s failed:\n%s\n", terminal.Line(r.Name), terminal.Block(strings.Join(r.Failures, "\n")))
		e.fields([][2]string{
			{"Reasons", strings.Join(r.Reasons, "; ")}, {"Tools", strings.Join(r.Tools, ", ")}, {"Asked", strings.Join(r.Asked, ", ")},
			{"Replies", text.Cut(strings.Join(r.Replies, " | "), 1000, "…")},
		})
	}
	return err
}

func (e *evaluation) writeJUnit(results []*eval.Result) error {
	if e.junit == "" {
		return nil
	}
	report, err := eval.JUnit(e.agent, results)
	if err != nil {
		return err
	}
	return os.WriteFile(e.junit, report, 0o644)
}
