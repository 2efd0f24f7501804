package pagerduty

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/redact"
)

// appTokens gets the day-long tokens of a scoped OAuth app, and keeps one in memory.
type appTokens struct {
	config   *configv1.ClientCredentials
	http     *http.Client
	redactor *redact.Redactor

	// Held while a token is fetched, so that concurrent calls share one.
	mu    sync.Mutex
	token *oauth2.Token
}

// bearer returns the value of the Authorization header.
func (a *appTokens) bearer(ctx context.Context, clientSecret string) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.token.Valid() {
		return "Bearer " + a.token.AccessToken, nil
	}
	exchange := clientcredentials.Config{
		ClientID:     a.config.GetClientId(),
		ClientSecret: clientSecret,
		TokenURL:     a.config.GetTokenUrl(),
		AuthStyle:    oauth2.AuthStyleInParams,
		Scopes:       []string{"as_account-" + a.config.GetAccount(), "incidents.read", "incidents.write", "users.read"},
	}
	token, err := exchange.Token(context.WithValue(ctx, oauth2.HTTPClient, a.http))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refused.Response.StatusCode
		return "", fault.New(fault.KindOfHTTP(status), "the client credentials got no token: status %d, error %q", status, refused.ErrorCode)
	}
	if err != nil {
		return "", egress.Explain(err)
	}
	a.redactor.Hold(token.AccessToken)
	a.token = token
	return "Bearer " + token.AccessToken, nil
}

func (a *appTokens) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token = nil
}
