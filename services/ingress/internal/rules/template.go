package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/incidentmesh/incidentmesh/internal/template"
)

// parseTemplate returns nil for an empty source.
func parseTemplate(source string) (*template.Template, error) {
	parsed, err := template.Parse(source, template.Lenient)
	if err != nil {
		return nil, err
	}
	return parsed, checkNames(source)
}

var (
	literal  = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	dotted   = regexp.MustCompile(`[\w.]+`)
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
	for _, tag := range template.Tags(source) {
		if match := printed.FindStringSubmatch(tag); match != nil && typed[match[1]] == nil && !slices.Contains(untyped, match[1]) {
			return fmt.Errorf("there is no variable %q; use event, actor, incident or payload", match[1])
		}
		for _, path := range dotted.FindAllString(literal.ReplaceAllString(tag, `""`), -1) {
			names := strings.Split(path, ".")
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
