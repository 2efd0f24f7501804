package harness

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/worker"
)

// Client calls a mesh as its users do.
type Client struct {
	T   testing.TB
	URL string
	// Conn reaches session, and in one process every other service too.
	Conn     *grpc.ClientConn
	Sessions sessionv1.SessionServiceClient
	http     *http.Client
}

// Connect returns a client for ingress's URL and session's gRPC address.
func Connect(t testing.TB, url, grpcAddress string) *Client {
	conn, err := worker.Dial(grpcAddress, MeshToken, grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	testkit.Must(t, err)
	c := &Client{T: t, URL: url, Conn: conn, Sessions: sessionv1.NewSessionServiceClient(conn), http: &http.Client{
		Timeout: testkit.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64},
	}}
	t.Cleanup(func() {
		c.http.CloseIdleConnections()
		testkit.Must(t, conn.Close())
	})
	return c
}

// Within returns its HTTP client, with another time limit.
func (c *Client) Within(limit time.Duration) *http.Client {
	return &http.Client{Transport: c.http.Transport, Timeout: limit}
}

// Answer is an HTTP answer. Its status is zero if none came.
type Answer struct {
	Status int
	Body   string
}

func (c *Client) request(ctx context.Context, method, path string, body []byte, headers []string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	testkit.Must(c.T, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	return req
}

// Do makes a request. The headers are names and values in turn.
func (c *Client) Do(method, path string, body []byte, headers ...string) Answer {
	resp, err := c.http.Do(c.request(c.T.Context(), method, path, body, headers))
	if err != nil {
		return Answer{Body: err.Error()}
	}
	defer func() { _ = resp.Body.Close() }()
	text, _ := io.ReadAll(resp.Body)
	return Answer{resp.StatusCode, string(text)}
}

// AwaitReady waits until the mesh can take webhooks.
func (c *Client) AwaitReady() {
	c.T.Helper()
	testkit.Eventually(c.T, "the mesh is ready", func() bool { return c.Do(http.MethodGet, "/readyz", nil).Status == http.StatusOK })
}

// Signed posts a body to the PagerDuty channel, signed with the secret.
func (c *Client) Signed(secret string, body []byte) Answer {
	return c.Do(http.MethodPost, "/v1/channels/pagerduty", body, pagerduty.SignatureHeader, pagerduty.Sign(secret, body))
}

// Taken returns what became of a delivery that must have been accepted.
func (c *Client) Taken(answer Answer) *ingressv1.ReceiveResponse {
	c.T.Helper()
	if answer.Status != http.StatusAccepted {
		c.T.Fatalf("the delivery got %d: %s", answer.Status, answer.Body)
	}
	var taken ingressv1.ReceiveResponse
	testkit.Must(c.T, protojson.Unmarshal([]byte(answer.Body), &taken))
	return &taken
}

// Post delivers a PagerDuty webhook that must be accepted.
func (c *Client) Post(body []byte) *ingressv1.ReceiveResponse {
	c.T.Helper()
	return c.Taken(c.Signed(SigningSecret, body))
}

// Send makes up a PagerDuty event and posts it.
func (c *Client) Send(eventType string, incident *pagerduty.Incident, text string) *ingressv1.ReceiveResponse {
	c.T.Helper()
	return c.Post(Delivery(c.T, eventType, incident, text))
}

// Await returns the first event of a kind, such as "turn_ended", after a
// delivery's own. It outlasts a restart of session.
func (c *Client) Await(since *ingressv1.ReceiveResponse, kind string) *sessionv1.Event {
	c.T.Helper()
	ctx, cancel := context.WithTimeout(c.T.Context(), testkit.Patience)
	defer cancel()
	for {
		stream, err := c.Sessions.Watch(ctx, &sessionv1.WatchRequest{Key: since.GetSession(), After: since.GetSequence()})
		for err == nil {
			var next *sessionv1.WatchResponse
			if next, err = stream.Recv(); err == nil && Kind(next.GetEvent()) == kind {
				return next.GetEvent()
			}
		}
		if ctx.Err() != nil {
			c.T.Fatalf("no %s came; the log is:\n%s", kind, c.Log(since.GetSession()))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// After lets [Client.Await] go on from an event.
func After(taken *ingressv1.ReceiveResponse, event *sessionv1.Event) *ingressv1.ReceiveResponse {
	return &ingressv1.ReceiveResponse{Session: taken.GetSession(), Sequence: event.GetSequence()}
}

// Session returns a session that must exist.
func (c *Client) Session(key string) *sessionv1.Session {
	c.T.Helper()
	resp, err := c.Sessions.GetSession(c.T.Context(), &sessionv1.GetSessionRequest{Key: key})
	testkit.Must(c.T, err)
	return resp.GetSession()
}

// Keys lists the keys of all sessions, newest first.
func (c *Client) Keys() []string {
	c.T.Helper()
	resp, err := c.Sessions.ListSessions(c.T.Context(), &sessionv1.ListSessionsRequest{PageSize: 500})
	testkit.Must(c.T, err)
	var keys []string
	for _, session := range resp.GetSessions() {
		keys = append(keys, session.GetKey())
	}
	return keys
}

// Events returns the first page of a session's log.
func (c *Client) Events(key string) []*sessionv1.Event {
	c.T.Helper()
	resp, err := c.Sessions.ListEvents(c.T.Context(), &sessionv1.ListEventsRequest{Key: key})
	testkit.Must(c.T, err)
	return resp.GetEvents()
}

// Log returns a session's events as text, one a line.
func (c *Client) Log(key string) string {
	c.T.Helper()
	var lines []string
	for _, event := range c.Events(key) {
		lines = append(lines, event.String())
	}
	return strings.Join(lines, "\n")
}

// Kind names an event's kind as the proto does.
func Kind(event *sessionv1.Event) string {
	m := event.ProtoReflect()
	return string(m.WhichOneof(m.Descriptor().Oneofs().ByName("kind")).Name())
}

// Stream posts a request, and passes on the data of each server-sent event. The
// channel closes when the stream ends, and hangUp ends it early.
func (c *Client) Stream(path string, body []byte, headers ...string) (data <-chan string, hangUp func()) {
	c.T.Helper()
	ctx, hangUp := context.WithCancel(c.T.Context())
	resp, err := c.http.Do(c.request(ctx, http.MethodPost, path, body, headers)) //nolint:bodyclose // The reader closes it.
	testkit.Must(c.T, err)
	if !egress.IsEventStream(resp.Header.Get("Content-Type")) {
		text, _ := io.ReadAll(resp.Body)
		c.T.Fatalf("the answer is %d, and no stream: %s", resp.StatusCode, text)
	}
	events := make(chan string, 1<<14)
	go func() {
		defer close(events)
		defer func() { _ = resp.Body.Close() }()
		for event, err := range egress.Events(resp.Body) {
			if err == nil {
				events <- event.Data
			}
		}
	}()
	return events, hangUp
}

// Until reads a stream up to the first event with the text, and returns all that it read.
func Until(t testing.TB, stream <-chan string, text string) string {
	t.Helper()
	var read strings.Builder
	for {
		event := testkit.Receive(t, stream)
		if event == "" {
			t.Fatalf("the stream ended without %q:\n%s", text, &read)
		}
		if read.WriteString(event + "\n"); strings.Contains(event, text) {
			return read.String()
		}
	}
}
