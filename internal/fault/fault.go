// Package fault gives an error a kind, which says whether to try again and
// which gRPC status it becomes. A fault's text is fit to show to a caller.
package fault

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Kind sorts errors by what the caller should do about them.
type Kind int

// Only Unavailable is worth another try.
const (
	Unavailable Kind = iota + 1
	Invalid
	NotFound
	Unauthenticated
	Denied
	// Refused is a final no from another system, or a setting that is missing.
	Refused
	Unsupported
)

// Error is an error with a kind.
type Error struct {
	Kind Kind
	// RetryAfter is how long to wait before another try; zero if unknown.
	RetryAfter time.Duration
	cause      error
}

// New formats a fault as [fmt.Errorf] would.
func New(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, cause: fmt.Errorf(format, args...)}
}

// Later returns an Unavailable fault that is expected to pass after the wait.
func Later(wait time.Duration, format string, args ...any) error {
	return &Error{Kind: Unavailable, RetryAfter: wait, cause: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// Is reports whether err is a fault of the given kind.
func Is(err error, kind Kind) bool {
	f, ok := errors.AsType[*Error](err)
	return ok && f.Kind == kind
}

// Final reports whether trying again is pointless. An error with no kind, such
// as a broken connection, is not final.
func Final(err error) bool {
	f, ok := errors.AsType[*Error](err)
	return ok && f.Kind != Unavailable
}

// RetryAfter returns the wait that a fault asks for, or zero.
func RetryAfter(err error) time.Duration {
	if f, ok := errors.AsType[*Error](err); ok {
		return f.RetryAfter
	}
	return 0
}

// KindOfHTTP sorts another system's HTTP error status.
func KindOfHTTP(status int) Kind {
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return Unavailable
	case status == http.StatusNotFound:
		return NotFound
	default:
		return Refused
	}
}
