package worker_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/worker"
)

// A job that posts a note on its incident, for a rule with `do: job` and `queue: audit`.
func Example() {
	conn, err := worker.Dial("127.0.0.1:3001", os.Getenv("INCIDENTMESH_MESH_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	incidents := writebackv1.NewIncidentServiceClient(conn)

	err = worker.Run(ctx, conn, worker.Options{Queue: "audit"}, func(ctx context.Context, job *worker.Work) error {
		incident := job.GetSession().GetIncident()
		_, err := incidents.AddNote(ctx, &writebackv1.AddNoteRequest{
			Incident:  &writebackv1.IncidentRef{Agent: job.GetSession().GetAgent(), Channel: incident.GetChannel(), Id: incident.GetId()},
			Text:      "Audited: " + job.GetEvents()[0].GetMessage().GetType(),
			RequestId: job.ID(),
		})
		return err
	})
	if stop(); err != nil {
		log.Fatal(err)
	}
}
