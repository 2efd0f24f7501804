package host

import (
	"context"

	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// Drainer ends the calls that would otherwise wait through a shutdown, such as
// watches, so that their callers move on to another replica.
type Drainer struct {
	draining context.Context
	// Drain ends those calls, now and from now on.
	Drain context.CancelFunc
}

// NewDrainer returns a Drainer that is not draining yet.
func NewDrainer() *Drainer {
	draining, drain := context.WithCancel(context.Background())
	return &Drainer{draining: draining, Drain: drain}
}

// Draining reports whether the shutdown has begun.
func (d *Drainer) Draining() bool { return d.draining.Err() != nil }

// Do runs a call that may wait for long.
func (d *Drainer) Do(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.draining, cancel)()
	err := call(ctx)
	if err != nil && d.Draining() {
		return fault.New(fault.Unavailable, "the service is shutting down")
	}
	return err
}
