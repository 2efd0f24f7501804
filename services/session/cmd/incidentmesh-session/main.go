// Command incidentmesh-session runs the session service on its own.
package main

import (
	"os"

	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/session"
)

func main() {
	os.Exit(command.Main(command.ForService(
		host.Session, "Keep sessions and their work in Redis", command.SessionAddr, session.Run,
		(*command.Settings).RedisFlags, (*command.Settings).DurabilityFlags)))
}
