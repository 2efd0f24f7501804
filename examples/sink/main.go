// Command sink prints how each turn ended, for `notify: [{worker: {queue: findings}}]`.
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

	return worker.Run(ctx, conn, worker.Options{Queue: "findings"}, deliver)
}

// deliver runs at least once. A receiver can drop a repeat by the id.
func deliver(_ context.Context, delivery *worker.Work) error {
	ended := delivery.GetEvents()[0].GetTurnEnded()
	_, err := fmt.Printf("%s %s %s %q\n", delivery.ID(), delivery.GetSession().GetKey(), ended.GetOutcome(), ended.GetReply())
	return err
}
