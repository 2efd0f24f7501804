package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func TestCallersAreBoundedAndASlowOneIsCutOff(t *testing.T) {
	entered, cutOff := make(chan struct{}), make(chan error, 1)
	server := httptest.NewServer(limitCallers(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/watch" {
			return
		}
		entered <- struct{}{}
		<-entered
		_, err := w.Write(make([]byte, 64<<20))
		cutOff <- err
	}), 1, 50*time.Millisecond))
	defer server.Close()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	testkit.Must(t, err)
	defer func() { _ = conn.Close() }()
	fmt.Fprint(conn, "GET /watch HTTP/1.1\r\nHost: mesh\r\n\r\n")
	<-entered
	for path, want := range map[string]int{"/v1/sessions": 503, "/v1/channels/pagerduty": 200} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+path, nil)
		if answer, _ := egress.Exchange(server.Client(), req); answer.Status != want {
			t.Errorf("%s got %d, want %d", path, answer.Status, want)
		}
	}
	entered <- struct{}{}
	if err := testkit.Receive(t, cutOff); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the write ended with %v", err)
	}
}

func FuzzDepthAgreesWithTheDecoder(f *testing.F) {
	f.Add(strings.Repeat("[", maxDepth)+`"\"[{"`+strings.Repeat("]", maxDepth), 0)
	f.Add(`{"a\\": [{}]}`, maxDepth-2)
	f.Fuzz(func(t *testing.T, inner string, wraps int) {
		wraps = min(max(wraps, 0), maxDepth)
		body := strings.Repeat("[", wraps) + inner + strings.Repeat("]", wraps)
		if !json.Valid([]byte(body)) {
			return
		}
		depth, deepest, decoder := 0, 0, json.NewDecoder(strings.NewReader(body))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('['), json.Delim('{'):
				depth++
			case json.Delim(']'), json.Delim('}'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		if tooDeep([]byte(body)) != (deepest > maxDepth) {
			t.Errorf("its depth is %d", deepest)
		}
	})
}
