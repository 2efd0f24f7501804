// Package slack posts outcomes to a Slack channel, one thread for each session.
// See https://docs.slack.dev/reference/methods/chat.postMessage.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/auth"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/delivery"
)

const (
	// Slack advises 4,000 characters. Blocks have tighter limits, so none are used.
	maxLength = 3900
	cutNotice = "\n\n[Cut to fit a Slack message.]"
	// newThread is the target of a session's first message. Later ones have its timestamp.
	newThread     = "new"
	metadataEvent = "incidentmesh_delivery"
	searchTimeout = 30 * time.Second
)

// Sink is one Slack channel.
type Sink struct {
	config      *configv1.SlackSink
	credentials auth.Credentials
	http        *http.Client
}

// New returns the sink.
func New(env *host.Env, config *configv1.SlackSink) *Sink {
	return &Sink{config: config, credentials: env.Credentials(), http: env.Egress.Client(nil, config.GetApiBaseUrl())}
}

func (s *Sink) api() (*slack.Client, error) {
	token, err := s.credentials.Read(s.config.GetToken().GetSecret())
	if err != nil {
		return nil, fault.Later(delivery.HoldForSetting, "the message is held: %v", err)
	}
	return slack.New(token, slack.OptionHTTPClient(s.http), slack.OptionAPIURL(strings.TrimRight(s.config.GetApiBaseUrl(), "/")+"/")), nil
}

// CheckSecret reports why there is no token to post with.
func (s *Sink) CheckSecret() error {
	_, err := s.credentials.Read(s.config.GetToken().GetSecret())
	return err
}

// Target implements [delivery.Sink].
func (s *Sink) Target(_ context.Context, outcome *delivery.Outcome) (string, error) {
	_, err := s.api()
	return cmp.Or(outcome.Thread, newThread), err
}

// Post implements [delivery.Sink].
func (s *Sink) Post(ctx context.Context, target string, outcome *delivery.Outcome) (string, error) {
	api, err := s.api()
	if err != nil {
		return "", err
	}
	body := outcome.Text(maxLength)
	options := []slack.MsgOption{
		slack.MsgOptionDisableMarkdown(), slack.MsgOptionParse(false),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
		slack.MsgOptionMetadata(slack.SlackMetadata{EventType: metadataEvent, EventPayload: map[string]any{"id": outcome.ID}}),
	}
	if target == newThread {
		incident := outcome.Session.GetIncident()
		heading := text.Clip(cmp.Or(incident.GetTitle(), outcome.Session.GetKey()), 300) + "\n" + text.Clip(incident.GetUrl(), 500)
		body = strings.TrimSpace(heading) + "\n\n" + body
	} else {
		options = append(options, slack.MsgOptionTS(target))
	}
	// Mentions are made with angle brackets, so escaped text mentions nobody.
	options = append(options, slack.MsgOptionText(text.Cut(body+outcome.Footer(), maxLength, cutNotice+outcome.Footer()), true))
	_, timestamp, err := api.PostMessageContext(ctx, s.config.GetChannel(), options...)
	return timestamp, explain(err)
}

// Find implements [delivery.Searchable]. It needs the scope to read the channel.
func (s *Sink) Find(ctx context.Context, target string, outcome *delivery.Outcome) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	// No copy is older than the turn's end, give or take the clocks.
	oldest := strconv.FormatInt(outcome.Event.GetTime().AsTime().Add(-time.Minute).Unix(), 10)
	var receipts []string
	for cursor := ""; ; {
		messages, next, err := s.page(ctx, target, oldest, cursor)
		for _, message := range messages {
			if message.Metadata.EventType == metadataEvent && message.Metadata.EventPayload["id"] == outcome.ID {
				receipts = append(receipts, message.Timestamp)
			}
		}
		if cursor = next; err != nil || cursor == "" {
			return receipts, err
		}
	}
}

func (s *Sink) page(ctx context.Context, target, oldest, cursor string) (messages []slack.Message, next string, err error) {
	const pageSize = 200
	api, err := s.api()
	if err != nil {
		return nil, "", err
	}
	if target != newThread {
		messages, _, next, err = api.GetConversationRepliesContext(ctx, &slack.GetConversationRepliesParameters{
			ChannelID: s.config.GetChannel(), Timestamp: target, Oldest: oldest, Cursor: cursor, Limit: pageSize, IncludeAllMetadata: true,
		})
		return messages, next, explain(err)
	}
	history, err := api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{
		ChannelID: s.config.GetChannel(), Oldest: oldest, Cursor: cursor, Limit: pageSize, IncludeAllMetadata: true,
	})
	if err != nil {
		return nil, "", explain(err)
	}
	return history.Messages, history.ResponseMetaData.NextCursor, nil
}

// Delete implements [delivery.Searchable].
func (s *Sink) Delete(ctx context.Context, _, receipt string) error {
	api, err := s.api()
	if err != nil {
		return err
	}
	_, _, err = api.DeleteMessageContext(ctx, s.config.GetChannel(), receipt)
	return explain(err)
}

// explain sorts Slack's errors. Most come with status 200 and a name in the body.
func explain(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return fault.Later(max(limited.RetryAfter, time.Second), "Slack's rate limit is used up")
	}
	if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		return fault.New(fault.KindOfHTTP(status.Code), "Slack answered %d", status.Code)
	}
	if named, ok := errors.AsType[slack.SlackErrorResponse](err); ok {
		kind, passing := fault.Refused, []string{"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
		if slices.Contains(passing, named.Err) {
			kind = fault.Unavailable
		}
		return fault.New(kind, "Slack answered %s", named.Err)
	}
	if err != nil {
		return fmt.Errorf("cannot call Slack: %w", egress.Explain(err))
	}
	return nil
}
