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

	"github.com/a2aproject/a2a-go/v2/a2aclient"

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

	SupportedInterfaces []struct{ URL, ProtocolBinding, ProtocolVersion, Tenant string }
}

// A peer is an agent as its card describes it.
type peer struct {
	card      card
	transport a2aclient.Transport
	tenant    string
	fetched   time.Time
}

func (p *peer) takesData() bool {
	return slices.ContainsFunc(p.card.DefaultInputModes, func(mode string) bool {
		return mode == "application/json" || mode == "application/*" || mode == "*/*"
	})
}

// resolve returns the cached peer. Concurrent turns share one fetch of its card.
func (a *Agent) resolve(ctx context.Context) (*peer, error) {
	if cached := a.cached.Load(); cached != nil && time.Since(cached.fetched) < cardLifetime {
		return cached, nil
	}
	fetched, err, _ := a.fetches.Do("card", func() (any, error) {
		p, err := a.fetchPeer(ctx)
		a.cached.Store(p)
		return p, err
	})
	p, _ := fetched.(*peer)
	return p, err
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
	req.Header.Set(versionHeader, version)
	answer, err := egress.Exchange(a.http, req)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch the agent's card: %w", err)
	}
	p := &peer{fetched: time.Now()}
	if err := wire.Unmarshal(answer.Body, &p.card); err != nil {
		return nil, fault.New(fault.Refused, "the agent's card is not JSON; `url` must be the card's address or a bare origin")
	}
	for _, offered := range p.card.SupportedInterfaces {
		if offered.ProtocolBinding == "JSONRPC" && strings.HasPrefix(cmp.Or(offered.ProtocolVersion, version), "1.") {
			endpoint, err := address.Parse(cmp.Or(a.config.GetEndpoint(), offered.URL))
			if err != nil {
				return nil, fault.New(fault.Refused, "the agent's card names an address that is not a URL; set `endpoint`")
			}
			p.transport, p.tenant = a2aclient.NewJSONRPCTransport(endpoint.String(), a.http), offered.Tenant
			return p, nil
		}
	}
	return nil, fault.New(fault.Refused, "the agent's card offers no JSONRPC interface for A2A %s", version)
}
