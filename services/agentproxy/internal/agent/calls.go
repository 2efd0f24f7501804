package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// maxResultBytes bounds a tool's result in the log, and so in the history.
const maxResultBytes = 256 << 10

const idMark = "~turn_"

// UniqueID returns a call's id with this attempt's added, for one that the agent may use again.
func (t *Turn) UniqueID(id string) string { return fmt.Sprint(id, "~", t.ID(), "-", t.GetAttempt()) }

// AgentsID returns the id that the agent gave a call.
func AgentsID(id string) string {
	own, _, _ := strings.Cut(id, idMark)
	return own
}

// Arguments returns a call's arguments as text, whether they came as JSON or in a string.
func Arguments(raw json.RawMessage) string { return cmp.Or(wire.Text(raw), "{}") }

// CheckCall refuses a call that has a secret in it, since its arguments are never altered.
func CheckCall(redactor *redact.Redactor, call *sessionv1.ToolCall) error {
	if redactor.Contains(call.GetArguments()) {
		return fault.New(fault.Refused, "the agent's call of %s was refused, since its arguments contain one of the mesh's secrets", call.GetName())
	}
	return nil
}

// ResultEvent returns a tool's result as it is logged.
func ResultEvent(redactor *redact.Redactor, result *sessionv1.ToolResult) *sessionv1.Event {
	result.Content = text.Clip(redactor.String(result.GetContent()), maxResultBytes)
	return &sessionv1.Event{Kind: &sessionv1.Event_ToolResult{ToolResult: result}}
}
