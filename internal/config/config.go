// Package config reads incidentmesh.yaml. A loaded File is valid and has its
// defaults filled in; each problem is reported with its file and line.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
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
	// protoyaml quotes lines by number, and knows only one kind of line break.
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text.Decode(data))))
	f := &File{Config: &configv1.Config{}, Path: path}
	if err := yaml.Unmarshal(data, &f.document); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// Decoding into a value is what makes the library report repeated keys.
	if err := f.document.Decode(new(any)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	validator, err := protovalidate.New()
	if err != nil {
		return nil, err
	}
	options := protoyaml.UnmarshalOptions{
		Path:              path,
		Validator:         validatorFunc(validator.Validate),
		CustomUnmarshaler: shorthands{},
	}
	if err := options.Unmarshal(data, f.Config); err != nil {
		return nil, err
	}
	f.fillDefaults()
	if err := f.validate(); err != nil {
		return nil, err
	}
	return f, nil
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
