package egress

import (
	"encoding/json"
	"io"
	"iter"
	"strings"

	"github.com/tmaxmax/go-sse"
)

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// IsEventStream reports whether a Content-Type is that of server-sent events.
func IsEventStream(contentType string) bool {
	return strings.HasPrefix(strings.ToLower(contentType), EventStream)
}

// Events reads those server-sent events that have data. The last needs no blank
// line after it if it is whole JSON. Its errors are faults.
func Events(body io.Reader) iter.Seq2[sse.Event, error] {
	return func(yield func(sse.Event, error) bool) {
		ending := strings.NewReader("\n\n")
		for event, err := range sse.Read(io.MultiReader(body, ending), &sse.ReadConfig{MaxEventSize: MaxResponseBytes}) {
			cut := ending.Len() == 0 && !json.Valid([]byte(event.Data))
			if (err != nil || (event.Data != "" && !cut)) && !yield(event, Explain(err)) {
				return
			}
		}
	}
}
