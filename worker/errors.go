package worker

import (
	"errors"
	"time"
)

// ErrLeaseLost means that another worker may have the work now. It is what a
// write returns then, and the cause with which the handler's context ends.
var ErrLeaseLost = errors.New("the lease on this work was lost")

// ErrTimeUp is in the cause with which a handler's context ends when a turn has
// reached its agent's turn_timeout.
var ErrTimeUp = errors.New("stopped waiting")

// ErrStopped is in the cause with which a handler's context ends when someone has
// stopped the turn.
var ErrStopped = errors.New("the turn was stopped")

// ErrOutcomeUnknown means that an earlier attempt started the approved calls, and broke off.
var ErrOutcomeUnknown = errors.New("the approved action was started, but its outcome is unknown; it was not tried again")

// A stopError's text says who stopped the turn.
type stopError string

func (e stopError) Error() string { return string(e) }
func (stopError) Unwrap() error   { return ErrStopped }

// Permanent marks an error that another try cannot mend. A turn then ends as
// failed; a job or delivery becomes a dead letter.
func Permanent(err error) error { return permanentError{err} }

// Hold has the work tried again after the wait, and counts no failure. It is
// for a known cause that will pass, such as a rate limit.
func Hold(wait time.Duration, err error) error { return holdError{err, wait} }

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

type holdError struct {
	error
	wait time.Duration
}

func (e holdError) Unwrap() error { return e.error }
