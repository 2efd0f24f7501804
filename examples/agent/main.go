// Command agent runs the turns of the agent responder, which has `worker: {}` in the config.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/incidentmesh/incidentmesh/worker"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	conn, err := worker.Dial(cmp.Or(os.Getenv("INCIDENTMESH_SESSION_ADDR"), "127.0.0.1:3001"), os.Getenv("INCIDENTMESH_MESH_TOKEN"))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	// Writeback has the incident's tool. In `serve` and `dev` it is at session's address.
	writeback, err := worker.Dial(cmp.Or(os.Getenv("INCIDENTMESH_WRITEBACK_ADDR"), conn.Target()), os.Getenv("INCIDENTMESH_MESH_TOKEN"))
	if err != nil {
		return err
	}
	defer func() { _ = writeback.Close() }()

	return worker.Run(ctx, conn, worker.Options{Agent: "responder", Queue: worker.Turns, Writeback: writeback}, investigate)
}

// investigate is tried again if it returns an error.
func investigate(_ context.Context, turn *worker.Work) error {
	session := turn.GetSession()
	return turn.Reply(fmt.Sprintf("Looked into %q. Alerts: %d. Earlier firings: %d.",
		session.GetIncident().GetTitle(), len(session.GetAlerts()), len(turn.Earlier)))
}
