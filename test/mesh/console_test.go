package mesh_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestCookieIsItsCallerAndNoMore(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{}))
	signIn := func(token string) egress.Answer {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, m.URL+"/auth/token?", strings.NewReader("token="+token))
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		answer, err := egress.Exchange(m.Within(testkit.Patience), req)
		testkit.Must(t, err)
		return answer
	}
	equal(t, []int{signIn("").Status, signIn("bot-token").Status}, []int{401, 403})
	given := signIn("responder-token").Header.Get("Set-Cookie")
	testkit.Contains(t, given, "HttpOnly", "Secure", "SameSite=Lax")
	cookie, _, _ := strings.Cut(given, ";")
	parts := strings.Split(cookie, ".")
	forged := parts[0] + "." + base64.RawURLEncoding.EncodeToString([]byte(`{"caller": "admin", "exp": 9999999999}`)) + "." + parts[2]
	status := func(request string, headers ...string) int {
		method, path, _ := strings.Cut(request, " ")
		return m.Do(method, path, []byte(`{"text": "hi"}`), headers...).Status
	}
	const send = "POST /v1/sessions/caller:responder:1/messages"
	equal(t, []int{
		status(send, "Cookie", cookie), status(send, "Cookie", cookie, "Sec-Fetch-Site", "same-site"), status("POST /v1/agents/responder/pause", "Cookie", cookie),
		status(send, "Cookie", forged), status("GET /"), status("GET /metrics"), status("GET /openapi.json"), status("POST /console/markdown"),
	}, []int{200, 403, 403, 401, 200, 401, 401, 401})
	m.SetSecret("RESPONDER", "another-token")
	equal(t, status(send, "Cookie", cookie), http.StatusUnauthorized)
}

func TestDevRefusesForeignPages(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Dev: true})
	status := func(headers ...string) int { return m.Do(http.MethodGet, "/v1/sessions", nil, headers...).Status }
	equal(t, []int{status(), status("Origin", m.URL), status("Host", "rebound.example"), status("Origin", "https://other.example"), status("Origin", "null")}, []int{200, 200, 403, 403, 403})
}

func TestConsoleHasAStrictPolicy(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{})
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, m.URL, nil)
	page, err := egress.Exchange(m.Within(testkit.Patience), req)
	testkit.Must(t, err)
	policy := page.Header.Get("Content-Security-Policy")
	testkit.Contains(t, policy, "default-src 'none'", "script-src 'self';", "img-src 'self';", "frame-ancestors 'none'")
	testkit.Lacks(t, policy, "unsafe")
}
