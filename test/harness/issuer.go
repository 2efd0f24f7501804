package harness

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// ClientSecret is what an [Issuer] demands of the client "mesh".
const ClientSecret = "client-secret-of-the-test"

// Issuer is an OpenID Connect provider that signs in whomever it is told to.
type Issuer struct {
	URL string
	key *rsa.PrivateKey
	// The JSON members of the next person's token.
	claims atomic.Value
}

// StartIssuer starts one on loopback.
func StartIssuer(t testing.TB) *Issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	keys, mux := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}, http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	keys.SetIssuer(server.URL)
	issuer := &Issuer{URL: server.URL, key: key}
	mux.Handle("/", keys)
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		answer := url.Values{"state": {r.FormValue("state")}, "code": {r.FormValue("nonce") + " " + r.FormValue("code_challenge")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		nonce, challenge, _ := strings.Cut(r.FormValue("code"), " ")
		if _, secret, _ := r.BasicAuth(); secret != ClientSecret || challenge != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "unused", "id_token": %q}`, issuer.Token(time.Hour, fmt.Sprintf(`"aud": "mesh", "sub": "1", "nonce": %q, %s`, nonce, issuer.claims.Load())))
	})
	return issuer
}

// SignsIn sets the JSON members of the next person's token.
func (i *Issuer) SignsIn(claims string) { i.claims.Store(claims) }

// Token returns a JWT with these JSON members.
func (i *Issuer) Token(lasts time.Duration, claims string) string {
	return oidctest.SignIDToken(i.key, "k", oidc.RS256, fmt.Sprintf(`{"iss": %q, "exp": %d, %s}`, i.URL, time.Now().Add(lasts).Unix(), claims))
}
