// Package agent says what an agent is to the proxy, and words a turn for one.
// Each kind of agent has a folder below this one.
package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/worker"
)

// Agent runs turns.
type Agent interface {
	// Run makes one attempt at a turn. A final fault fails the turn, and any other
	// error has it tried again. When ctx ends it may return what it has so far,
	// along with the error.
	Run(ctx context.Context, turn *Turn) (*sessionv1.TurnEnded, error)
	// Describe asks the agent what it is, and sends it no message.
	Describe(ctx context.Context) (*agentproxyv1.DescribeAgentResponse, error)
}

// Canceler is an agent whose work goes on while no attempt is following it.
type Canceler interface {
	// Cancel stops what earlier attempts at the turn, or the turn that it resumes, began.
	Cancel(ctx context.Context, turn *Turn)
}

// Turn is a claimed turn, whose session has the incident's details if they
// could be had.
type Turn struct {
	*worker.Work
	// Instructions are the operator's, from the config.
	Instructions string
}

// Said returns the messages that are addressed to the agent: what a caller said,
// and the answer to its question. The turn's other messages are data.
func (t *Turn) Said() []*sessionv1.Message {
	var said []*sessionv1.Message
	for _, event := range t.GetEvents() {
		message, own := event.GetMessage(), event.GetWorkId() == t.ID()
		fromCaller, answer := message.GetCaller() != "" && (own || message.GetType() == ""), own && t.GetResumes() != nil && said == nil
		if fromCaller || answer {
			said = append(said, message)
		}
	}
	return said
}

// Say logs something that the agent said on the way to its reply.
func (t *Turn) Say(ctx context.Context, text string) error {
	return t.Append(ctx, &sessionv1.Event{Kind: &sessionv1.Event_AgentMessage{AgentMessage: &sessionv1.AgentMessage{Text: text}}})
}

// Words returns the text of what was said to the agent.
func (t *Turn) Words() string {
	var texts []string
	for _, message := range t.Said() {
		texts = append(texts, message.GetText())
	}
	return Paragraphs(texts...)
}

// DeriveID returns a UUID that is the same for the same parts.
func DeriveID(parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("incidentmesh:"+strings.Join(parts, ":"))).String()
}

// ConversationID is what the agent knows the session by.
func (t *Turn) ConversationID() string {
	session := t.GetSession()
	return DeriveID(session.GetAgent(), session.GetKey(), session.GetCreatedAt().AsTime().Format(time.RFC3339Nano))
}

// Attached returns a message's attachments, and its forwarded payload as one more.
func Attached(message *sessionv1.Message) []*sessionv1.Attachment {
	if message.GetForwarded() == "" {
		return message.GetAttachments()
	}
	return append(slices.Clone(message.GetAttachments()), &sessionv1.Attachment{Content: &sessionv1.Attachment_Json{Json: message.GetForwarded()}})
}
