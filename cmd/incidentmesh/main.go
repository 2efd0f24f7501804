// Command incidentmesh runs the mesh, checks its settings, and reads its sessions.
package main

import (
	"os"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/cli"
	"github.com/incidentmesh/incidentmesh/internal/command"
)

func main() { os.Exit(command.Main(cli.New())) }
