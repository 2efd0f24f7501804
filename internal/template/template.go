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
	"github.com/osteele/liquid/parser"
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

// The most that a template renders. The second is the most that a message may have.
const maxBytes, maxUntrustedBytes = 16 << 20, 1 << 20

// Template is a parsed template. A nil one renders as nothing.
type Template struct {
	source string
	parsed *liquid.Template
	limit  int
}

// Tags returns the tags and the objects in a template's source, as Liquid finds them.
func Tags(source string) (tags []string) {
	for _, token := range parser.Scan(source, parser.SourceLoc{}, nil) {
		if token.Type == parser.TagTokenType || token.Type == parser.ObjTokenType {
			tags = append(tags, token.Source)
		}
	}
	return tags
}

// Parse returns nil for an empty source.
func Parse(source string, mode Mode) (*Template, error) {
	if source == "" {
		return nil, nil
	}
	parsed, err := newEngine(mode).ParseString(source)
	if err != nil {
		return nil, err
	}
	for _, token := range parser.Scan(source, parser.SourceLoc{}, nil) {
		if token.Type == parser.TextTokenType && (strings.Contains(token.Source, "{{") || strings.Contains(token.Source, "{%")) {
			return nil, errors.New("a {{ or {% is never closed, is malformed, or has a line break inside")
		}
	}
	// Liquid finds an unknown filter only when it renders.
	if _, err := newEngine(Lenient).ParseAndRenderString(source, nil); err != nil && strings.Contains(err.Error(), "undefined filter") {
		return nil, err
	}
	return &Template{source, parsed, maxBytes}, nil
}

var (
	unbounded = regexp.MustCompile(`(?s)\{%-?\s*(?:for|tablerow|assign|capture)\b|\(.*\.\.`)
	filter    = regexp.MustCompile(`\|\s*(\w+)`)
)

// ParseUntrusted parses a Strict template that came with a call. Liquid has no limits
// of its own, so what could make its cost grow faster than its size is refused.
func ParseUntrusted(source string) (*Template, error) {
	const maxTags, maxTagBytes = 100, 256
	tags := Tags(source)
	if len(tags) > maxTags || slices.ContainsFunc(tags, func(tag string) bool { return len(tag) > maxTagBytes }) {
		return nil, fmt.Errorf("it may have %d tags, of %d bytes each", maxTags, maxTagBytes)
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
	parsed, err := Parse(source, Strict)
	if parsed != nil {
		parsed.limit = maxUntrustedBytes
	}
	return parsed, err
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
	out := &bounded{limit: t.limit}
	if err := t.parsed.FRender(out, bindings); err != nil {
		return "", err
	}
	return out.text.String(), nil
}

type bounded struct {
	text  strings.Builder
	limit int
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > b.limit {
		return 0, fmt.Errorf("it renders as more than %d MiB", b.limit>>20)
	}
	return b.text.Write(data)
}

// Keys returns the keys by which the template reads a variable, as in Name['key'] or Name.key.
func (t *Template) Keys(variable string) []string {
	if t == nil {
		return nil
	}
	var keys []string
	reference := regexp.MustCompile(`\b` + variable + `(?:\[\s*['"]([^'"]*)['"]\s*\]|\.(\w+))`)
	for _, match := range reference.FindAllStringSubmatch(strings.Join(Tags(t.source), " "), -1) {
		keys = append(keys, match[1]+match[2])
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
