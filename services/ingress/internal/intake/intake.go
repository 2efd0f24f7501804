// Package intake is the one way from ingress into a session: it applies a
// channel's rules, masks secrets, stamps where replies go, and stores messages.
package intake

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"google.golang.org/grpc"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/batch"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/tracectx"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// AnswerWithin keeps a 503 within three seconds. PagerDuty waits five.
const AnswerWithin = 2500 * time.Millisecond

// ErrBacklog is in the error for a message that was refused since too much is waiting.
var ErrBacklog = errors.New("nothing was stored")

// Intake sends concurrent messages to session together.
type Intake struct {
	env      *host.Env
	sessions sessionv1.SessionServiceClient
	channels []Channel
	events   metric.Int64Counter
	// By agent.
	batchers map[string]*batch.Batcher[*sessionv1.Admission, *sessionv1.Admitted]
}

// New returns an Intake, which stores nothing until it is run.
func New(env *host.Env) (*Intake, error) {
	in := &Intake{env: env, sessions: sessionv1.NewSessionServiceClient(env.SessionConn), batchers: map[string]*batch.Batcher[*sessionv1.Admission, *sessionv1.Admitted]{}}
	for _, name := range env.Config.AgentNames() {
		in.batchers[name] = batch.New(func(ctx context.Context, admissions []*sessionv1.Admission) ([]*sessionv1.Admitted, error) {
			// Waiting rides out a quick restart of session.
			resp, err := in.sessions.Admit(ctx, &sessionv1.AdmitRequest{Agent: name, Admissions: admissions, ReportBacklog: true}, grpc.WaitForReady(true))
			return resp.GetResults(), err
		})
	}
	var err error
	in.events, err = env.Metering.Meter("incidentmesh/ingress").Int64Counter("incidentmesh.events", metric.WithDescription("Events and messages, by what became of them."))
	return in, err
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
	admitted, err := in.batchers[agent].Do(ctx, admission)
	source, _, _ := strings.Cut(admission.GetMessage().GetSource(), " ")
	in.events.Add(ctx, 1, metric.WithAttributes(attribute.String("agent", agent), attribute.String("source", source), attribute.String("decision", Verdict(admission, admitted))))
	if admitted.GetBacklogFull() {
		return nil, fault.New(fault.Unavailable, "%w: %s", ErrBacklog, admitted.GetRefusal())
	}
	return admitted, err
}

// Verdict says in a word what became of a message. Admitted is nil if storing it failed.
func Verdict(admission *sessionv1.Admission, admitted *sessionv1.Admitted) string {
	switch {
	case admitted == nil, admitted.GetBacklogFull():
		return "unavailable"
	case admitted.GetRefusal() != "":
		return "refused"
	case admitted.GetDuplicate():
		return "duplicate"
	case admitted.GetAnswer():
		return "turn"
	default:
		return wire.Word(admission.GetMessage().GetAction())
	}
}
