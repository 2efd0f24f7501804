package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/felixge/httpsnoop"
)

const (
	// Four times the most that PagerDuty sends.
	maxBodyBytes = 1 << 20
	// An AG-UI request has the whole history.
	maxRunBytes = 8 << 20
	maxDepth    = 200
	// Most of these are streams.
	maxOpenCalls = 4096
	// A client that takes no byte for this long is cut off.
	writeTimeout = 30 * time.Second
)

// limitCallers bounds what callers can hold open. A webhook is never refused for their sake.
func limitCallers(next http.Handler, most int64, patience time.Duration) http.Handler {
	var open atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isWebhook(r) {
			next.ServeHTTP(w, r)
			return
		}
		defer open.Add(-1)
		if open.Add(1) > most {
			http.Error(w, fmt.Sprintf("this ingress has %d calls and streams open already; try again", most), http.StatusServiceUnavailable)
			return
		}
		controller := http.NewResponseController(w)
		extend := func() { _ = controller.SetWriteDeadline(time.Now().Add(patience)) } // A write reports a broken connection.
		defer extend()
		next.ServeHTTP(httpsnoop.Wrap(w, httpsnoop.Hooks{Write: func(write httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(data []byte) (written int, err error) {
				for piece := range slices.Chunk(data, 64<<10) {
					extend()
					n, err := write(piece)
					if written += n; err != nil {
						return written, err
					}
				}
				return written, nil
			}
		}}), r)
	})
}

// limitBody reads the body before the gateway does, which would answer 400 to
// any failure and so make a sender drop the event.
func limitBody(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		limit := int64(maxBodyBytes)
		if strings.HasSuffix(r.URL.Path, "/v1/agui") {
			limit = maxRunBytes
		}
		var err error = &http.MaxBytesError{Limit: limit}
		if r.ContentLength <= limit {
			_, err = body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			w.Header().Set("Connection", "close")
			http.Error(w, fmt.Sprintf("the body is larger than %d MiB", limit>>20), http.StatusRequestEntityTooLarge)
			return
		}
		if err != nil {
			http.Error(w, "the body did not arrive whole", http.StatusServiceUnavailable)
			return
		}
		if tooDeep(body.Bytes()) {
			http.Error(w, fmt.Sprintf("the JSON is nested more than %d deep", maxDepth), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(&body)
		next.ServeHTTP(w, r)
	})
}

func tooDeep(json []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(json) && depth <= maxDepth; i++ {
		switch c := json[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
	}
	return depth > maxDepth
}
