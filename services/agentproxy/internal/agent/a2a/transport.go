package a2a

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"regexp"
	"strings"

	"github.com/tmaxmax/go-sse"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// tolerant sits below the SDK, which keeps nothing of an HTTP status but its
// text, fails a whole call over a time with no zone, and cannot take plain JSON
// in answer to a call that streams.
type tolerant struct{ next http.RoundTripper }

func (t tolerant) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= 400 {
		_ = resp.Body.Close() // The status says all that is used.
		return nil, fault.New(fault.KindOfHTTP(resp.StatusCode), "the agent answered HTTP %d", resp.StatusCode)
	}
	if egress.IsEventStream(resp.Header.Get("Content-Type")) {
		next, stop := iter.Pull2(egress.Events(resp.Body))
		resp.Body = &eventReader{next: next, stop: stop, body: resp.Body}
		return resp, nil
	}
	body, err := io.ReadAll(resp.Body)
	_ = resp.Body.Close() // All that it had has been read.
	if err != nil {
		return nil, err
	}
	if body = addZones(body); strings.Contains(req.Header.Get("Accept"), egress.EventStream) {
		resp.Header.Set("Content-Type", egress.EventStream)
		body = frame(body)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

var zoneless = regexp.MustCompile(`("timestamp"\s*:\s*"\d{4}-\d\d-\d\dT[\d:.]+)"`)

func addZones(body []byte) []byte {
	if !bytes.Contains(body, []byte(`"timestamp"`)) {
		return body
	}
	return zoneless.ReplaceAll(body, []byte(`${1}Z"`))
}

func frame(data []byte) []byte {
	out := bytes.NewBufferString("data: ")
	if json.Compact(out, data) != nil {
		out.WriteString("not JSON")
	}
	return append(out.Bytes(), "\n\n"...)
}

// eventReader hands the SDK only whole events, so that a cut is not taken for bad JSON.
type eventReader struct {
	next   func() (sse.Event, error, bool)
	stop   func()
	body   io.Closer
	unread []byte
}

func (r *eventReader) Read(into []byte) (int, error) {
	if len(r.unread) == 0 {
		event, err, more := r.next()
		if !more {
			return 0, io.EOF
		}
		if err != nil {
			return 0, err
		}
		r.unread = frame(addZones([]byte(event.Data)))
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *eventReader) Close() error {
	r.stop()
	return r.body.Close()
}
