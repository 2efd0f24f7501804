// Package config reads incidentmesh.yaml. A loaded File is valid and has its
// defaults filled in; each problem is reported with its file and line.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"buf.build/go/protovalidate"
	"buf.build/go/protoyaml"
	"go.yaml.in/yaml/v3"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

// DefaultPath is where the config is looked for unless a setting says otherwise.
const DefaultPath = "incidentmesh.yaml"

// lineEnd is any line break, with the blanks that editors leave before it.
var lineEnd = regexp.MustCompile(`[ \t]*(\r\n|\r|\n|\z)`)

// invisible finds the causes of a syntax error that nobody can see.
var invisible = regexp.MustCompile(`(?m)^ *\t|\x{A0}`)

// File is a loaded config.
type File struct {
	*configv1.Config
	// Path is where it came from.
	Path     string
	document yaml.Node
}

// Load reads a config file. A missing one is an [fs.ErrNotExist].
func Load(path string) (*File, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w; `incidentmesh init` writes one", path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a config from memory. The path is only for messages.
func Parse(path string, data []byte) (*File, error) {
	data = lineEnd.ReplaceAll(text.Decode(data), []byte("\n"))
	f := &File{Config: &configv1.Config{}, Path: path}
	if err := f.readDocument(data); err != nil {
		return nil, err
	}
	validator, err := protovalidate.New()
	if err != nil {
		return nil, err
	}
	forms := &shorthands{known: map[string]string{}}
	options := protoyaml.UnmarshalOptions{
		Path:              path,
		Validator:         validatorFunc(validator.Validate),
		CustomUnmarshaler: forms,
	}
	if err := options.Unmarshal(data, f.Config); err != nil {
		return nil, forms.explain(err)
	}
	f.fillDefaults()
	if err := f.validate(); err != nil {
		return nil, err
	}
	return f, nil
}

// readDocument keeps the file's structure, by which a problem finds its line. It
// also refuses what protoyaml would drop in silence.
func (f *File) readDocument(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	err := decoder.Decode(&f.document)
	if template := unquotedTemplate(&f.document); template != nil {
		return fmt.Errorf("%s:%d: put quotes around a value that starts with {{", f.Path, template.Line)
	}
	if err == nil {
		// Decoding into a value is what makes the library report repeated keys.
		err = f.document.Decode(new(any))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		if invisible.Match(data) {
			err = fmt.Errorf("%w; the file has a tab or a no-break space where YAML may need a plain space", err)
		}
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	var second yaml.Node
	if decoder.Decode(&second) == nil && second.Content[0].Tag != "!!null" {
		return fmt.Errorf("%s:%d: the config is one YAML document; remove this ---", f.Path, second.Line)
	}
	return nil
}

// AgentNames lists the agents in a stable order.
func (f *File) AgentNames() []string {
	return slices.Sorted(maps.Keys(f.GetAgents()))
}

// ResolveAgent returns the name of a configured agent; "" means the default one.
func (f *File) ResolveAgent(name string) (string, error) {
	if name == "" {
		return f.GetDefaultAgent(), nil
	}
	if f.GetAgents()[name] == nil {
		return "", fault.New(fault.NotFound, "no agent is named %q", name)
	}
	return name, nil
}

// Link returns the public address of a path, or "" if the config has no public_url.
func (f *File) Link(path string) string {
	if f.GetPublicUrl() == "" {
		return ""
	}
	return strings.TrimRight(f.GetPublicUrl(), "/") + path
}

// ConsoleLink returns the address of a session's page, or "" if the config has no public_url.
func (f *File) ConsoleLink(agent, key string) string {
	return f.Link("/#/sessions/" + agent + "/" + key)
}
