// Package standin points a PagerDuty channel away from any real account.
package standin

import (
	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

const tokenName = "INCIDENTMESH_SANDBOX_TOKEN"

// Redirect makes the channel call the sandbox at the URL, and returns the store with the sandbox's key added.
func Redirect(channel *configv1.PagerDuty, url string, store secrets.Store) secrets.Store {
	channel.ApiBaseUrl, channel.Token, channel.ClientCredentials = url, &configv1.Secret{Secret: tokenName}, nil
	getenv := store.Getenv
	store.Getenv = func(name string) string {
		if name == tokenName {
			return sandbox.UserKey
		}
		return getenv(name)
	}
	return store
}
