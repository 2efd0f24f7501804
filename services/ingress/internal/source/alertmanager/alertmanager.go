// Package alertmanager takes Prometheus Alertmanager's webhooks. Grafana sends
// the same layout, and uses [Groups] too.
// See https://prometheus.io/docs/alerting/latest/configuration/#webhook_config.
package alertmanager

import (
	"net/http"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// Source is one agent's Alertmanager channel.
type Source struct {
	Groups
	Config  *configv1.Alertmanager
	Secrets secrets.Store
}

// Secret implements [source.Source].
func (s *Source) Secret() string { return s.Config.GetToken().GetSecret() }

// Verify implements [source.Source]. Alertmanager signs nothing, so it sends a token.
func (s *Source) Verify(header http.Header, _ []byte) error {
	return source.VerifyToken(s.Secrets, s.Secret(), request.Token(header))
}
