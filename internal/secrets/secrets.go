// Package secrets reads named secrets from a folder or the environment. Nothing
// is cached, so a changed file applies to the next use.
package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

// The secrets that no config renames.
const (
	AdminToken = "INCIDENTMESH_TOKEN"
	MeshToken  = "INCIDENTMESH_MESH_TOKEN"
)

// MaxLines is the most signing secrets that one list may hold.
const MaxLines = 32

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// Store finds the secret NAME in the file of that name, or else in the variable.
type Store struct {
	// Dir holds the files. Empty means that there are none.
	Dir string
	// Getenv reads a variable.
	Getenv func(string) string
}

// Get returns a secret without the space around it, or "" if it is not set.
func (s Store) Get(name string) (string, error) {
	value, err := s.read(name)
	return strings.TrimSpace(value), err
}

// Require is Get for a secret that must be set.
func (s Store) Require(name string) (string, error) {
	value, err := s.Get(name)
	if err == nil && value == "" {
		err = fault.New(fault.Refused, "the secret %s is not set", name)
	}
	return value, err
}

// Lines returns a secret as a list of signing secrets: one for each line,
// trimmed, without blank lines. A variable with no line break is used as it is.
func (s Store) Lines(name string) ([]string, error) {
	value, err := s.read(name)
	if err != nil || strings.TrimSpace(value) == "" {
		return nil, err
	}
	if !strings.ContainsAny(value, "\r\n") {
		return []string{value}, nil
	}
	lines := SplitLines(value)
	if len(lines) > MaxLines {
		return nil, fault.New(fault.Unavailable, "the secret %s has %d lines, and at most %d are allowed", name, len(lines), MaxLines)
	}
	return lines, nil
}

// SplitLines returns the lines of a value that are not blank, trimmed.
func SplitLines(value string) []string {
	var lines []string
	for line := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (s Store) read(name string) (string, error) {
	if s.Dir != "" {
		data, err := os.ReadFile(filepath.Join(s.Dir, name))
		if err == nil {
			return strings.TrimSpace(string(text.Decode(data))), nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return "", fault.New(fault.Unavailable, "cannot read the secret %s: %w", name, errors.Unwrap(err))
		}
	}
	return s.Getenv(name), nil
}

// CheckName refuses a name that could not be both a file and a variable.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return errors.New("a secret's name has only letters, digits and underscores; its value is read from standard input")
	}
	return nil
}

// Set writes a secret's file, for its owner only. A reader never sees half of it.
func (s Store) Set(name, value string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return fmt.Errorf("the value for %s is empty, so nothing was changed", name)
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	ignore := filepath.Join(s.Dir, ".gitignore")
	if _, err := os.Stat(ignore); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(ignore, []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	path := filepath.Join(s.Dir, name)
	// Replacing a file keeps its mode, which may have been wider.
	if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return maybe.WriteFile(path, []byte(value+"\n"), 0o600)
}

// Files lists the secrets that have a file.
func (s Store) Files() ([]string, error) {
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && validName.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}
