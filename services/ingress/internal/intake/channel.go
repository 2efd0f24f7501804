package intake

import (
	"slices"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/rules"
)

// Channel is where some of one agent's incidents come from.
type Channel struct {
	Agent, Name string
	Rules       rules.Set
	Route       *sessionv1.Route
}

// AddChannel compiles a channel's rules, which stand under its name at the place.
// Call it only before the start.
func (in *Intake) AddChannel(at config.Place, agent, name string, specs []*configv1.Rule, types []string) (Channel, error) {
	set, err := rules.Compile(at.At(name, "rules"), specs, types)
	c := Channel{agent, name, set, &sessionv1.Route{Queues: config.ReplyQueues(in.env.Config.GetAgents()[agent], name)}}
	in.channels = append(in.channels, c)
	return c, err
}

// Channel returns one that was added.
func (in *Intake) Channel(agent, name string) (Channel, error) {
	if i := slices.IndexFunc(in.channels, func(c Channel) bool { return c.Agent == agent && c.Name == name }); i >= 0 {
		return in.channels[i], nil
	}
	return Channel{}, fault.New(fault.NotFound, "agent %s has no channel %q", agent, name)
}
