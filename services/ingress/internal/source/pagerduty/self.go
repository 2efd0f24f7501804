package pagerduty

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

// askTimeout bounds what a stalled writeback can add to an acknowledgement.
// Writeback itself answers from its cache and never waits for PagerDuty.
const askTimeout = 300 * time.Millisecond

// selfUsers knows whose events are the mesh's own.
type selfUsers struct {
	agent     string
	config    *configv1.PagerDuty
	secrets   secrets.Store
	writeback writebackv1.IncidentServiceClient
	logger    *slog.Logger

	mu sync.Mutex
	// The last answer, for when writeback gives none.
	last []string
}

func (s *selfUsers) known(ctx context.Context) []string {
	ids, infer, err := config.StatedSelfUsers(s.config, s.secrets)
	if err == nil && !infer {
		return ids
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	resp, _ := s.writeback.GetSelfUser(ctx, &writebackv1.GetSelfUserRequest{Agent: s.agent, Channel: config.PagerDuty})
	s.mu.Lock()
	defer s.mu.Unlock()
	if ids := resp.GetUserIds(); len(ids) > 0 && !slices.Equal(ids, s.last) {
		s.last = ids
		s.logger.InfoContext(ctx, "knows the mesh's own user", "agent", s.agent, "user", ids[0])
	}
	return s.last
}

// Run gets a first answer before any event needs one, in case writeback is down by then.
func (s *Source) Run(ctx context.Context) {
	for pause := 250 * time.Millisecond; len(s.self.known(ctx)) == 0; pause = min(2*pause, 10*time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
