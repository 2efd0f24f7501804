// Command incidentmesh-ingress runs the ingress service on its own.
package main

import (
	"os"

	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/ingress"
)

func main() {
	os.Exit(command.Main(command.ForService(
		host.Ingress, "Take webhooks and chats, and serve the REST API", command.IngressAddr, ingress.Run,
		(*command.Settings).HTTPFlags, (*command.Settings).TLSFlags,
		(*command.Settings).SessionFlags, (*command.Settings).WritebackFlags, (*command.Settings).AgentProxyFlags)))
}
