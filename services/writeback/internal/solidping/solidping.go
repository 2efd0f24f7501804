// Package solidping posts, as comments, the outcomes that SolidPing's own polling
// will not fetch. See https://github.com/fclairamb/solidping.
package solidping

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/auth"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/marker"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/delivery"
)

const (
	// How often a held outcome looks whether SolidPing has fetched it.
	lookEvery     = 15 * time.Second
	searchTimeout = 30 * time.Second
)

// Sink is one SolidPing server.
type Sink struct {
	config      *configv1.SolidPingSink
	credentials auth.Credentials
	http        *http.Client
	tasks       sessionv1.TaskServiceClient
}

// New returns the sink.
func New(env *host.Env, config *configv1.SolidPingSink) *Sink {
	bearer := &configv1.Auth{Kind: &configv1.Auth_Bearer{Bearer: config.GetToken()}}
	return &Sink{config, env.Credentials(), env.Credentials().Client(bearer, config.GetUrl()), sessionv1.NewTaskServiceClient(env.SessionConn)}
}

// CheckSecret reports why there is no token to post with.
func (s *Sink) CheckSecret() error {
	_, err := s.credentials.Read(s.config.GetToken().GetSecret())
	return err
}

// Target implements [delivery.Sink]. It is the incident's path in the API.
func (s *Sink) Target(ctx context.Context, outcome *delivery.Outcome) (string, error) {
	if err := s.leaveToPolling(ctx, outcome); err != nil {
		return "", err
	}
	if err := s.CheckSecret(); err != nil {
		return "", fault.Later(delivery.HoldForSetting, "the comment is held: %v", err)
	}
	incident := outcome.Session.GetIncident()
	if strings.Trim(incident.GetAccount(), ".") == "" || strings.Trim(incident.GetId(), ".") == "" {
		return "", fault.New(fault.Refused, "SolidPing's message named no organisation or no incident")
	}
	return "/api/v1/orgs/" + url.PathEscape(incident.GetAccount()) + "/incidents/" + url.PathEscape(incident.GetId()), nil
}

// leaveToPolling returns an error while SolidPing has the outcome or may yet ask
// for it. It stops asking for good once it has been given any ending of a task.
func (s *Sink) leaveToPolling(ctx context.Context, outcome *delivery.Outcome) error {
	id := outcome.Event.GetTaskId()
	if id == "" {
		return nil
	}
	resp, err := s.tasks.GetTask(ctx, &sessionv1.GetTaskRequest{Agent: outcome.Session.GetAgent(), Id: id})
	task := resp.GetTask()
	left := time.Until(task.GetCreatedAt().AsTime().Add(s.config.GetPollsFor().AsDuration()))
	switch {
	case err != nil && status.Code(err) != codes.NotFound:
		return err
	case task.GetCollected() >= outcome.Event.GetSequence():
		return delivery.ErrFetched
	case task.GetCollected() == 0 && left > 0:
		return fault.Later(min(left, lookEvery), "SolidPing may still fetch it by polling")
	default:
		return nil
	}
}

// An event is an entry of an incident's timeline, such as a comment.
type event struct {
	UID     string
	Payload json.RawMessage
}

// Post implements [delivery.Sink].
func (s *Sink) Post(ctx context.Context, target string, outcome *delivery.Outcome) (string, error) {
	body, err := json.Marshal(struct {
		Text string `json:"text"`
	}{text.ClipWithLink(marker.For(outcome.ID)+"\n"+outcome.Text(config.SolidPingCommentBytes), config.SolidPingCommentBytes, outcome.Link)})
	if err != nil {
		return "", err
	}
	answer, err := s.call(ctx, http.MethodPost, target+"/comments", body)
	var posted event
	_ = wire.Unmarshal(answer, &posted) // The status decides.
	return posted.UID, err
}

// Find implements [delivery.Searchable]. It reads the newest hundred events.
func (s *Sink) Find(ctx context.Context, target string, outcome *delivery.Outcome) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	answer, err := s.call(ctx, http.MethodGet, target+"/events?size=100&limit=100", nil)
	if err != nil {
		return nil, err
	}
	var timeline struct{ Data []event }
	if wire.Unmarshal(answer, &timeline) != nil {
		return nil, fault.New(fault.Refused, "SolidPing's timeline is not JSON")
	}
	var receipts []string
	for _, e := range timeline.Data {
		if bytes.Contains(e.Payload, []byte(marker.For(outcome.ID))) {
			receipts = append(receipts, e.UID)
		}
	}
	return receipts, nil
}

// Delete implements [delivery.Searchable].
func (*Sink) Delete(context.Context, string, string) error {
	return fault.New(fault.Unsupported, "SolidPing cannot delete a comment")
}

func (s *Sink) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(s.config.GetUrl(), "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	answer, err := egress.Exchange(s.http, req)
	switch {
	case answer.Status >= 300:
		return nil, fault.New(fault.KindOfHTTP(answer.Status), "SolidPing answered %d", answer.Status)
	case err != nil:
		return nil, fmt.Errorf("cannot call SolidPing: %w", err)
	default:
		return answer.Body, nil
	}
}
