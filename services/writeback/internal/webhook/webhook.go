// Package webhook posts outcomes to any endpoint as Standard Webhooks. There is
// no way to look for an earlier copy, so each carries an id that stays the same.
// See https://www.standardwebhooks.com.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/delivery"
)

// Sink is one endpoint.
type Sink struct {
	config  *configv1.WebhookSink
	secrets secrets.Store
	http    *http.Client
}

type payload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      turnData  `json:"data"`
}

type turnData struct {
	Agent    string          `json:"agent"`
	Session  string          `json:"session"`
	URL      string          `json:"url"`
	TurnID   string          `json:"turn_id"`
	Outcome  string          `json:"outcome"`
	Reply    string          `json:"reply"`
	Reason   string          `json:"reason"`
	Incident json.RawMessage `json:"incident"`
	Approval json.RawMessage `json:"approval,omitempty"`
}

// New returns the sink.
func New(env *host.Env, config *configv1.WebhookSink) *Sink {
	return &Sink{config: config, secrets: env.Secrets, http: env.Credentials().Client(config.GetAuth(), config.GetUrl())}
}

// Target implements [delivery.Sink].
func (s *Sink) Target(context.Context, *delivery.Outcome) (string, error) {
	return s.config.GetUrl(), nil
}

// Post implements [delivery.Sink].
func (s *Sink) Post(ctx context.Context, target string, outcome *delivery.Outcome) (string, error) {
	body, err := encode(outcome)
	if err != nil {
		return "", err
	}
	now := time.Now()
	signature, err := s.sign(outcome.ID, now, body)
	if err != nil {
		return "", fault.Later(delivery.HoldForSetting, "the webhook is held: %v", err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(standardwebhooks.HeaderWebhookID, outcome.ID)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	// The status decides, even if the rest of the answer is lost.
	answer, err := egress.Exchange(s.http, req)
	switch {
	case answer.Status == 0:
		return "", fmt.Errorf("cannot call %s: %w", req.URL.Host, err)
	case answer.Status >= 300:
		return "", fault.New(fault.KindOfHTTP(answer.Status), "%s answered %d", req.URL.Host, answer.Status)
	default:
		return "", nil
	}
}

// CheckSecret reports why nothing could be signed.
func (s *Sink) CheckSecret() error {
	_, err := s.sign("check", time.Now(), nil)
	return err
}

// sign signs with each line of the secret, so that the receiver can rotate.
func (s *Sink) sign(id string, now time.Time, body []byte) (string, error) {
	name := s.config.GetSigningSecret().GetSecret()
	lines, err := s.secrets.Lines(name)
	if err != nil {
		return "", err
	}
	if len(lines) == 0 {
		return "", fmt.Errorf("the secret %s is not set", name)
	}
	var signatures []string
	for i, line := range lines {
		signer, err := standardwebhooks.NewWebhook(line)
		if err != nil {
			return "", fmt.Errorf("line %d of the secret %s is not base64", i+1, name)
		}
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return "", err
		}
		signatures = append(signatures, signature)
	}
	return strings.Join(signatures, " "), nil
}

func encode(outcome *delivery.Outcome) ([]byte, error) {
	turn, encoder := outcome.Event.GetTurnEnded(), protojson.MarshalOptions{UseProtoNames: true}
	incident, err := encoder.Marshal(outcome.Session.GetIncident())
	var request []byte
	if err == nil && turn.GetApproval() != nil {
		request, err = encoder.Marshal(turn.GetApproval())
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot encode the outcome: %w", err)
	}
	return json.Marshal(payload{Type: "turn.ended", Timestamp: outcome.Event.GetTime().AsTime(), Data: turnData{
		Agent:    outcome.Session.GetAgent(),
		Session:  outcome.Session.GetKey(),
		URL:      outcome.Link,
		TurnID:   outcome.Event.GetWorkId(),
		Outcome:  wire.Word(turn.GetOutcome()),
		Reply:    turn.GetReply(),
		Reason:   turn.GetReason(),
		Incident: incident,
		Approval: request,
	}})
}
