package auth

import (
	"slices"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/redact"
)

// exchangeTimeout bounds getting a short-lived credential.
const exchangeTimeout = 30 * time.Second

// A rotation masks the last few short-lived credentials. To keep them all would
// slow masking down for ever. Its user serialises the calls.
type rotation struct {
	redactor *redact.Redactor
	held     []string
}

func (r *rotation) next(values ...string) {
	const kept = 8
	for _, value := range values {
		if !slices.Contains(r.held, value) {
			r.redactor.Hold(value)
			r.held = append(r.held, value)
		}
	}
	for ; len(r.held) > kept; r.held = r.held[1:] {
		r.redactor.Release(r.held[0])
	}
}
