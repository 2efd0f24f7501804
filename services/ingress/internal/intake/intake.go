// Package intake is the one way from ingress into a session: it applies a
// channel's rules, masks secrets, stamps where replies go, and stores messages.
package intake

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/batch"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/tracectx"
)

// AnswerWithin keeps a 503 within three seconds. PagerDuty waits five.
const AnswerWithin = 2500 * time.Millisecond

// Intake sends concurrent messages to session together.
type Intake struct {
	env      *host.Env
	sessions sessionv1.SessionServiceClient
	channels []Channel
	// By agent.
	batchers map[string]*batch.Batcher[*sessionv1.Admission, *sessionv1.Admitted]
}

// New returns an Intake, which stores nothing until it is run.
func New(env *host.Env) *Intake {
	in := &Intake{env: env, sessions: sessionv1.NewSessionServiceClient(env.SessionConn), batchers: map[string]*batch.Batcher[*sessionv1.Admission, *sessionv1.Admitted]{}}
	for _, name := range env.Config.AgentNames() {
		in.batchers[name] = batch.New(func(ctx context.Context, admissions []*sessionv1.Admission) ([]*sessionv1.Admitted, error) {
			// Waiting rides out a quick restart of session.
			resp, err := in.sessions.Admit(ctx, &sessionv1.AdmitRequest{Agent: name, Admissions: admissions}, grpc.WaitForReady(true))
			return resp.GetResults(), err
		})
	}
	return in
}

// Run sends messages to session until ctx ends.
func (in *Intake) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, batcher := range in.batchers {
		running.Go(func() { batcher.Run(ctx) })
	}
	running.Wait()
}

// Admit stores a message of a configured agent.
func (in *Intake) Admit(ctx context.Context, agent string, admission *sessionv1.Admission) (*sessionv1.Admitted, error) {
	ctx, cancel := context.WithTimeout(ctx, AnswerWithin)
	defer cancel()
	admission.Trace = tracectx.From(ctx)
	return in.batchers[agent].Do(ctx, admission)
}
