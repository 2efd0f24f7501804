// Package receive takes a webhook from its signature to a stored event: verify,
// translate, and hand it to intake.
package receive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/metric"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	pd "github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// Server is WebhookService.
type Server struct {
	ingressv1.UnimplementedWebhookServiceServer
	env        *host.Env
	intake     *intake.Intake
	unverified metric.Int64Counter
	// By agent.
	channels map[string][]*channel
}

// New builds every agent's channels, and reports every mistake in their rules.
func New(env *host.Env, in *intake.Intake) (*Server, error) {
	unverified, err := env.Metering.Meter("incidentmesh/ingress").Int64Counter("incidentmesh.signature.failures",
		metric.WithDescription("Deliveries that were refused for their signature, or for want of a secret."))
	s, problems := &Server{env: env, intake: in, unverified: unverified, channels: map[string][]*channel{}}, []error{err}
	for _, name := range env.Config.AgentNames() {
		channels, err := channelsOf(env, in, name)
		s.channels[name], problems = channels, append(problems, err)
		for _, c := range channels {
			unverified.Add(context.Background(), 0, c.attributes()) // An alert on the increase needs the zero.
		}
	}
	return s, errors.Join(problems...)
}

// Run does the sources' background work until ctx ends.
func (s *Server) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, channels := range s.channels {
		for _, c := range channels {
			if runner, ok := c.source.(source.Runner); ok {
				running.Go(func() { runner.Run(ctx) })
			}
		}
	}
	running.Wait()
}

// Receive implements WebhookService.
func (s *Server) Receive(ctx context.Context, req *ingressv1.ReceiveRequest) (*ingressv1.ReceiveResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, intake.AnswerWithin)
	defer cancel()
	c, err := s.channelFor(req)
	if err != nil {
		return nil, err
	}
	header, body := request.Header(ctx), req.GetBody().GetData()
	err = c.source.Verify(header, body)
	unsignedInDev := errors.Is(err, source.ErrNoSecret) && s.env.Dev && request.IsLocal(ctx)
	if err != nil && !unsignedInDev {
		s.unverified.Add(ctx, 1, c.attributes())
		s.env.Logger.WarnContext(ctx, "refused a delivery", "agent", c.Agent, "channel", c.Name, "error", err)
		return nil, err
	}
	resp, err := s.store(ctx, c, header, text.Decode(body))
	if errors.Is(err, intake.ErrBacklog) {
		return nil, err
	}
	if err != nil {
		// Whatever the cause, only a 503 makes the sender keep the event.
		s.env.Logger.ErrorContext(ctx, "could not store a delivery", "agent", c.Agent, "channel", c.Name, "error", err)
		return nil, fault.New(fault.Unavailable, "the event could not be stored; send it again")
	}
	return resp, nil
}

func (s *Server) channelFor(req *ingressv1.ReceiveRequest) (*channel, error) {
	name, err := s.env.Config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	channels := s.channels[name]
	if i := slices.IndexFunc(channels, func(c *channel) bool { return c.Name == req.GetChannel() }); i >= 0 {
		return channels[i], nil
	}
	return nil, fault.New(fault.NotFound, "agent %s has no channel %q", name, req.GetChannel())
}

func (s *Server) store(ctx context.Context, c *channel, header http.Header, body []byte) (*ingressv1.ReceiveResponse, error) {
	event, err := translate(ctx, c, header, body)
	if err != nil {
		return nil, err
	}
	return s.admit(ctx, c.Channel, event, body)
}

// Replay implements WebhookService.
func (s *Server) Replay(ctx context.Context, req *ingressv1.ReplayRequest) (*ingressv1.ReplayResponse, error) {
	agent, err := s.env.Config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	message := req.GetMessage()
	c, err := s.intake.Channel(agent, message.GetSource())
	if err != nil {
		return nil, err
	}
	if req.GetUpdate().GetIncident().GetId() == "" {
		return nil, fault.New(fault.Invalid, "the update needs an incident with an id")
	}
	kind, _ := pd.LookUp(message.GetType())
	event := &source.Event{Message: message, Update: req.GetUpdate(), Family: cmp.Or(kind.Family, pd.FamilyIncident)}
	body := []byte(cmp.Or(message.GetPayload(), message.GetText())) // A generic webhook's text is its body.
	if !json.Valid(body) {
		body = []byte("{}")
	}
	result, err := s.admit(ctx, c, event, body)
	return &ingressv1.ReplayResponse{Result: result}, err
}

func (s *Server) admit(ctx context.Context, c intake.Channel, event *source.Event, body []byte) (*ingressv1.ReceiveResponse, error) {
	admission, err := s.intake.Decide(ctx, c, event, body)
	if err != nil {
		return nil, err
	}
	admitted, err := s.intake.Admit(ctx, c.Agent, admission)
	if err != nil {
		return nil, err
	}
	resp := &ingressv1.ReceiveResponse{
		Decision: intake.Verdict(admission, admitted),
		Reason:   admission.GetMessage().GetReason(),
		Session:  admitted.GetKey(), Sequence: admitted.GetSequence(), WorkId: admitted.GetWorkId(),
	}
	if admitted.GetAnswer() {
		resp.Reason = "it answers the agent's question"
	}
	if admitted.GetDuplicate() {
		resp.Reason = "this event was stored before"
	}
	return resp, nil
}

// translate takes even a body that makes no sense: three refusals in a row, and
// PagerDuty sends nothing for a day.
func translate(ctx context.Context, c *channel, header http.Header, body []byte) (*source.Event, error) {
	if !json.Valid(body) {
		return source.Ignored("", "", "the body is not JSON: "+json.Unmarshal(body, new(json.RawMessage)).Error()), nil
	}
	return c.source.Translate(ctx, header, body)
}
