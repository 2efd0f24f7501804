package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/osteele/liquid"
	"google.golang.org/protobuf/reflect/protoreflect"
)

type template struct{ parsed *liquid.Template }

// parseTemplate returns nil for an empty source.
func parseTemplate(source string) (*template, error) {
	if source == "" {
		return nil, nil
	}
	engine := liquid.NewEngine()
	// These read files.
	engine.UnregisterTag("include")
	engine.UnregisterTag("render")
	parsed, err := engine.ParseString(source)
	if err != nil {
		return nil, err
	}
	if err := checkNames(source); err != nil {
		return nil, err
	}
	// Liquid finds an unknown filter only when it renders.
	if _, err := parsed.RenderString(nil); err != nil && strings.Contains(err.Error(), "undefined filter") {
		return nil, err
	}
	return &template{parsed}, nil
}

func (t *template) render(bindings liquid.Bindings) (text string, err error) {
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

var (
	markup   = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`)
	literal  = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	path     = regexp.MustCompile(`[\w.]+`)
	printed  = regexp.MustCompile(`^\{\{-?\s*([A-Za-z_]\w*)`)
	declared = regexp.MustCompile(`\b(?:assign|capture|for|tablerow)\s+(\w+)`)
)

// checkNames finds misspelt variables and fields, which Liquid would render as
// nothing. Its strict mode is no use here: that also refuses `| default`.
func checkNames(source string) error {
	typed := Facts{}.typed()
	untyped := []string{"payload", "forloop", "true", "false", "nil"}
	for _, match := range declared.FindAllStringSubmatch(source, -1) {
		untyped = append(untyped, match[1])
	}
	if rest := markup.ReplaceAllString(source, ""); strings.Contains(rest, "{{") || strings.Contains(rest, "{%") {
		return errors.New("a {{ or {% is never closed")
	}
	for _, tag := range markup.FindAllString(source, -1) {
		if match := printed.FindStringSubmatch(tag); match != nil && typed[match[1]] == nil && !slices.Contains(untyped, match[1]) {
			return fmt.Errorf("there is no variable %q; use event, actor, incident or payload", match[1])
		}
		for _, dotted := range path.FindAllString(literal.ReplaceAllString(tag, `""`), -1) {
			names := strings.Split(dotted, ".")
			if message := typed[names[0]]; message != nil && !slices.Contains(untyped, names[0]) {
				if err := checkFields(message.ProtoReflect().Descriptor(), names); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func checkFields(message protoreflect.MessageDescriptor, names []string) error {
	for i := 1; i < len(names) && message != nil; i++ {
		fields := message.Fields()
		field := fields.ByName(protoreflect.Name(names[i]))
		if field == nil {
			var known []string
			for j := range fields.Len() {
				known = append(known, string(fields.Get(j).Name()))
			}
			return fmt.Errorf("%s has no field %q; it has %s", strings.Join(names[:i], "."), names[i], strings.Join(known, ", "))
		}
		if message = field.Message(); field.IsList() {
			break // What follows is one of Liquid's own, such as first or size.
		}
	}
	return nil
}
