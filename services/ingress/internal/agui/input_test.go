package agui

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

func FuzzParse(f *testing.F) {
	f.Add(`{"thread_id": 1, "actor": {"id": 2}, "messages": [{"role": "user", "content": [{"type": "image", "source": {"type": "data", "value": "AA=="}}]},
		{"role": "assistant", "tool_calls": [{"id": "c"}]}], "resume": [{"interruptId": "int-c", "status": "resolved", "payload": true}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		in, err := parse([]byte(body))
		if err != nil {
			return
		}
		for _, given := range in.answers {
			if given.Approved && !strings.Contains(string(text.Decode([]byte(body))), "true") {
				t.Error("a call is approved without a yes")
			}
		}
		if _, err := proto.Marshal(&sessionv1.Message{Earlier: eventsOf(in.messages, true), Text: in.typist() + in.forwarded([]string{"actor"})}); err != nil {
			t.Errorf("it cannot be stored: %v", err)
		}
	})
}
