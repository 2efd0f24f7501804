package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

const (
	defaultURL     = "http://127.0.0.1:3000"
	requestTimeout = 30 * time.Second
)

// client calls a running mesh over REST.
type client struct {
	settings   command.Settings
	url, agent string
}

func (c *client) bind(cmd *cobra.Command) {
	c.settings.FileFlags(cmd.Flags())
	command.StringFlag(cmd.Flags(), &c.url, "url", defaultURL, "where the mesh is")
	cmd.Flags().StringVar(&c.agent, "agent", "", "the agent; without it a list has all agents, and the rest the default one")
}

func (c *client) address(path string) string { return strings.TrimRight(c.url, "/") + path }

func (c *client) request(ctx context.Context, method, path string, query url.Values, body []byte) (*http.Request, error) {
	token, err := c.settings.Store().Get(secrets.AdminToken)
	if err != nil {
		return nil, err
	}
	query.Set("agent", c.agent)
	req, err := http.NewRequestWithContext(ctx, method, c.address(path)+"?"+query.Encode(), bytes.NewReader(body))
	if err == nil && token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return req, err
}

// open returns the body of a successful answer.
func (c *client) open(req *http.Request) (io.ReadCloser, error) {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the mesh at %s (--url): %w", c.url, egress.Explain(err))
	}
	if resp.StatusCode < 300 {
		return resp.Body, nil
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 4096))
	// A stream wraps its error.
	var answer struct {
		Message string
		Error   struct{ Message string }
	}
	_ = json.Unmarshal(body, &answer)
	detail := terminal.Line(cmp.Or(answer.Message, answer.Error.Message, text.Clip(string(body), 200)))
	return nil, fault.New(fault.KindOfHTTP(resp.StatusCode), "%s (HTTP %d)", detail, resp.StatusCode)
}

func (c *client) send(req *http.Request, answer proto.Message) error {
	ctx, cancel := context.WithTimeout(req.Context(), requestTimeout)
	defer cancel()
	body, err := c.open(req.WithContext(ctx))
	if err != nil {
		return err
	}
	data, err := io.ReadAll(body)
	if err = errors.Join(err, body.Close()); err != nil {
		return err
	}
	return decode(data, answer)
}

func (c *client) call(ctx context.Context, method, path string, query url.Values, answer proto.Message) error {
	req, err := c.request(ctx, method, path, query, nil)
	if err != nil {
		return err
	}
	return c.send(req, answer)
}

// post sends a request as the body, in which it must name its agent itself.
func (c *client) post(ctx context.Context, path string, body, answer proto.Message) error {
	data, err := protojson.Marshal(body)
	if err != nil {
		return err
	}
	req, err := c.request(ctx, http.MethodPost, path, url.Values{}, data)
	if err != nil {
		return err
	}
	return c.send(req, answer)
}

func decode(data []byte, into proto.Message) error {
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, into) != nil {
		return fault.New(fault.Invalid, "the answer is not from incidentmesh; check --url")
	}
	return nil
}

func sessionPath(key string) string { return "/v1/sessions/" + url.PathEscape(key) }

func after(sequence int64) url.Values { return url.Values{"after": {strconv.FormatInt(sequence, 10)}} }

// watch passes on each event after a sequence until visit returns false, or the
// stream breaks.
func (c *client) watch(ctx context.Context, key string, sequence int64, visit func(*sessionv1.Event) bool) error {
	req, err := c.request(ctx, http.MethodGet, sessionPath(key)+"/watch", after(sequence), nil)
	if err != nil {
		return err
	}
	body, err := c.open(req)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	for decoder := json.NewDecoder(body); ; {
		var line struct{ Result json.RawMessage }
		if decoder.Decode(&line) != nil || line.Result == nil {
			return errors.New("the stream ended")
		}
		var next sessionv1.WatchResponse
		if err := decode(line.Result, &next); err != nil || !visit(next.GetEvent()) {
			return err
		}
	}
}

// follow is watch, except that it picks up where it was when the mesh restarts.
func (c *client) follow(ctx context.Context, key string, sequence int64, visit func(*sessionv1.Event) bool) error {
	for {
		err := c.watch(ctx, key, sequence, func(event *sessionv1.Event) bool {
			sequence = max(sequence, event.GetSequence())
			return visit(event)
		})
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil || sequence == 0 || fault.Final(err):
			return err
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}
