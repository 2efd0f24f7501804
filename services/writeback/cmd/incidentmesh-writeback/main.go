// Command incidentmesh-writeback runs the writeback service on its own.
package main

import (
	"os"

	"github.com/incidentmesh/incidentmesh/internal/command"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/writeback"
)

func main() {
	os.Exit(command.Main(command.ForService(
		host.Writeback, "Deliver findings and talk to incident tools", command.WritebackAddr, writeback.Run,
		(*command.Settings).RedisFlags, (*command.Settings).SessionFlags)))
}
