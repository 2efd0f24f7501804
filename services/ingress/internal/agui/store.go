package agui

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	protocol "github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

// How many ids are looked up, and how many new messages one request may bring.
const (
	maxLookups     = 1024
	maxNewMessages = 64
)

// store takes from the request what is new: its answers, and then its messages.
func (r *run) store(ctx context.Context) error {
	users := r.in.fromUser()
	var ids []string
	for _, i := range slices.Backward(users[max(0, len(users)-maxLookups):]) {
		ids = append(ids, r.Message(r.scope(""), r.in.messages[i].ID, "").GetId())
	}
	found, err := r.Find(ctx, &sessionv1.FindEventRequest{MessageIds: ids})
	if err != nil {
		return err
	}
	r.session = found.GetSession()
	if task := r.session.GetRunbookTask(); task != nil && r.in.rehearsal() && !task.GetRehearsal() {
		return fault.New(fault.Refused, "this is a rehearsal, and the task is live")
	}
	known := found.GetEvent()
	fresh, earlier := users, []*sessionv1.Event(nil)
	if known != nil {
		fresh = users[len(users)-slices.Index(ids, known.GetMessage().GetId()):]
	} else if len(users) > 0 {
		// The thread is new to us. What it asks is its last run of user messages.
		first := len(users) - 1
		for first > 0 && users[first-1] == users[first]-1 {
			first--
		}
		fresh, earlier = users[first:], eventsOf(r.in.messages[:users[first]], r.session == nil)
	}
	admissions, err := r.admissions(fresh, earlier)
	if err != nil {
		return err
	}
	if len(admissions) > 0 {
		if err := r.decideByText(ctx, admissions[len(admissions)-1].GetMessage()); err != nil {
			return err
		}
	}
	if err := r.answer(ctx, len(fresh) > 0); err != nil {
		return err
	}
	if len(fresh) == 0 && known.GetWorkId() != "" {
		r.show(known.GetWorkId(), known.GetSequence())
	}
	for _, admission := range admissions {
		admitted, err := r.Admit(ctx, admission)
		if err != nil {
			return err
		}
		if admitted.GetWorkId() != "" {
			r.show(admitted.GetWorkId(), admitted.GetSequence())
		}
	}
	return nil
}

func (r *run) show(turnID string, sequence int64) {
	r.turns[turnID], r.after = true, min(r.after, sequence)
}

// fromUser returns the places of the user's messages that say something.
func (in *input) fromUser() []int {
	var places []int
	for i, message := range in.messages {
		if message.Role == protocol.User && !slices.Contains([]string{"", `""`, "null", "[]"}, string(message.Content)) {
			places = append(places, i)
		}
	}
	return places
}

func (r *run) scope(prefix string) string { return prefix + r.Key + "\x00" + r.in.threadID }

func (r *run) message(prefix string, sent protocol.Message) *sessionv1.Message {
	said, attachments := protocol.ReadContent(sent.Content)
	message := r.Message(r.scope(prefix), sent.ID, said)
	message.Attachments, message.Rehearsal, message.Actor.Name = attachments, r.in.rehearsal(), r.speaker()
	return message
}

// admissions gives the last message a turn, in which the agent sees the others too.
func (r *run) admissions(places []int, earlier []*sessionv1.Event) ([]*sessionv1.Admission, error) {
	if len(places) > maxNewMessages {
		return nil, invalid("a request may bring at most %d new user messages", maxNewMessages)
	}
	var admissions []*sessionv1.Admission
	for n, i := range places {
		message, last := r.message("", r.in.messages[i]), n == len(places)-1
		if proto.Size(message) > 4*maxMessageBytes || len(message.GetText()) > maxMessageBytes {
			return nil, invalid("a message may have 1 MiB of text, and 4 MiB with its files")
		}
		if n == 0 {
			message.Earlier = earlier
		}
		if last {
			message.Forwarded, message.Context = r.in.forwarded(r.Caller.GetForwardPayload()), r.in.context
		} else {
			message.Action, message.Reason = sessionv1.Action_ACTION_RECORD, "a later message came with it"
		}
		admission := r.Ask(message)
		admission.Findable, admission.MayAnswer = true, last
		admissions = append(admissions, admission)
	}
	return admissions, nil
}

// eventsOf translates a history. Its calls and results count only where we have no record.
func eventsOf(messages []protocol.Message, withTools bool) []*sessionv1.Event {
	var events []*sessionv1.Event
	for _, message := range messages {
		said, _ := protocol.ReadContent(message.Content)
		said = text.Clip(said, maxMessageBytes)
		switch {
		case message.Role == protocol.Tool && withTools:
			events = append(events, &sessionv1.Event{Kind: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{CallId: message.ToolCallID, Content: said, Failed: message.Error != ""}}})
		case said == "":
		case message.Role == protocol.User:
			events = append(events, &sessionv1.Event{Kind: &sessionv1.Event_Message{Message: &sessionv1.Message{Source: "chat", Id: "earlier", Action: sessionv1.Action_ACTION_RECORD, Text: said}}})
		case message.Role == protocol.Assistant:
			events = append(events, &sessionv1.Event{Kind: &sessionv1.Event_AgentMessage{AgentMessage: &sessionv1.AgentMessage{Text: said}}})
		}
		for _, call := range message.ToolCalls {
			if withTools {
				events = append(events, &sessionv1.Event{Kind: &sessionv1.Event_ToolCall{ToolCall: &sessionv1.ToolCall{Id: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}}})
			}
		}
	}
	return events
}

// speaker prefers the person who has signed in to the one whom the caller names.
func (r *run) speaker() string { return cmp.Or(r.Caller.Person, r.in.typist()) }
