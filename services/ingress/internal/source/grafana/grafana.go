// Package grafana takes the webhooks of Grafana's alerting. They have
// Alertmanager's layout, and can be signed.
package grafana

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source/alertmanager"
)

const maxClockSkew = 5 * time.Minute

// Source is one agent's Grafana channel.
type Source struct {
	alertmanager.Groups
	Config  *configv1.Grafana
	Secrets secrets.Store
}

// Secret implements [source.Source].
func (s *Source) Secret() string {
	return cmp.Or(s.Config.GetToken(), s.Config.GetWebhookSecret()).GetSecret()
}

// Verify implements [source.Source].
func (s *Source) Verify(header http.Header, body []byte) error {
	if s.Config.GetToken() != nil {
		return source.VerifyToken(s.Secrets, s.Secret(), request.Token(header))
	}
	signatures := source.ListItems(header, s.Config.GetSignatureHeader())
	if s.Config.GetTimestampHeader() == "" {
		return source.VerifyHMAC(s.Secrets, s.Secret(), signatures, body)
	}
	stamp := header.Get(s.Config.GetTimestampHeader())
	if err := source.VerifyHMAC(s.Secrets, s.Secret(), signatures, slices.Concat([]byte(stamp+":"), body)); err != nil {
		return err
	}
	if seconds, err := strconv.ParseInt(stamp, 10, 64); err != nil || time.Since(time.Unix(seconds, 0)).Abs() > maxClockSkew {
		return fault.New(fault.Unauthenticated, "the signed time is more than %s from now", maxClockSkew)
	}
	return nil
}
