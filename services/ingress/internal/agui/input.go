package agui

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

const (
	maxIDBytes      = 1024
	maxMessageBytes = 1 << 20
	maxContextLines = 64
	maxNameBytes    = 256
)

// input is a request, in whichever spelling it came.
type input struct {
	threadID, runID string
	// versioned is true if it names its protocol version, which older clients do not.
	versioned bool
	messages  []protocol.Message
	context   []string
	// By call.
	answers map[string]answer
	// payload has the keys that are not the protocol's, from the top level and the forwarded props.
	payload map[string]json.RawMessage
}

// An answer is what a caller says about one call.
type answer struct {
	Approved bool
	// Allow is "tool" or "all" for a standing approval.
	Allow      string
	EditedArgs json.RawMessage
}

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

func parse(body []byte) (*input, error) {
	in := &input{answers: map[string]answer{}}
	if err := json.Unmarshal(text.Decode(body), &in.payload); err != nil || in.payload == nil {
		return nil, invalid("the body is not a JSON object")
	}
	var (
		problems []error
		version  string
		props    map[string]json.RawMessage
		context  []struct {
			Description string
			Value       json.RawMessage
		}
		resumes  []protocol.Resume
		deferred protocol.DeferredResults
		thread   json.RawMessage
	)
	take := func(target any, want string, keys ...string) {
		for _, key := range keys {
			if raw := in.payload[key]; raw != nil && json.Unmarshal(raw, target) != nil {
				problems = append(problems, invalid("%s must be %s", key, want))
			}
			delete(in.payload, key)
		}
	}
	take(&thread, "", "thread_id", "threadId")
	take(&in.runID, "a string", "run_id", "runId")
	take(&version, "a string", "protocolVersion")
	take(&in.messages, "a list of messages, each with a string as its id and role", "messages")
	take(&props, "an object", "forwarded_props", "forwardedProps")
	take(&context, "a list of descriptions and values", "context")
	take(&resumes, "a list of answers to interrupts", "resume")
	take(&deferred, "an object whose approvals are true or false", "deferred_tool_results")
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	in.threadID, in.runID, in.versioned = wire.Text(thread), cmp.Or(in.runID, uuid.NewString()), version != ""
	if in.threadID == "" || len(in.threadID) > maxIDBytes {
		return nil, invalid("threadId or thread_id is needed, with at most %d bytes", maxIDBytes)
	}
	for key, value := range props {
		if in.payload[key] == nil {
			in.payload[key] = value
		}
	}
	for _, item := range context[:min(len(context), maxContextLines)] {
		in.context = append(in.context, item.Description+": "+wire.Text(item.Value))
	}
	for i := range in.messages {
		m := &in.messages[i]
		if m.ToolCallID = cmp.Or(m.ToolCallID, m.SnakeCallID); len(m.ToolCalls) == 0 {
			m.ToolCalls = m.SnakeCalls
		}
		if m.ID == "" || len(m.ID) > maxIDBytes {
			m.ID = source.Digest(m.ID, fmt.Sprint(i), string(m.Content))
		}
	}
	return in, in.readAnswers(resumes, deferred)
}

// readAnswers takes anything but a plain yes, in every form that is given, for a no.
func (in *input) readAnswers(resumes []protocol.Resume, deferred protocol.DeferredResults) error {
	for id, approved := range deferred.Approvals {
		in.answers[id] = answer{Approved: approved}
	}
	for _, resume := range resumes {
		var given answer
		if json.Unmarshal(resume.Payload, &given) != nil {
			given = answer{Approved: string(resume.Payload) == "true"}
		}
		if given.Approved && wire.Text(given.EditedArgs) != "" {
			return invalid("an approval is for the arguments that were asked for, so editedArgs is not taken; reject it, and say what you want")
		}
		id := strings.TrimPrefix(resume.InterruptID, interruptPrefix)
		other, twice := in.answers[id]
		given.Approved = given.Approved && resume.Status == protocol.Resolved && (other.Approved || !twice)
		in.answers[id] = given
	}
	return nil
}

func (in *input) text(key string) string { return wire.Text(in.payload[key]) }

// rehearsal takes a quoted flag too, as a template writes it.
func (in *input) rehearsal() bool { return strings.EqualFold(in.text("rehearsal"), "true") }

// typist is who the caller says is typing: a name, or an object that has one.
func (in *input) typist() string {
	var person struct{ Name, Email, ID json.RawMessage }
	if json.Unmarshal(in.payload["actor"], &person) != nil {
		person.Name = in.payload["actor"]
	}
	return text.Clip(cmp.Or(wire.Text(person.Name), wire.Text(person.Email), wire.Text(person.ID)), maxNameBytes)
}

// forwarded returns the allowed keys of the payload as a JSON object, or "" if it has none.
func (in *input) forwarded(allowed []string) string {
	kept := maps.Clone(in.payload)
	maps.DeleteFunc(kept, func(key string, _ json.RawMessage) bool { return !slices.Contains(allowed, key) })
	return wire.Text(protocol.JSON(kept))
}
