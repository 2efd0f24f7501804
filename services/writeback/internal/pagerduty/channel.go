package pagerduty

import (
	"context"
	"net/http"
	"net/url"

	"github.com/redis/go-redis/v9"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	pd "github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// Channel is one agent's access to PagerDuty. It writes nothing until it knows
// its own user, since each write comes back as a webhook.
type Channel struct {
	agent    string
	client   *client
	self     *selfUser
	sessions sessionv1.SessionServiceClient
}

// New returns the channel. It caches the self user in Redis.
func New(env *host.Env, agent string, config *configv1.PagerDuty, cache redis.UniversalClient) *Channel {
	c := &client{config: config, credentials: env.Credentials(), egress: env.Egress}
	if app := config.GetClientCredentials(); app != nil {
		c.app = c.credentials.Tokens(clientcredentials.Config{
			ClientID: app.GetClientId(), TokenURL: app.GetTokenUrl(), AuthStyle: oauth2.AuthStyleInParams,
			Scopes: []string{"as_account-" + app.GetAccount(), "incidents.read", "incidents.write", "users.read"},
		})
	}
	return &Channel{
		agent:    agent,
		client:   c,
		self:     &selfUser{client: c, cache: cache, logger: env.Logger.With("agent", agent), stale: make(chan struct{}, 1)},
		sessions: sessionv1.NewSessionServiceClient(env.SessionConn),
	}
}

// Run keeps the self user fresh until ctx ends.
func (c *Channel) Run(ctx context.Context) { c.self.keepFresh(ctx) }

// SelfUsers returns the users that the mesh acts as, as last known.
func (c *Channel) SelfUsers(ctx context.Context) ([]string, error) { return c.self.known(ctx) }

func incidentPath(id string) string { return "/incidents/" + url.PathEscape(id) }

// Incident returns an incident as PagerDuty has it now.
func (c *Channel) Incident(ctx context.Context, id string) (*sessionv1.Incident, error) {
	var answer struct{ Incident pd.Incident }
	if err := c.client.do(ctx, http.MethodGet, incidentPath(id), nil, &answer); err != nil {
		return nil, err
	}
	if answer.Incident.ID == "" {
		return nil, fault.New(fault.Unavailable, "PagerDuty's answer has no incident")
	}
	return answer.Incident.Neutral(), nil
}

// Alerts returns up to limit alerts, and whether the incident has more.
func (c *Channel) Alerts(ctx context.Context, id string, limit int) ([]*sessionv1.Alert, bool, error) {
	listed, more, err := list[pd.Alert](ctx, c.client, incidentPath(id)+"/alerts", "alerts", url.Values{}, limit)
	var alerts []*sessionv1.Alert
	for _, alert := range listed {
		alerts = append(alerts, alert.Neutral())
	}
	return alerts, more, err
}

// Notes returns all notes of an incident.
func (c *Channel) Notes(ctx context.Context, id string) ([]*writebackv1.Note, error) {
	var answer struct{ Notes []pd.Note }
	err := c.client.do(ctx, http.MethodGet, incidentPath(id)+"/notes", nil, &answer)
	var notes []*writebackv1.Note
	for _, note := range answer.Notes {
		notes = append(notes, &writebackv1.Note{Id: note.ID, Content: note.Content, Author: note.User.Actor(), CreatedAt: wire.Time(note.CreatedAt)})
	}
	return notes, err
}

// SetStatus acknowledges or resolves an incident. It looks first, because
// PagerDuty reopens a resolved incident that is acknowledged.
func (c *Channel) SetStatus(ctx context.Context, id, status string) error {
	if err := c.self.require(ctx); err != nil {
		return err
	}
	incident, err := c.Incident(ctx, id)
	if err != nil {
		return err
	}
	closed := incident.GetStatus() == "resolved" || incident.GetStatus() == "merged"
	switch {
	case incident.GetStatus() == status, closed && status == "resolved":
		return nil
	case closed:
		return fault.New(fault.Refused, "incident %s is %s, and acknowledging would reopen it", id, incident.GetStatus())
	}
	var change struct {
		Incident struct {
			Type   string `json:"type"`
			Status string `json:"status"`
		} `json:"incident"`
	}
	change.Incident.Type, change.Incident.Status = "incident_reference", status
	err = c.client.do(ctx, http.MethodPut, incidentPath(id), change, nil)
	if hasCode(err, codeAlreadyAcknowledged) || (status == "resolved" && hasCode(err, codeAlreadyResolved)) {
		return nil
	}
	return err
}
