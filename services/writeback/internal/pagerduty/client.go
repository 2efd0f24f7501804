// Package pagerduty talks to PagerDuty's REST API: it reads and changes
// incidents, posts notes, and finds out which user the mesh acts as.
// See https://developer.pagerduty.com/api-reference.
package pagerduty

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/auth"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	pd "github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

const (
	defaultBaseURL = "https://api.pagerduty.com"
	requestTimeout = 10 * time.Second
	pageSize       = 100
	// PagerDuty refuses to page further.
	maxOffset = 10_000
)

// client makes REST calls with one channel's settings, which it reads anew each
// time. It repeats no call that may have had an effect.
type client struct {
	config      *configv1.PagerDuty
	credentials auth.Credentials
	egress      *egress.Policy
	// Nil unless the channel has client credentials.
	app   *auth.Tokens
	limit rateLimit

	mu sync.Mutex
	// http is the client for base, the address last used.
	base string
	http *http.Client
}

func (c *client) baseURL() (string, error) {
	fromSecret, err := c.credentials.Secrets.Get(config.PagerDutyBaseURL)
	if err != nil {
		return "", err
	}
	base := strings.TrimRight(cmp.Or(c.config.GetApiBaseUrl(), fromSecret, defaultBaseURL), "/")
	if err := config.CheckURL(base); err != nil {
		return "", fault.New(fault.Refused, "%s %w", config.PagerDutyBaseURL, err)
	}
	return base, nil
}

func (c *client) httpFor(base string) *http.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if base != c.base {
		c.base, c.http = base, c.egress.Client(c.authorize, base)
	}
	return c.http
}

// credential returns the token, or the app's client secret.
func (c *client) credential() (string, error) {
	return c.credentials.Read(config.PagerDutyCredential(c.config))
}

func (c *client) from() (string, error) {
	return c.credentials.Secrets.Get(c.config.GetFrom().GetSecret())
}

func (c *client) authorize(req *http.Request) error {
	token, err := c.credential()
	if err != nil {
		return err
	}
	switch {
	case c.app != nil:
		if token, err = c.app.Bearer(req.Context(), token); err != nil {
			return err
		}
	case !strings.HasPrefix(token, "Bearer ") && !strings.HasPrefix(token, "Token token="):
		token = "Token token=" + token
	}
	req.Header.Set("Authorization", token)
	if req.Method == http.MethodGet {
		return nil
	}
	from, err := c.from()
	if from != "" {
		req.Header.Set("From", from)
	}
	return err
}

// do makes one call. The request and the answer may be nil.
func (c *client) do(ctx context.Context, method, path string, request, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	status, body, err := c.exchange(ctx, method, path, request)
	if status == http.StatusUnauthorized && c.app != nil {
		c.app.Forget() // It may have been revoked before its time.
		status, body, err = c.exchange(ctx, method, path, request)
	}
	switch {
	case err != nil:
		return err
	case status == http.StatusTooManyRequests:
		return cmp.Or(c.limit.check(), c.refusal(status, body))
	case status >= 300:
		return c.refusal(status, body)
	case answer != nil && wire.Unmarshal(body, answer) != nil:
		return fault.New(fault.Unavailable, "PagerDuty's answer is not JSON")
	default:
		return nil
	}
}

func (c *client) exchange(ctx context.Context, method, path string, request any) (status int, body []byte, err error) {
	base, err := c.baseURL()
	if err = cmp.Or(err, c.limit.check()); err != nil {
		return 0, nil, err
	}
	var encoded []byte
	if request != nil {
		if encoded, err = json.Marshal(request); err != nil {
			return 0, nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(encoded))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Accept", pd.Accept)
	req.Header.Set("Content-Type", "application/json")
	answer, err := egress.Exchange(c.httpFor(base), req)
	if err != nil {
		return 0, nil, fmt.Errorf("cannot call PagerDuty: %w", err)
	}
	c.limit.observe(answer)
	return answer.Status, answer.Body, nil
}

// list reads the pages of the array with the given name until it has the limit.
func list[Item any](ctx context.Context, c *client, path, name string, query url.Values, limit int) (items []Item, more bool, err error) {
	// An answer only echoes the offset, so we count it up ourselves.
	for offset := 0; offset < min(limit, maxOffset); offset += pageSize {
		query.Set("offset", strconv.Itoa(offset))
		query.Set("limit", strconv.Itoa(min(pageSize, limit-offset)))
		var answer map[string]json.RawMessage
		if err := c.do(ctx, http.MethodGet, path+"?"+query.Encode(), nil, &answer); err != nil {
			return nil, false, err
		}
		var page []Item
		_ = wire.Unmarshal(answer[name], &page) // A missing array is an empty one.
		items = append(items, page...)
		if more = string(answer["more"]) == "true"; !more {
			break
		}
	}
	return items, more, nil
}
