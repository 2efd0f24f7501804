package a2a

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

const cardLifetime = 5 * time.Minute

// card has only the fields that the mesh uses. The SDK's type would refuse a
// whole card over a security scheme in a rival shape.
type card struct {
	Name              string
	Description       string
	DefaultInputModes []string
	Skills            []struct{ Name string }

	Capabilities struct{ Streaming bool }

	SupportedInterfaces []offer
	// What 0.3 has in its place.
	URL, PreferredTransport string
	AdditionalInterfaces    []struct{ URL, Transport string }
}

// An offer is one of a card's interfaces.
type offer struct{ URL, ProtocolBinding, ProtocolVersion, Tenant string }

// takes reports whether the agent takes a media type. One that lists none takes any.
func (c card) takes(mediaType string) bool {
	family, _, _ := strings.Cut(mediaType, "/")
	return len(c.DefaultInputModes) == 0 || slices.ContainsFunc(c.DefaultInputModes, func(mode string) bool {
		return mode == mediaType || mode == family+"/*" || mode == "*/*"
	})
}

// firstOffer returns the first JSON-RPC interface in a version that the mesh speaks.
func (c card) firstOffer() (offer, bool) {
	offers := slices.Clone(c.SupportedInterfaces)
	if c.URL != "" {
		offers = append(offers, offer{URL: c.URL, ProtocolBinding: cmp.Or(c.PreferredTransport, "JSONRPC"), ProtocolVersion: legacy})
	}
	for _, other := range c.AdditionalInterfaces {
		offers = append(offers, offer{URL: other.URL, ProtocolBinding: other.Transport, ProtocolVersion: legacy})
	}
	for _, o := range offers {
		major, _, _ := strings.Cut(cmp.Or(o.ProtocolVersion, current), ".")
		if o.ProtocolVersion = map[string]string{"1": current, "0": legacy}[major]; o.ProtocolVersion != "" && strings.EqualFold(o.ProtocolBinding, "JSONRPC") {
			return o, true
		}
	}
	return offer{}, false
}

// resolve returns the cached peer. Concurrent turns share one fetch of its card.
func (a *Agent) resolve(ctx context.Context) (*peer, error) {
	if cached := a.cached.Load(); cached != nil && time.Since(cached.fetched) < cardLifetime {
		return cached, nil
	}
	select {
	case fetched := <-a.fetches.DoChan("card", func() (any, error) {
		// Stopping the turn that began the fetch must not fail the others.
		p, err := a.fetchPeer(context.WithoutCancel(ctx))
		a.cached.Store(p)
		return p, err
	}):
		p, _ := fetched.Val.(*peer)
		return p, fetched.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (a *Agent) fetchPeer(ctx context.Context) (*peer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	address, err := url.Parse(a.config.GetUrl())
	if err != nil {
		return nil, err
	}
	if strings.Trim(address.Path, "/") == "" {
		address.Path = "/.well-known/agent-card.json"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set(a2a.SvcParamVersion, current)
	answer, err := egress.Exchange(a.http, req)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch the agent's card: %w", err)
	}
	p := &peer{fetched: time.Now(), redactor: a.redactor}
	if err := wire.Unmarshal(answer.Body, &p.card); err != nil {
		return nil, fault.New(fault.Refused, "the agent's card is not JSON; `url` must be the card's address or a bare origin")
	}
	offered, found := p.card.firstOffer()
	if !found {
		return nil, fault.New(fault.Refused, "the agent's card offers no JSONRPC interface for A2A %s or %s", current, legacy)
	}
	endpoint, err := address.Parse(cmp.Or(a.config.GetEndpoint(), offered.URL))
	if err != nil {
		return nil, fault.New(fault.Refused, "the agent's card names an address that is not a URL; set `endpoint`")
	}
	p.version, p.tenant, p.transport = offered.ProtocolVersion, offered.Tenant, a2aclient.NewJSONRPCTransport(endpoint.String(), a.http)
	if p.version == legacy {
		p.transport = a2av0.NewJSONRPCTransport(a2av0.JSONRPCTransportConfig{URL: endpoint.String(), Client: a.http})
	}
	return p, nil
}
