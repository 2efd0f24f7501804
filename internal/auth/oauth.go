package auth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// Tokens gets the tokens of an OAuth client, and keeps one in memory.
type Tokens struct {
	exchange clientcredentials.Config
	http     *http.Client
	issued   rotation

	// Held while a token is fetched, so that concurrent calls share one.
	mu    sync.Mutex
	token *oauth2.Token
}

// Tokens returns the tokens of an exchange, which lacks only the client's secret.
func (c Credentials) Tokens(exchange clientcredentials.Config) *Tokens {
	return &Tokens{exchange: exchange, http: c.Egress.Client(nil, exchange.TokenURL), issued: rotation{redactor: c.Redactor}}
}

// Bearer returns the value of the Authorization header.
func (t *Tokens) Bearer(ctx context.Context, clientSecret string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.token.Valid() {
		return "Bearer " + t.token.AccessToken, nil
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, t.http), exchangeTimeout)
	defer cancel()
	t.exchange.ClientSecret = clientSecret
	token, err := t.exchange.Token(ctx)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refused.Response.StatusCode
		return "", fault.New(fault.KindOfHTTP(status), "the client credentials got no token: status %d, error %q", status, refused.ErrorCode)
	}
	if err != nil {
		return "", egress.Explain(err)
	}
	t.issued.next(token.AccessToken)
	t.token = token
	return "Bearer " + token.AccessToken, nil
}

// Forget drops a token that was refused before its time.
func (t *Tokens) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.token = nil
}

func (c Credentials) oauthClient(config *configv1.OauthClient, addresses []string) *http.Client {
	exchange := clientcredentials.Config{ClientID: config.GetClientId(), TokenURL: config.GetTokenUrl(), Scopes: config.GetScopes()}
	if audience := config.GetAudience(); audience != "" {
		exchange.EndpointParams = url.Values{"audience": {audience}}
	}
	tokens := c.Tokens(exchange)
	client := c.Egress.Client(func(req *http.Request) error {
		secret, err := c.Read(config.GetClientSecret().GetSecret())
		if err != nil {
			return err
		}
		bearer, err := tokens.Bearer(req.Context(), secret)
		req.Header.Set("Authorization", bearer)
		return err
	}, addresses...)
	client.Transport = renewing{client.Transport, tokens}
	return client
}

// renewing sends a call once more, with a new token, if the old one was refused.
type renewing struct {
	next   http.RoundTripper
	tokens *Tokens
}

func (r renewing) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	_ = resp.Body.Close() // The second answer is the one that counts.
	r.tokens.Forget()
	again := req.Clone(req.Context())
	if req.GetBody != nil {
		if again.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return r.next.RoundTrip(again)
}
