// Command source opens an incident for the default agent, and prints the finding.
//
//	go run ./source backup-42 "The nightly backup failed"
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"google.golang.org/grpc"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/worker"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: source ID TITLE")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, id, title string) error {
	conn, err := worker.Dial(cmp.Or(os.Getenv("INCIDENTMESH_SESSION_ADDR"), "127.0.0.1:3001"), os.Getenv("INCIDENTMESH_MESH_TOKEN"))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	sessions := sessionv1.NewSessionServiceClient(conn)

	resp, err := sessions.Admit(ctx, &sessionv1.AdmitRequest{Admissions: []*sessionv1.Admission{{
		Key: "cron:" + id,
		// The same source and id again have no second effect, so a failed call can be repeated.
		Message: &sessionv1.Message{Source: "cron", Id: id, Type: "incident.triggered", Action: sessionv1.Action_ACTION_TURN},
		Update:  &sessionv1.IncidentUpdate{Incident: &sessionv1.Incident{Channel: "cron", Id: id, Title: title, Status: "triggered"}},
		// The finding also goes to the sink example.
		Route: &sessionv1.Route{Queues: []string{"findings"}},
	}}}, grpc.WaitForReady(true))
	if err != nil {
		return err
	}

	admitted := resp.GetResults()[0]
	events, err := sessions.Watch(ctx, &sessionv1.WatchRequest{Key: admitted.GetKey(), After: admitted.GetSequence()})
	for err == nil {
		var next *sessionv1.WatchResponse
		next, err = events.Recv()
		if ended := next.GetEvent().GetTurnEnded(); ended != nil {
			fmt.Println(cmp.Or(ended.GetReason(), ended.GetReply()))
			return nil
		}
	}
	return err
}
