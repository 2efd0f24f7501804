package access

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// issuerTimeout keeps a 503 within three seconds.
const issuerTimeout = 2 * time.Second

// An issuer is an OpenID Connect provider. It is looked up at its first token.
type issuer struct {
	url      string
	http     *http.Client
	provider atomic.Pointer[oidc.Provider]
}

// identifyByIssuer returns the caller of a JWT, and otherwise for any other token.
func (g *Gate) identifyByIssuer(ctx context.Context, token string, otherwise error) (Caller, error) {
	from := g.issuers[claimedIssuer(token)]
	if from == nil {
		return Caller{}, otherwise
	}
	verified, err := from.verify(ctx, token)
	if err != nil {
		return Caller{}, err
	}
	for _, caller := range g.callers {
		if client := caller.GetOidc(); client.GetIssuer() == from.url && client.GetSubject() == verified.Subject && slices.Contains(verified.Audience, client.GetAudience()) {
			return caller, nil
		}
	}
	return Caller{}, fault.New(fault.Unauthenticated, "no caller has this token's subject and audience")
}

// claimedIssuer only chooses whose keys to verify with.
func claimedIssuer(token string) string {
	var claims struct{ Iss string }
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims)
	}
	return claims.Iss
}

func unreachable() error {
	return fault.New(fault.Unavailable, "cannot reach the OpenID Connect issuer")
}

func (i *issuer) discover(ctx context.Context) (*oidc.Provider, error) {
	if i.provider.Load() == nil {
		// Keys are fetched apart from any one call, so the client needs a limit of its own.
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, &http.Client{Transport: i.http.Transport, Timeout: issuerTimeout}), i.url)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", unreachable(), egress.Explain(err))
		}
		i.provider.CompareAndSwap(nil, provider)
	}
	return i.provider.Load(), nil
}

// verify leaves the audience to its caller, since one issuer can have several clients.
func (i *issuer) verify(ctx context.Context, token string) (*oidc.IDToken, error) {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	provider, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	verified, err := provider.Verifier(&oidc.Config{SkipClientIDCheck: true}).Verify(ctx, token)
	switch {
	case err == nil:
		return verified, nil
	case strings.Contains(err.Error(), "fetching keys"): // The library gives this no type.
		return nil, unreachable()
	default:
		return nil, fault.New(fault.Unauthenticated, "the token is not valid: %v", err)
	}
}
