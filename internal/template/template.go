// Package template renders Liquid, locked down: a template reads no file, and a
// value that it inserts is never evaluated again.
package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/osteele/liquid"
	"github.com/osteele/liquid/values"
)

// Mode says how a template treats its values.
type Mode int

const (
	// Lenient renders a missing variable as nothing.
	Lenient Mode = iota
	// Strict fails on a missing variable.
	Strict
	// JSON is Strict, and escapes each value for a place inside a JSON string.
	JSON
)

// Template is a parsed template. A nil one renders as nothing.
type Template struct {
	source string
	parsed *liquid.Template
}

// Markup finds the tags and the objects in a template's source.
var Markup = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`)

// Parse returns nil for an empty source.
func Parse(source string, mode Mode) (*Template, error) {
	if source == "" {
		return nil, nil
	}
	parsed, err := newEngine(mode).ParseString(source)
	if err != nil {
		return nil, err
	}
	if rest := Markup.ReplaceAllString(source, ""); strings.Contains(rest, "{{") || strings.Contains(rest, "{%") {
		return nil, errors.New("a {{ or {% is never closed")
	}
	// Liquid finds an unknown filter only when it renders.
	if _, err := newEngine(Lenient).ParseAndRenderString(source, nil); err != nil && strings.Contains(err.Error(), "undefined filter") {
		return nil, err
	}
	return &Template{source, parsed}, nil
}

var (
	unbounded = regexp.MustCompile(`\{%-?\s*(?:for|tablerow|assign|capture)\b|\(.*\.\.`)
	filter    = regexp.MustCompile(`\|\s*(\w+)`)
)

// ParseUntrusted parses a Strict template that came with a call. Liquid has no limits
// of its own, so what could make its cost grow faster than its size is refused.
func ParseUntrusted(source string) (*Template, error) {
	const maxTags = 100
	tags := Markup.FindAllString(source, maxTags+1)
	if len(tags) > maxTags {
		return nil, fmt.Errorf("it has more than %d tags", maxTags)
	}
	allowed := []string{"default", "upcase", "downcase", "capitalize", "strip", "strip_newlines", "truncate", "truncatewords", "size"}
	for _, tag := range tags {
		if unbounded.MatchString(tag) {
			return nil, errors.New("it may have no loop, range, assign or capture")
		}
		for _, match := range filter.FindAllStringSubmatch(tag, -1) {
			if !slices.Contains(allowed, match[1]) {
				return nil, fmt.Errorf("the filter %s is not one of: %s", match[1], strings.Join(allowed, ", "))
			}
		}
	}
	return Parse(source, Strict)
}

func newEngine(mode Mode) *liquid.Engine {
	engine := liquid.NewEngine()
	// These read files.
	engine.UnregisterTag("include")
	engine.UnregisterTag("render")
	if mode != Lenient {
		engine.StrictVariables()
	}
	if mode == JSON {
		engine.SetAutoEscapeReplacer(jsonEscaper{})
		engine.RegisterFilter("json", func(value any) (values.SafeValue, error) {
			encoded, err := json.Marshal(value)
			return values.SafeValue{Value: string(encoded)}, err
		})
	}
	return engine
}

type jsonEscaper struct{}

func (jsonEscaper) WriteString(w io.Writer, s string) (int, error) {
	quoted, _ := json.Marshal(s) // A string always marshals.
	_, err := w.Write(quoted[1 : len(quoted)-1])
	return len(s), err
}

// Render returns the text.
func (t *Template) Render(bindings liquid.Bindings) (text string, err error) {
	if t == nil {
		return "", nil
	}
	// Some filters panic on a value of a type that they did not expect.
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%v", value)
		}
	}()
	return t.parsed.RenderString(bindings)
}

// Keys returns the keys by which the template reads a variable, as in Name['key'] or Name.key.
func (t *Template) Keys(variable string) []string {
	if t == nil {
		return nil
	}
	var keys []string
	reference := regexp.MustCompile(`\b` + variable + `(?:\[\s*['"]([^'"]*)['"]\s*\]|\.(\w+))`)
	for _, match := range reference.FindAllStringSubmatch(strings.Join(Markup.FindAllString(t.source, -1), " "), -1) {
		keys = append(keys, match[1]+match[2])
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
