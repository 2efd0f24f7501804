package pagerduty

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

const (
	// A 429 may come with no headers.
	defaultReset = 10 * time.Second
	longestReset = 5 * time.Minute
)

// rateLimit stops calls from when PagerDuty says that none are left until the
// time that it names.
type rateLimit struct {
	mu    sync.Mutex
	until time.Time
}

func (l *rateLimit) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if wait := time.Until(l.until); wait > 0 {
		return fault.Later(wait, "PagerDuty's rate limit is used up")
	}
	return nil
}

func (l *rateLimit) observe(answer egress.Answer) {
	if answer.Status != http.StatusTooManyRequests && answer.Header.Get("Ratelimit-Remaining") != "0" {
		return
	}
	wait := defaultReset
	if seconds, err := strconv.ParseUint(answer.Header.Get("Ratelimit-Reset"), 10, 32); err == nil {
		wait = min(max(time.Duration(seconds), 1)*time.Second, longestReset)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = time.Now().Add(wait)
}
