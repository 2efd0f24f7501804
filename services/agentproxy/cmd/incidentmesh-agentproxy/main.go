// Command incidentmesh-agentproxy runs the agentproxy service on its own.
package main

import (
	"os"

	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/agentproxy"
)

func main() {
	os.Exit(command.Main(command.ForService(
		host.AgentProxy, "Run turns against the agents", command.AgentProxyAddr, agentproxy.Run,
		(*command.Settings).SessionFlags, (*command.Settings).WritebackFlags)))
}
