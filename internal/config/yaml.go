package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"buf.build/go/protovalidate"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
)

// Place is a key of the config, by which a problem finds its line.
type Place struct {
	file *File
	keys []string
}

// At returns the place that the keys lead to from the top of the file.
func (f *File) At(keys ...string) Place { return Place{file: f, keys: keys} }

// At returns a place below p.
func (p Place) At(keys ...string) Place {
	return Place{file: p.file, keys: slices.Concat(p.keys, keys)}
}

// Index returns an item of the list at p.
func (p Place) Index(i int) Place { return p.At(strconv.Itoa(i)) }

// Errorf reports a problem at p, or at the nearest place above it that the file has.
func (p Place) Errorf(format string, args ...any) error {
	line := 1
	if len(p.file.document.Content) > 0 {
		node := p.file.document.Content[0]
		for _, key := range p.keys {
			var label *yaml.Node
			if label, node = child(node, key); node == nil {
				break
			}
			line = label.Line
		}
	}
	return fmt.Errorf("%s:%d: %s: %w", p.file.Path, line, strings.Join(p.keys, "."), fmt.Errorf(format, args...))
}

// child returns the node under key, and the node that marks where it starts.
func child(node *yaml.Node, key string) (label, value *yaml.Node) {
	for i, item := range node.Content {
		switch {
		case node.Kind == yaml.SequenceNode && strconv.Itoa(i) == key:
			return item, item
		case node.Kind == yaml.MappingNode && i%2 == 0 && item.Value == key:
			return item, node.Content[i+1]
		}
	}
	return nil, nil
}

// shorthands reads the forms that have no direct protobuf spelling.
type shorthands struct {
	// pasted pairs each value that stands where a secret's name should with its mask.
	pasted []string
	// known has, for each unknown key, all that could stand in its place.
	known map[string]string
}

var unknownField = regexp.MustCompile(`unknown field "(.*)", expected one of \[.*\.\.\.\]`)

// explain masks the line that an error quotes, and completes its list of keys.
func (s *shorthands) explain(err error) error {
	return errors.New(unknownField.ReplaceAllStringFunc(strings.NewReplacer(s.pasted...).Replace(err.Error()), func(problem string) string {
		key := unknownField.FindStringSubmatch(problem)[1]
		return fmt.Sprintf("unknown field %q, expected one of [%s]", key, s.known[key])
	}))
}

func (s *shorthands) Unmarshal(node *yaml.Node, message proto.Message) (bool, error) {
	fields := message.ProtoReflect().Descriptor().Fields()
	var names []string
	for i := range fields.Len() {
		names = append(names, string(fields.Get(i).Name()))
		if _, value := child(node, string(fields.Get(i).Name())); fields.Get(i).IsList() && value != nil && value.Tag == "!!null" {
			value.Kind, value.Tag = yaml.SequenceNode, "!!seq" // All its items are commented out.
		}
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if !slices.Contains(names, pair[0].Value) {
			s.known[pair[0].Value] = strings.Join(names, " ")
		}
	}
	switch m := message.(type) {
	case *configv1.Config:
		spellOut(node)
	case *configv1.Agent:
		bareMeansEmpty(node, "brief", "worker")
	case *configv1.Channels:
		bareMeansEmpty(node, PagerDuty, Alertmanager, Grafana, SolidPing)
	case *configv1.PagerDuty:
		oneMeansList(node, "approvers")
	case *configv1.McpServer:
		oneMeansList(node, "allow", "high_impact")
	case *configv1.SelfUsers:
		if node.Kind == yaml.SequenceNode {
			return true, node.Decode(&m.Ids)
		}
	case *configv1.Variable:
		if node.Kind == yaml.ScalarNode {
			m.Value = node.Value
			return true, nil
		}
	case *configv1.Secret:
		if node.Kind == yaml.ScalarNode {
			if len(node.Value) >= 8 { // Masking a shorter one would garble the message.
				s.pasted = append(s.pasted, node.Value, "[redacted]")
			}
			return true, errors.New("a secret is named, never written here: use {secret: NAME} and `incidentmesh secret set NAME`")
		}
	case *durationpb.Duration:
		number, inDays := strings.CutSuffix(node.Value, "d")
		if days, err := strconv.ParseUint(number, 10, 16); inDays && err == nil {
			m.Seconds = int64(days) * int64(24*time.Hour/time.Second)
			return true, nil
		}
	}
	return false, nil
}

// unquotedTemplate finds a value that starts with {{, which YAML reads as a map within a map.
func unquotedTemplate(node *yaml.Node) *yaml.Node {
	for i, item := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && item.Kind == yaml.MappingNode {
			return item
		}
		if found := unquotedTemplate(item); found != nil {
			return found
		}
	}
	return nil
}

// spellOut rewrites, in place, the YAML that protoyaml does not know: aliases,
// merge keys, and True or TRUE. Reading the document has refused cycles already.
func spellOut(node *yaml.Node) {
	if node.Alias != nil {
		*node = *node.Alias
	}
	if node.Tag == "!!bool" {
		node.Value = strings.ToLower(node.Value)
	}
	for _, item := range node.Content {
		spellOut(item)
	}
	label, merged := child(node, "<<")
	if merged == nil {
		return
	}
	node.Content = slices.DeleteFunc(slices.Clone(node.Content), func(item *yaml.Node) bool { return item == label || item == merged })
	sources := []*yaml.Node{merged}
	if merged.Kind == yaml.SequenceNode {
		sources = merged.Content
	}
	for _, source := range sources {
		for pair := range slices.Chunk(source.Content, 2) {
			if _, own := child(node, pair[0].Value); own == nil {
				node.Content = append(node.Content, pair...)
			}
		}
	}
}

// bareMeansEmpty reads `key:` as `key: {}`. Otherwise commenting out a channel's
// last setting would switch the channel off.
func bareMeansEmpty(mapping *yaml.Node, keys ...string) {
	for _, key := range keys {
		if _, value := child(mapping, key); value != nil && value.Tag == "!!null" {
			value.Kind, value.Tag, value.Value = yaml.MappingNode, "!!map", ""
		}
	}
}

// oneMeansList reads `key: a` as `key: [a]`.
func oneMeansList(mapping *yaml.Node, keys ...string) {
	for _, key := range keys {
		if _, one := child(mapping, key); one != nil && one.Kind == yaml.ScalarNode {
			*one = yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Line: one.Line, Column: one.Column, Content: []*yaml.Node{new(*one)}}
		}
	}
}

// validatorFunc fits protovalidate's variadic method to protoyaml's interface.
type validatorFunc func(proto.Message, ...protovalidate.ValidationOption) error

func (validate validatorFunc) Validate(m proto.Message) error { return validate(m) }
