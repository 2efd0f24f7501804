// Package rules decides what an event sets off, by the rules of its channel.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/template"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/expr"
)

// Facts are what rules see. Actor may be nil.
type Facts struct {
	Event    *configv1.RuleEvent
	Actor    *sessionv1.Actor
	Incident *sessionv1.Incident
	// Payload is the delivery's JSON.
	Payload []byte
}

// Decision is what the rules made of an event.
type Decision struct {
	Action sessionv1.Action
	Queue  string
	// Priority is zero unless the rule has one.
	Priority int32
	Prompt   string
	Context  []string
	Reason   string
	// Problems are the rules and templates that failed on this event.
	Problems []string
}

// Set is a channel's rules, in order.
type Set []rule

type rule struct {
	name     string
	when     *expr.Program
	action   sessionv1.Action
	queue    string
	priority int32
	message  *template.Template
	context  []*template.Template
	// The text of all its templates.
	templateSource string
}

// Compile checks the rules at a place in the config, and reports every mistake.
// The types are all that the channel's events can have, or nil if any will do.
func Compile(at config.Place, rules []*configv1.Rule, types []string) (Set, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	var declarations []cel.EnvOption
	for name, message := range (Facts{}).typed() {
		typeName := string(message.ProtoReflect().Descriptor().FullName())
		declarations = append(declarations, cel.Types(message), cel.Variable(name, cel.ObjectType(typeName)))
	}
	env, err := expr.NewEnv(declarations...)
	if err != nil {
		return nil, err
	}
	var set Set
	var problems []error
	for i, spec := range rules {
		compiled, err := compile(env, at.Index(i), spec)
		compiled.name = fmt.Sprintf("rule %d", i+1)
		set, problems = append(set, compiled), append(problems, err, checkSpelling(at.Index(i).At("when"), spec.GetWhen(), types))
	}
	return set, errors.Join(problems...)
}

func compile(env *cel.Env, at config.Place, spec *configv1.Rule) (rule, error) {
	var problems []error
	check := func(at config.Place, err error) {
		if err != nil {
			problems = append(problems, at.Errorf("%w", err))
		}
	}
	r := rule{
		action:   wire.Enum[sessionv1.Action](cmp.Or(spec.GetDo(), "turn")),
		queue:    spec.GetQueue(),
		priority: spec.GetPriority(),
	}
	if (r.action == sessionv1.Action_ACTION_JOB) != (r.queue != "") {
		check(at, errors.New("`do: job` and `queue: NAME` go together"))
	}
	var err error
	r.when, err = expr.Compile(env, spec.GetWhen(), cel.BoolType)
	check(at.At("when"), err)
	r.templateSource = spec.GetMessage() + strings.Join(spec.GetContext(), "")
	r.message, err = parseTemplate(spec.GetMessage())
	check(at.At("message"), err)
	for i, line := range spec.GetContext() {
		parsed, err := parseTemplate(line)
		check(at.At("context").Index(i), err)
		r.context = append(r.context, parsed)
	}
	return r, errors.Join(problems...)
}

var comparison = regexp.MustCompile(`(?:^|[^.\w])event\.(type|family)\s*[=!]=\s*["']([^"']+)["']`)

// checkSpelling refuses a comparison with a type or family that no event has,
// since the rule would never match and nobody would know.
func checkSpelling(at config.Place, condition string, types []string) error {
	known := map[string][]string{"type": types, "family": {"incident", "note", "responder", "other"}}
	for _, match := range comparison.FindAllStringSubmatch(condition, -1) {
		if values := known[match[1]]; values != nil && !slices.Contains(values, match[2]) {
			return at.Errorf("no event of this channel has the %s %q; use one of: %s", match[1], match[2], strings.Join(values, ", "))
		}
	}
	return nil
}

// fallback is what an event sets off when no rule matches.
func fallback(eventType string) Decision {
	if config.StartsTurnByDefault(eventType) {
		return Decision{Action: sessionv1.Action_ACTION_TURN, Reason: "by default a trigger or a reopen starts a turn"}
	}
	return Decision{Action: sessionv1.Action_ACTION_RECORD, Reason: "no rule matched, and by default only a trigger or a reopen starts a turn"}
}

// Decide applies the first rule that matches. It cannot fail: a rule that does
// is passed over and named among the problems.
func (set Set) Decide(facts Facts) Decision {
	decision := fallback(facts.Event.GetType())
	if len(set) == 0 {
		return decision
	}
	variables := facts.variables()
	for _, r := range set {
		matches, err := r.when.Bool(variables)
		if err != nil {
			decision.Problems = append(decision.Problems, fmt.Sprintf("%s failed: %v", r.name, err))
		}
		if !matches {
			continue
		}
		// The rule that failed may be the one that was to let this incident in.
		startsNothing := r.action == sessionv1.Action_ACTION_RECORD || r.action == sessionv1.Action_ACTION_SKIP
		if startsNothing && len(decision.Problems) > 0 && decision.Action == sessionv1.Action_ACTION_TURN {
			break
		}
		decision.Action, decision.Queue, decision.Priority, decision.Reason = r.action, r.queue, r.priority, r.name+" matched"
		r.render(variables, &decision)
		break
	}
	return decision
}

func (r rule) render(variables expr.Variables, decision *Decision) {
	if r.message == nil && len(r.context) == 0 {
		return
	}
	bindings := bindingsOf(variables, r.templateSource)
	render := func(t *template.Template) string {
		text, err := t.Render(bindings)
		if err != nil {
			decision.Problems = append(decision.Problems, fmt.Sprintf("a template of %s failed: %v", r.name, err))
		}
		return strings.TrimSpace(text)
	}
	decision.Prompt = render(r.message)
	for _, line := range r.context {
		if text := render(line); text != "" {
			decision.Context = append(decision.Context, text)
		}
	}
}
