// Package respond writes a streaming RPC's answer as server-sent events.
package respond

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
)

// Proxies often close a connection that has been silent for a minute.
const heartbeat = 15 * time.Second

// Stream is what the gateway writes out as it is.
type Stream = grpc.ServerStreamingServer[httpbody.HttpBody]

// Events is an event stream. It sends nothing, not even its headers, before its first event.
type Events struct {
	stream Stream

	mu     sync.Mutex
	beat   *time.Timer
	closed bool
}

// NewEvents returns an event stream, which must be closed before the RPC returns.
func NewEvents(stream Stream) *Events { return &Events{stream: stream} }

// Send writes a value as one line of JSON. The name may be empty.
func (e *Events) Send(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	// Some readers end a line here, as at the two separators that Marshal escapes.
	data = bytes.ReplaceAll(data, []byte("\u0085"), []byte(`\u0085`))
	if name != "" {
		name = "event: " + name + "\n"
	}
	return e.write(fmt.Appendf(nil, "%sdata: %s\n\n", name, data))
}

func (e *Events) write(frame []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil
	}
	if e.beat == nil {
		e.beat = time.AfterFunc(heartbeat, func() { _ = e.write([]byte(": ping\n\n")) }) // The next event reports a failure.
		request.SetHeader(e.stream.Context(), "Cache-Control", "no-cache")
		request.SetHeader(e.stream.Context(), "X-Accel-Buffering", "no")
	}
	e.beat.Reset(heartbeat)
	return e.stream.Send(&httpbody.HttpBody{ContentType: egress.EventStream, Data: frame})
}

// Begun reports whether the status has gone out, so that it is too late for another.
func (e *Events) Begun() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.beat != nil
}

// Close stops the heartbeat.
func (e *Events) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed = true; e.beat != nil {
		e.beat.Stop()
	}
}
