package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/worker"
)

// History is a session as a conversation, for an agent that keeps none itself.
// Every call in it has a result, but for those that this turn resumes.
type History struct {
	Entries []*Entry
	// HighImpact names the tools that the agent has marked so.
	HighImpact []string
	// Latest is the last message that a caller addressed to the agent. It may be nil.
	Latest *sessionv1.Message

	calls map[string]*Call
	// What earlier attempts at this turn logged.
	own []*sessionv1.Event
}

// Entry is a user's message, or the agent's with the calls that it made.
type Entry struct {
	ID          string
	FromUser    bool
	Text        string
	Attachments []*sessionv1.Attachment
	Calls       []*Call

	turn string
	// How many of its calls have had a result.
	answered int
}

// Call is a tool call and its result.
type Call struct {
	*sessionv1.ToolCall
	Result *sessionv1.ToolResult

	entry *Entry
}

// Knows reports whether the session has had a call with this id.
func (h *History) Knows(callID string) bool { _, known := h.calls[callID]; return known }

// Result returns a call's result, or nil if it has none.
func (h *History) Result(callID string) *sessionv1.ToolResult {
	if call := h.calls[callID]; call != nil {
		return call.Result
	}
	return nil
}

// CarryOn adds what earlier attempts at the turn did, for an agent that need not start over.
func (h *History) CarryOn(turn *Turn) {
	h.Add(turn, h.own...)
	(&builder{History: h, current: turn}).closeCalls()
}

// Add adds messages, calls and results that the turn has logged.
func (h *History) Add(turn *Turn, events ...*sessionv1.Event) {
	for _, event := range events {
		(&builder{History: h}).addAgents(turn.ID(), event)
	}
}

// Intake says how an agent takes what comes with a message.
type Intake struct {
	// Attached returns what it is to see.
	Attached func(*sessionv1.Message) []*sessionv1.Attachment
	// Takes says whether it takes that as it is. Otherwise it goes into the text.
	Takes func(*sessionv1.Attachment) bool
}

// LoadHistory reads the session's earlier turns and adds this one's message, which it logs.
func LoadHistory(ctx context.Context, sessions sessionv1.SessionServiceClient, redactor *redact.Redactor, turn *Turn, intake Intake) (*History, error) {
	b := &builder{
		History: &History{calls: map[string]*Call{}}, current: turn, intake: intake,
		waiting: map[string][]*sessionv1.Message{}, asked: map[string]*sessionv1.ApprovalRequest{}, denials: map[string]string{},
	}
	for after, more := int64(0), true; more; {
		page, err := sessions.ListEvents(ctx, &sessionv1.ListEventsRequest{Agent: turn.GetSession().GetAgent(), Key: turn.GetSession().GetKey(), After: after})
		if err != nil {
			return nil, err
		}
		redactor.Message(page)
		for _, event := range page.GetEvents() {
			// A worker that was frozen can get here before its lease's timer fires.
			if event.GetWorkId() == turn.ID() && (event.GetTurnEnded() != nil || event.GetAttempt() > turn.GetAttempt()) {
				return nil, worker.ErrLeaseLost
			}
			b.take(event)
			after = event.GetSequence()
		}
		more = page.GetMore()
	}
	b.closeCalls()
	if turn.GetDecided() != nil || turn.GetStop() != "" {
		return b.History, nil
	}
	return b.History, b.addPrompt(ctx)
}

type builder struct {
	*History
	current *Turn
	intake  Intake

	// The messages of each turn that has not started, each approval by its code, and
	// by call why it did not run.
	waiting map[string][]*sessionv1.Message
	asked   map[string]*sessionv1.ApprovalRequest
	denials map[string]string
	// The messages that the turn being read has streamed.
	said []string
	// Whether an earlier turn was given the instructions, and this one's message logged.
	briefed, logged bool
}

func (b *builder) take(event *sessionv1.Event) {
	turn := event.GetWorkId()
	if call := event.GetToolCall(); call != nil {
		b.calls[call.GetId()] = nil
	}
	b.HighImpact = append(b.HighImpact, event.GetHighImpactTools().GetNames()...)
	if turn == b.current.ID() {
		b.logged = b.logged || event.GetPrompted() != nil
		b.own = append(b.own, event)
		return
	}
	switch kind := event.GetKind().(type) {
	case *sessionv1.Event_Message:
		b.waiting[turn] = append(b.waiting[turn], kind.Message)
	case *sessionv1.Event_TurnStarted:
		b.said = nil
		if messages := b.waiting[turn]; len(messages) > 0 {
			b.addUser(turn, messages)
			delete(b.waiting, turn)
		}
	case *sessionv1.Event_Prompted:
		if last := b.last(); last.FromUser && last.turn == turn {
			last.Text, b.briefed = kind.Prompted.GetText(), true
		}
	case *sessionv1.Event_ApprovalDecided:
		for _, call := range b.asked[kind.ApprovalDecided.GetCode()].GetCalls() {
			if !approval.Allows(kind.ApprovalDecided, call.GetId()) {
				b.denials[call.GetId()] = approval.Denial(kind.ApprovalDecided)
			}
		}
	case *sessionv1.Event_TurnEnded:
		b.addText(turn, text.Unsaid(kind.TurnEnded.GetReply(), b.said))
		b.noteAsk(kind.TurnEnded.GetApproval())
	default:
		if message := event.GetAgentMessage(); message.GetStreamed() {
			b.said = append(b.said, message.GetText())
		}
		b.addAgents(turn, event)
	}
}

func (b *builder) noteAsk(request *sessionv1.ApprovalRequest) {
	b.asked[request.GetCode()] = request
	for _, call := range request.GetCalls() {
		if !b.Knows(call.GetId()) {
			b.calls[call.GetId()] = nil
		}
		if call.GetHighImpact() {
			b.HighImpact = append(b.HighImpact, call.GetName())
		}
	}
}

// addAgents adds a message, a call or a result.
func (b *builder) addAgents(turn string, event *sessionv1.Event) {
	b.addText(turn, event.GetAgentMessage().GetText())
	if logged := event.GetToolCall(); logged != nil {
		entry := b.last()
		if entry.FromUser || entry.turn != turn || entry.answered > 0 {
			entry = b.add(turn, &Entry{})
		}
		call := &Call{ToolCall: logged, entry: entry}
		entry.Calls, b.calls[logged.GetId()] = append(entry.Calls, call), call
	}
	if call := b.calls[event.GetToolResult().GetCallId()]; call != nil && event.GetToolResult() != nil {
		call.answer(event.GetToolResult())
	}
}

// addText keeps a call that has no result yet in the last entry, where models demand it.
func (b *builder) addText(turn, said string) {
	switch last := b.last(); {
	case said == "":
	case last.turn == turn && last.answered < len(last.Calls) && len(last.Text) < maxResultBytes:
		last.Text = Paragraphs(last.Text, said)
	default:
		b.add(turn, &Entry{Text: said})
	}
}

func (c *Call) answer(result *sessionv1.ToolResult) {
	if c.Result == nil {
		c.entry.answered++
	}
	c.Result = result
}

// Bytes is about how much it takes of a request.
func (e *Entry) Bytes() int {
	const overhead = 64
	size := overhead + len(e.Text)
	for _, call := range e.Calls {
		size += overhead + len(call.GetArguments()) + len(call.Result.GetContent())
	}
	for _, attachment := range e.Attachments {
		size += proto.Size(attachment)
	}
	return size
}

// Bytes is that of all its entries.
func (h *History) Bytes() (size int) {
	for _, entry := range h.Entries {
		size += entry.Bytes()
	}
	return size
}

// addUser adds what the messages brought along, and then the messages as one entry.
func (b *builder) addUser(turn string, messages []*sessionv1.Message) (entry *Entry, inlined []*sessionv1.Attachment) {
	entry = &Entry{FromUser: true}
	for _, message := range messages {
		for _, event := range message.GetEarlier() {
			if said := event.GetMessage(); said != nil {
				b.add(turn, &Entry{FromUser: true, Text: said.GetText()})
			}
			b.addAgents(turn, event)
		}
		entry.Text = Paragraphs(entry.Text, cmp.Or(message.GetText(), message.GetPrompt(), message.GetType()))
		for _, attachment := range b.intake.Attached(message) {
			if b.intake.Takes(attachment) {
				entry.Attachments = append(entry.Attachments, attachment)
			} else {
				inlined = append(inlined, attachment)
			}
		}
		if message.GetCaller() != "" {
			b.Latest = message
		}
	}
	return b.add(turn, entry), inlined
}

func (b *builder) addPrompt(ctx context.Context) error {
	turn := b.current
	entry, inlined := b.addUser(turn.ID(), turn.Said())
	b.closeCalls()
	plain := entry.Text
	entry.Text = turn.Prompt(Wording{Inlined: inlined, WithHistory: true, Briefed: b.briefed})
	if b.logged || (entry.Text == plain && len(turn.Said()) == 1) {
		return nil
	}
	return turn.Append(ctx, &sessionv1.Event{Kind: &sessionv1.Event_Prompted{Prompted: &sessionv1.Prompted{Text: entry.Text}}})
}

// closeCalls gives a result to each call that has none: a model refuses a history
// without one, and an agent might take the call for approved.
func (b *builder) closeCalls() {
	resumed := b.current.GetResumes().GetApproval().GetCalls()
	for id, call := range b.calls {
		if call != nil && call.Result == nil && !slices.ContainsFunc(resumed, func(r *sessionv1.ToolCall) bool { return r.GetId() == id }) {
			call.answer(&sessionv1.ToolResult{CallId: id, Failed: true, Content: cmp.Or(b.denials[id], "No result was recorded for this call, so its outcome is unknown.")})
		}
	}
}

func (b *builder) add(turn string, entry *Entry) *Entry {
	entry.ID, entry.turn = fmt.Sprint(turn, "-", len(b.Entries)), turn
	b.Entries = append(b.Entries, entry)
	return entry
}

func (b *builder) last() *Entry {
	if len(b.Entries) == 0 {
		return &Entry{}
	}
	return b.Entries[len(b.Entries)-1]
}
