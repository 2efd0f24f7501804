// Package mesh runs all four services in one process.
package mesh

import (
	"context"

	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/agentproxy"
	"github.com/incidentmesh/incidentmesh/services/ingress"
	"github.com/incidentmesh/incidentmesh/services/session"
	"github.com/incidentmesh/incidentmesh/services/writeback"
)

// Each comes after those that it calls.
func specs() []host.Spec {
	return []host.Spec{session.Spec(), writeback.Spec(), agentproxy.Spec(), ingress.Spec()}
}

// Run serves until ctx ends.
func Run(ctx context.Context, options host.Options) error { return host.Run(ctx, options, specs()...) }

// Check looks for mistakes in the settings without serving.
func Check(ctx context.Context, options host.Options, live bool) ([]host.Finding, error) {
	return host.Check(ctx, options, live, specs()...)
}
