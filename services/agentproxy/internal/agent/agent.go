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

// Turn is a claimed turn, whose session has the incident's details if they
// could be had.
type Turn struct {
	*worker.Work
	// Instructions are the operator's, from the config.
	Instructions string
}
