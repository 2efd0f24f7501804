// Package agent says what an agent is to the proxy, and words a turn for one.
// Each kind of agent has a folder below this one.
package agent

import (
	"context"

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
		if event.GetWorkId() == t.ID() && (event.GetMessage().GetCaller() != "" || (t.GetResumes() != nil && said == nil)) {
			said = append(said, event.GetMessage())
		}
	}
	return said
}

// Say logs something that the agent said on the way to its reply.
func (t *Turn) Say(ctx context.Context, text string) error {
	return t.Append(ctx, &sessionv1.Event{Kind: &sessionv1.Event_AgentMessage{AgentMessage: &sessionv1.AgentMessage{Text: text}}})
}
