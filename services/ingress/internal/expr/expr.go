// Package expr compiles and runs the CEL expressions of the config.
package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

// costLimit stops an expression that would run for long on a large payload.
const costLimit = 1_000_000

// Variables are the values that an expression sees, by name.
type Variables = map[string]any

// NewEnv returns an environment with `payload` and the given declarations.
func NewEnv(declarations ...cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(append(declarations,
		cel.Variable("payload", cel.DynType), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings())...)
}

// Program is a checked expression.
type Program struct{ program cel.Program }

// Compile checks an expression, whose type must be one of those given or unknown
// until it runs. An empty one gives nil.
func Compile(env *cel.Env, source string, want ...*cel.Type) (*Program, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	fits := ast.OutputType().IsExactType(cel.DynType)
	for _, allowed := range want {
		fits = fits || ast.OutputType().IsExactType(allowed)
	}
	if !fits {
		return nil, fmt.Errorf("it gives a %s, and must give a %s", ast.OutputType(), want[0])
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit))
	return &Program{program}, err
}

// Bool runs a condition. A nil Program is true.
func (p *Program) Bool(variables Variables) (bool, error) {
	if p == nil {
		return true, nil
	}
	value, _, err := p.program.Eval(variables)
	if err != nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gave a %s, not true or false", value.Type().TypeName())
	}
	return bool(result), nil
}

// String runs an expression that gives text or a number.
func (p *Program) String(variables Variables) (string, error) {
	value, _, err := p.program.Eval(variables)
	if err != nil {
		return "", err
	}
	text, ok := value.ConvertToType(types.StringType).(types.String)
	if !ok || value == types.NullValue {
		return "", fmt.Errorf("it gave a %s, not text", value.Type().TypeName())
	}
	return string(text), nil
}

// Payload decodes valid JSON for expressions and templates. Numbers keep their
// digits: as floats, long ids would collide and print with an exponent.
func Payload(body []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var value any
	_ = decoder.Decode(&value) // The caller has checked that it is JSON.
	return exactNumbers(value)
}

func exactNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = exactNumbers(item)
		}
	case []any:
		for i, item := range v {
			v[i] = exactNumbers(item)
		}
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		if fraction, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			return fraction
		}
		return v.String()
	}
	return value
}
