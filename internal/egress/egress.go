// Package egress makes every outbound HTTP call. It decides where a call may go
// and whether credentials go with it, on each hop of a redirect too.
package egress

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// MaxResponseBytes bounds every response body.
const MaxResponseBytes = 16 << 20

// Policy hands out HTTP clients that share its connections.
type Policy struct {
	config  *configv1.Egress
	tracing trace.TracerProvider
	// Two pools, so that a connection opened to a trusted address is never
	// reused for a call that had to be checked.
	trusted, publicOnly *http.Transport
}

// New returns the policy that the config describes.
func New(config *configv1.Egress, tracing trace.TracerProvider) *Policy {
	trusted := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     time.Minute,
		TLSHandshakeTimeout: 5 * time.Second,
	}
	publicOnly := trusted.Clone()
	publicOnly.Proxy = nil // A proxy would hide the address from the check.
	publicOnly.DialContext = (&net.Dialer{Timeout: 5 * time.Second, Control: refusePrivate}).DialContext
	return &Policy{config: config, tracing: tracing, trusted: trusted, publicOnly: publicOnly}
}

// Close drops idle connections.
func (p *Policy) Close() {
	p.trusted.CloseIdleConnections()
	p.publicOnly.CloseIdleConnections()
}

// Authorizer adds credentials to a request.
type Authorizer func(*http.Request) error

// Client returns a client for the given addresses from the config. Only their
// origins, and the hosts in egress.allow, get what authorize adds; it may be nil.
func (p *Policy) Client(authorize Authorizer, configured ...string) *http.Client {
	guard := &guard{policy: p, authorize: authorize}
	for _, raw := range configured {
		if u, err := url.Parse(raw); err == nil && u.Host != "" {
			guard.origins = append(guard.origins, origin(u))
		}
	}
	return &http.Client{
		Transport: otelhttp.NewTransport(guard,
			otelhttp.WithTracerProvider(p.tracing), otelhttp.WithPropagators(propagation.TraceContext{}), otelhttp.WithFilter(inTrace)),
		CheckRedirect: guard.checkRedirect,
	}
}

// inTrace leaves out the calls that are part of no trace, which without an exporter is
// nearly all. Describing one costs the same whether or not its span is recorded.
func inTrace(req *http.Request) bool { return trace.SpanContextFromContext(req.Context()).IsValid() }

type guard struct {
	policy    *Policy
	origins   []string
	authorize Authorizer
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	transport, err := g.prepare(req)
	if err != nil {
		if req.Body != nil {
			err = errors.Join(err, req.Body.Close())
		}
		return nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, MaxResponseBytes)
	return resp, nil
}

func (g *guard) prepare(req *http.Request) (http.RoundTripper, error) {
	switch {
	case req.URL.Scheme != "http" && req.URL.Scheme != "https":
		return nil, fault.New(fault.Refused, "only http and https addresses can be called")
	case g.trusts(req.URL):
		if g.authorize == nil {
			return g.policy.trusted, nil
		}
		return g.policy.trusted, g.authorize(req)
	case g.policy.config.GetOnly():
		return nil, fault.New(fault.Refused, "egress.only is set, and %s is not in egress.allow", hostPort(req.URL))
	default:
		return g.policy.publicOnly, nil
	}
}

func (g *guard) trusts(u *url.URL) bool {
	return slices.Contains(g.origins, origin(u)) ||
		slices.ContainsFunc(g.policy.config.GetAllow(), func(allowed string) bool { return strings.EqualFold(allowed, hostPort(u)) })
}

func (g *guard) checkRedirect(req *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case len(via) > 5:
		return fault.New(fault.Refused, "too many redirects")
	case req.Method != first.Method:
		// The 200 of the GET that follows would pass for a write that never happened.
		return fault.New(fault.Refused, "the %s was redirected to a %s; configure the final address", first.Method, req.Method)
	case req.Method != http.MethodGet && !g.trusts(req.URL):
		// Some bodies hold a credential.
		return fault.New(fault.Refused, "the %s was redirected to %s, which is not in egress.allow", first.Method, hostPort(req.URL))
	}
	return nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + hostPort(u) }

func hostPort(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = "443"
		if u.Scheme == "http" {
			port = "80"
		}
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}
