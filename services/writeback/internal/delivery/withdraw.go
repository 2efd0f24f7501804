package delivery

import (
	"context"
	"time"

	"google.golang.org/grpc"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// withdrawWithin bounds the wait for a successor. One that is slower than this
// has yet to look, and will find our copy.
const withdrawWithin = 2 * time.Minute

// withdraw is for a sender that lost its lease around a post, as after being
// frozen. Its successor may have posted too, or may have adopted this copy. So
// wait for the receipt that the session records, and delete every other.
func (a *attempt) withdraw(ctx context.Context, sink Searchable, target string) {
	ctx, cancel := context.WithTimeout(ctx, withdrawWithin)
	defer cancel()
	for {
		err := a.deleteOthers(ctx, sink, target)
		if err == nil {
			return
		}
		if fault.Final(err) || ctx.Err() != nil {
			a.env.Logger.WarnContext(ctx, "lost a lease while posting; there may be two copies", "work", a.outcome.ID, "error", err)
			return
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

func (a *attempt) deleteOthers(ctx context.Context, sink Searchable, target string) error {
	kept, err := a.recordedReceipt(ctx)
	if err != nil || kept == "" {
		return err
	}
	receipts, err := sink.Find(ctx, target, a.outcome)
	if err != nil {
		return err
	}
	for _, receipt := range receipts {
		if receipt == kept {
			continue
		}
		if err := sink.Delete(ctx, target, receipt); err != nil {
			return err
		}
		a.env.Logger.InfoContext(ctx, "deleted a second copy", "work", a.outcome.ID, "receipt", receipt)
	}
	return nil
}

// recordedReceipt waits for the delivery to end. It is empty for a dead letter.
func (a *attempt) recordedReceipt(ctx context.Context) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := sessionv1.NewSessionServiceClient(a.env.SessionConn).Watch(ctx, &sessionv1.WatchRequest{
		Agent: a.outcome.Session.GetAgent(), Key: a.outcome.Session.GetKey(), After: a.outcome.Session.GetLastSequence(),
	}, grpc.WaitForReady(true))
	for err == nil {
		var next *sessionv1.WatchResponse
		next, err = stream.Recv()
		if event := next.GetEvent(); event.GetWorkId() == a.outcome.ID && (event.GetDelivered() != nil || event.GetDeadLettered() != nil) {
			return event.GetDelivered().GetReceipt(), nil
		}
	}
	return "", err
}
