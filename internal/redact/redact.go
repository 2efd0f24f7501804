// Package redact masks secrets in text: exactly for those that this process
// holds, and by shape, as a best effort, for others.
package redact

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

const (
	// Masking shorter values would garble ordinary words.
	minLength = 8
	// Reading every secret's file for every string would cost more than the masking.
	rereadAfter = time.Second
)

// Redactor masks the values of named secrets, also after they are rotated out.
type Redactor struct {
	store secrets.Store
	names []string

	mu     sync.Mutex
	readAt time.Time
	known  map[string]bool
	// Longest first, so that a secret that contains another is masked whole.
	values []string
}

// New returns a Redactor for those of the named secrets that the store has.
func New(store secrets.Store, names []string) *Redactor {
	return &Redactor{store: store, names: names, known: map[string]bool{}}
}

// Hold adds a credential that is about to be used, so that it is masked at once.
func (r *Redactor) Hold(value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holdLocked(value)
}

// Release stops masking a credential that has expired.
func (r *Redactor) Release(value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, spelling := range spellings(value) {
		delete(r.known, spelling)
	}
	r.sortLocked()
}

func (r *Redactor) holdLocked(value string) {
	for _, line := range secrets.SplitLines(value) {
		line = strings.TrimPrefix(strings.TrimPrefix(line, "Bearer "), "Token token=")
		if len(line) < minLength || r.known[line] {
			continue
		}
		for _, spelling := range spellings(line) {
			r.known[spelling] = true
		}
		r.sortLocked()
	}
}

func (r *Redactor) sortLocked() {
	r.values = slices.SortedFunc(maps.Keys(r.known), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

func spellings(value string) []string {
	quoted, _ := json.Marshal(value) // A string always marshals.
	quoted = quoted[1 : len(quoted)-1]
	inMarkdown := strings.ReplaceAll(value, "_", `\_`)
	return []string{value, string(quoted), string(wire.Unescape(quoted)), url.QueryEscape(value), inMarkdown}
}

// Held returns the spellings of the secrets that this process holds, longest first.
func (r *Redactor) Held() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) > rereadAfter {
		r.readAt = time.Now()
		for _, name := range r.names {
			// A secret that cannot be read is one that this process does not hold.
			value, _ := r.store.Get(name)
			r.holdLocked(value)
		}
	}
	return r.values
}

// Contains reports whether s contains a secret that this process holds.
func (r *Redactor) Contains(s string) bool {
	s = string(wire.Unescape([]byte(s)))
	return slices.ContainsFunc(r.Held(), func(value string) bool { return strings.Contains(s, value) })
}

// String returns s with its secrets masked.
func (r *Redactor) String(s string) string {
	if len(s) < minLength {
		return s
	}
	return maskShapes(maskValues(s, r.Held()))
}

func maskValues(s string, values []string) string {
	for _, value := range values {
		s = strings.ReplaceAll(s, value, Mask)
	}
	return s
}

// Message masks every string in m, and held secrets in its bytes, in place.
// A nil message is left alone.
func (r *Redactor) Message(m proto.Message) {
	r.walk(m.ProtoReflect())
}

func (r *Redactor) walk(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch isString := field.Kind() == protoreflect.StringKind; {
		case field.Kind() == protoreflect.BytesKind && !field.IsList():
			m.Set(field, protoreflect.ValueOfBytes([]byte(maskValues(string(value.Bytes()), r.Held()))))
		case field.IsMap(), !isString && field.Message() == nil:
		case field.IsList():
			for i, list := 0, value.List(); i < list.Len(); i++ {
				if isString {
					list.Set(i, protoreflect.ValueOfString(r.String(list.Get(i).String())))
				} else {
					r.walk(list.Get(i).Message())
				}
			}
		case field.Name() == "arguments", field.Name() == "forwarded":
			// A guess by shape would change what a tool or an agent is meant to get.
			m.Set(field, protoreflect.ValueOfString(maskValues(value.String(), r.Held())))
		case isString:
			if masked := r.String(value.String()); masked != value.String() {
				m.Set(field, protoreflect.ValueOfString(masked))
			}
		default:
			r.walk(value.Message())
		}
		return true
	})
}

// Error returns err with its text masked. [errors.Is] and [errors.As] see through it.
func (r *Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{text: r.String(err.Error()), cause: err}
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }
