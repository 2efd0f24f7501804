package eval

import (
	"cmp"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

const defaultExpectation = `outcomes.all(o, o in ["completed", "needs_human"])`

// Observed is what came of a case. Its JSON names are the variables of an expectation.
type Observed struct {
	Decisions []string `json:"decisions"`
	Outcomes  []string `json:"outcomes"`
	Replies   []string `json:"replies"`
	Tools     []string `json:"tools"`
	Asked     []string `json:"asked"`
	Calls     []Call   `json:"calls"`
	Tokens    int64    `json:"tokens"`
	// Reasons says why turns did not finish, and what went wrong in the rules.
	Reasons []string `json:"reasons"`
}

// Call is a tool call, whether it ran or was only asked for.
type Call struct {
	Name      string `json:"name"`
	Arguments any    `json:"arguments"`
}

func (o *Observed) variables() map[string]any {
	first := func(list []string) string { return cmp.Or(list[:min(len(list), 1)]...) }
	calls := []map[string]any{}
	for _, call := range o.Calls {
		calls = append(calls, map[string]any{"name": call.Name, "arguments": call.Arguments})
	}
	return map[string]any{
		"decision": first(o.Decisions), "outcome": first(o.Outcomes), "reply": first(o.Replies),
		"decisions": o.Decisions, "outcomes": o.Outcomes, "replies": o.Replies, "tools": o.Tools, "asked": o.Asked, "calls": calls, "tokens": o.Tokens,
	}
}

type expectation struct {
	source  string
	program cel.Program
}

// parseExpectations reads one condition from each line.
func parseExpectations(source string) (all []expectation, err error) {
	options := []cel.EnvOption{
		ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		cel.Variable("calls", cel.ListType(cel.DynType)), cel.Variable("tokens", cel.IntType),
	}
	for _, name := range []string{"decision", "outcome", "reply"} {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	for _, name := range []string{"decisions", "outcomes", "replies", "tools", "asked"} {
		options = append(options, cel.Variable(name, cel.ListType(cel.StringType)))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "//") || strings.HasPrefix(line, "#") {
			continue
		}
		ast, issues := env.Compile(line)
		if issues.Err() != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, issues.Err())
		}
		program, err := env.Program(ast)
		if err != nil || !ast.OutputType().IsAssignableType(cel.BoolType) {
			return nil, fmt.Errorf("line %d is not a condition", i+1)
		}
		all = append(all, expectation{line, program})
	}
	return all, nil
}

// unmet returns the expectations that do not hold.
func (c *Case) unmet(observed *Observed) []string {
	failures := []string{}
	for _, e := range c.expect {
		if value, _, err := e.program.Eval(observed.variables()); err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", e.source, err))
		} else if value != types.True {
			failures = append(failures, e.source)
		}
	}
	return failures
}
