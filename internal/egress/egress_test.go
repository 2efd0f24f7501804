package egress

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/trace/noop"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// No address here is ever dialled.
func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 2606:4700::1 64:ff9b::808:808",
		false: "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPublic(netip.MustParseAddr(address)) != want {
				t.Errorf("isPublic(%s) is not %t", address, want)
			}
		}
	}
}

func TestRedirects(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "reached with "+r.Header.Get("X-Key"))
	}))
	defer elsewhere.Close()
	configured := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/large":
			_, _ = w.Write(make([]byte, MaxResponseBytes+1))
		case "/file":
			http.Redirect(w, r, "file:///nothing", http.StatusFound)
		case "/keep":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		default:
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		}
	}))
	defer configured.Close()
	allowed := &configv1.Egress{Allow: []string{elsewhere.Listener.Addr().String()}, Only: true}

	for _, c := range []struct {
		config             *configv1.Egress
		method, path, want string
	}{
		{nil, "GET", "/", "not a public address"},
		{&configv1.Egress{Only: true}, "GET", "/", "egress.only is set"},
		{allowed, "GET", "/", "reached with key"},
		{allowed, "POST", "/", "redirected to a GET"},
		{allowed, "POST", "/keep", "reached with key"},
		{nil, "POST", "/keep", "not in egress.allow"},
		{nil, "GET", "/file", "only http and https"},
		{nil, "GET", "/large", "larger than 16 MiB"},
	} {
		policy := New(c.config, noop.NewTracerProvider())
		client := policy.Client(func(r *http.Request) error { r.Header.Set("X-Key", "key"); return nil }, configured.URL)
		req, err := http.NewRequestWithContext(t.Context(), c.method, configured.URL+c.path, nil)
		testkit.Must(t, err)
		answer, err := Exchange(client, req)
		if err != nil {
			answer.Body = nil
			if !fault.Final(err) {
				t.Errorf("%v would be tried again", err)
			}
		}
		testkit.Contains(t, cmp.Or(string(answer.Body), fmt.Sprint(err)), c.want)
		policy.Close()
	}
}

func TestPublicAddressGetsNoCredential(t *testing.T) {
	policy := New(nil, noop.NewTracerProvider())
	g := &guard{policy: policy, origins: []string{"https://agent.example:443"}, authorize: func(r *http.Request) error {
		r.Header.Set("X-Key", "key")
		return nil
	}}
	for url, trusted := range map[string]bool{
		"https://AGENT.example/rpc": true, "http://agent.example/rpc": false, "https://agent.example:8443/": false, "https://other.example/": false,
	} {
		req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		transport, err := g.prepare(req)
		testkit.Must(t, err)
		if (req.Header.Get("X-Key") != "") != trusted || (transport == policy.publicOnly) == trusted {
			t.Errorf("%s: trusted should be %t", url, trusted)
		}
	}
}
