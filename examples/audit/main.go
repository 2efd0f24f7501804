// Command audit counts a resolved incident's notes and posts one of its own, for the rule
// `{when: event.type == "incident.resolved", do: job, queue: audit}`.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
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
	incidents := writebackv1.NewIncidentServiceClient(writeback)

	return worker.Run(ctx, conn, worker.Options{Queue: "audit"}, func(ctx context.Context, job *worker.Work) error {
		// The target comes from the verified event.
		incident := job.GetSession().GetIncident()
		ref := &writebackv1.IncidentRef{Agent: job.GetSession().GetAgent(), Channel: incident.GetChannel(), Id: incident.GetId()}
		notes, err := incidents.ListNotes(ctx, &writebackv1.ListNotesRequest{Incident: ref})
		if err != nil {
			return err
		}
		resolver := cmp.Or(job.GetEvents()[0].GetMessage().GetActor().GetName(), "automation")
		_, err = incidents.AddNote(ctx, &writebackv1.AddNoteRequest{
			Incident: ref,
			Text:     fmt.Sprintf("Audit: resolved by %s. Notes before this: %d.", resolver, len(notes.GetNotes())),
			// With this a second attempt finds the note, and does not post it again.
			RequestId: job.ID(),
		})
		return err
	})
}
