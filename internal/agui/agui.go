// Package agui has the wire types of AG-UI and of Cutover's approvals. They read
// both spellings, and write no null. See https://docs.ag-ui.com.
package agui

import (
	"cmp"
	"encoding/json"

	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// Version is the version that the mesh writes.
const Version = "1.0"

// The types of the events that the mesh reads or writes.
const (
	RunStarted       = "RUN_STARTED"
	RunFinished      = "RUN_FINISHED"
	RunError         = "RUN_ERROR"
	TextStart        = "TEXT_MESSAGE_START"
	TextContent      = "TEXT_MESSAGE_CONTENT"
	TextEnd          = "TEXT_MESSAGE_END"
	TextChunk        = "TEXT_MESSAGE_CHUNK"
	CallStart        = "TOOL_CALL_START"
	CallArgs         = "TOOL_CALL_ARGS"
	CallEnd          = "TOOL_CALL_END"
	CallChunk        = "TOOL_CALL_CHUNK"
	CallResult       = "TOOL_CALL_RESULT"
	MessagesSnapshot = "MESSAGES_SNAPSHOT"
	Custom           = "CUSTOM"
)

// The names of Cutover's custom events.
const (
	DeferredToolRequests = "deferred_tool_requests"
	HighImpactTools      = "high_impact_tools"
)

// The roles of messages.
const (
	User      = "user"
	Assistant = "assistant"
	Tool      = "tool"
)

// The types of outcomes. The second is also the status of an interrupt that gets no answer.
const (
	Interrupted = "interrupt"
	Canceled    = "cancelled"
)

// Event is any event. Each type uses a few of the fields.
type Event struct {
	Type            string          `json:"type"`
	ThreadID        string          `json:"threadId,omitempty"`
	RunID           string          `json:"runId,omitempty"`
	ProtocolVersion string          `json:"protocolVersion,omitempty"`
	MessageID       string          `json:"messageId,omitempty"`
	Role            string          `json:"role,omitempty"`
	Delta           string          `json:"delta,omitempty"`
	ToolCallID      string          `json:"toolCallId,omitempty"`
	ToolCallName    string          `json:"toolCallName,omitempty"`
	ParentMessageID string          `json:"parentMessageId,omitempty"`
	Content         Content         `json:"content,omitempty"`
	Name            string          `json:"name,omitempty"`
	Value           json.RawMessage `json:"value,omitempty"`
	Message         string          `json:"message,omitempty"`
	Code            string          `json:"code,omitempty"`
	Outcome         Outcome         `json:"outcome,omitzero"`
	Messages        []Message       `json:"messages,omitempty"`
}

// ReadEvent reads an event's JSON. Its type is the name of the server-sent event, if it has none.
func ReadEvent(name string, data []byte) (Event, error) {
	var read struct {
		Event
		SnakeMessageID string `json:"message_id"`
		SnakeCallID    string `json:"tool_call_id"`
		SnakeCallName  string `json:"tool_call_name"`
	}
	err := wire.Unmarshal(data, &read)
	read.Type, read.MessageID = cmp.Or(read.Type, name), cmp.Or(read.MessageID, read.SnakeMessageID)
	read.ToolCallID, read.ToolCallName = cmp.Or(read.ToolCallID, read.SnakeCallID), cmp.Or(read.ToolCallName, read.SnakeCallName)
	return read.Event, err
}

// Outcome is how a run finished. Its zero value means success.
type Outcome struct {
	Type       string      `json:"type"`
	Interrupts []Interrupt `json:"interrupts,omitempty"`
}

// Interrupt is something that a run waits for.
type Interrupt struct {
	ID             string          `json:"id"`
	Reason         string          `json:"reason"`
	Message        string          `json:"message,omitempty"`
	ToolCallID     string          `json:"toolCallId,omitempty"`
	ResponseSchema json.RawMessage `json:"responseSchema,omitempty"`
	ExpiresAt      string          `json:"expiresAt,omitempty"`
}

// Resume is the answer to an interrupt.
type Resume struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload,omitempty"`
}

// Resolved is the status of an interrupt that is answered.
const Resolved = "resolved"

// Deferred is the value of deferred_tool_requests.
type Deferred struct {
	Approvals []DeferredCall `json:"approvals"`
}

// DeferredCall is a call that waits for approval.
type DeferredCall struct {
	ID         string          `json:"tool_call_id"`
	Name       string          `json:"tool_name"`
	Args       json.RawMessage `json:"tool_args"`
	HighImpact bool            `json:"high_impact"`
}

// DeferredResults is Cutover's answer, by call.
type DeferredResults struct {
	Approvals map[string]bool `json:"approvals"`
}

// ToolNames is the value of high_impact_tools.
type ToolNames struct {
	Names []string `json:"tool_names"`
}

// JSON encodes a value that cannot fail to encode.
func JSON(value any) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}
