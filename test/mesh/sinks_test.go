package mesh_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

// fakeSlack keeps what is posted. Before answers a post in Slack's place if it
// returns true, and after breaks the answer to one that was kept.
type fakeSlack struct {
	before func(http.ResponseWriter) bool
	after  func()

	mu    sync.Mutex
	posts []url.Values
}

func (s *fakeSlack) start(t *testing.T) *harness.Mesh {
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.ParseForm() != nil || (r.URL.Path == "/chat.postMessage" && s.before != nil && s.before(w)) {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.URL.Path != "/chat.postMessage" {
			var messages []string
			for i, post := range s.posts {
				if post.Get("thread_ts") == r.Form.Get("ts") && r.Form.Get("include_all_metadata") == "1" {
					messages = append(messages, fmt.Sprintf(`{"ts": "%d.000100", "metadata": %s}`, i+1, post.Get("metadata")))
				}
			}
			fmt.Fprintf(w, `{"ok": true, "messages": [%s]}`, strings.Join(messages, ","))
			return
		}
		if s.posts = append(s.posts, r.Form); s.after != nil {
			s.after()
		}
		fmt.Fprintf(w, `{"ok": true, "channel": "C1", "ts": "%d.000100"}`, len(s.posts))
	})
	return harness.Start(t, harness.Setup{
		Agent:   ownAgent + "channels: {pagerduty: {}}\nnotify: [{slack: {channel: C1, api_base_url: " + api + "}}]",
		Secrets: map[string]string{"SLACK_TOKEN": "slack-bot-token"},
		Lease:   shortLease,
		Sandbox: sandbox.Options{AnyIncident: true},
	})
}

func (s *fakeSlack) field(name string) (values []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, post := range s.posts {
		values = append(values, post.Get(name))
	}
	return values
}

func TestSlackHasOneThreadPerSessionAndMentionsNobody(t *testing.T) {
	t.Parallel()
	slack := &fakeSlack{}
	m := slack.start(t)
	replying(m, "<!channel> <@U123> &lt;!here&gt; [x](<!everyone>) "+strings.Repeat("long ", 3000))
	first, second := sandbox.NewIncident("Q1"), sandbox.NewIncident("Q2")
	first.Title = "<!subteam^S1> & more"
	m.Await(m.Send("triggered", first, ""), "delivered")
	m.Await(m.Send("triggered", second, ""), "delivered")
	m.Await(m.Send("reopened", first, ""), "delivered")
	m.Await(m.Send("reopened", first, ""), "delivered")

	equal(t, slack.field("thread_ts"), []string{"", "", "1.000100", "1.000100"})
	text := slack.field("text")[0]
	testkit.Contains(t, text, "&lt;!subteam^S1&gt; &amp; more", first.HTMLURL, "&lt;!channel&gt; &lt;@U123&gt;", "[Cut to fit a Slack message.]")
	testkit.Lacks(t, text, "<", ">")
	if length := utf8.RuneCountInString(text); length > 4000 {
		t.Errorf("the message has %d characters", length)
	}
	for name, want := range map[string]string{"blocks": "", "link_names": "", "unfurl_links": "false", "unfurl_media": "false", "mrkdwn": "false"} {
		equal(t, slack.field(name)[0], want)
	}
}

func TestSlackMessageWhoseAnswerIsLostIsFound(t *testing.T) {
	t.Parallel()
	slack := &fakeSlack{after: func() { panic(http.ErrAbortHandler) }}
	m := slack.start(t)
	replying(m, "found it")
	incident := sandbox.NewIncident("Q1")
	m.Await(m.Send("triggered", incident, ""), "delivered")
	m.Await(m.Send("reopened", incident, ""), "delivered")
	equal(t, slack.field("thread_ts"), []string{"", "1.000100"})
}

func TestSlackRateLimitAndRefusal(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	slack := &fakeSlack{before: func(w http.ResponseWriter) bool {
		if posts.Add(1) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			_, _ = io.WriteString(w, `{"ok": false, "error": "not_in_channel"}`)
		}
		return true
	}}
	m := slack.start(t)
	replying(m, "found it")
	taken := m.Send("triggered", sandbox.NewIncident("Q1"), "")
	equal(t, m.Await(taken, "postponed").GetPostponed().GetReason(), "Slack's rate limit is used up")
	equal(t, m.Await(taken, "dead_lettered").GetDeadLettered().GetReason(), "Slack answered not_in_channel")
}

func TestFailingSinkNeitherDelaysNorRepeatsAnother(t *testing.T) {
	t.Parallel()
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte("the sink's secret"))
	verifier, err := standardwebhooks.NewWebhook(secret)
	testkit.Must(t, err)
	type received struct {
		id   string
		body []byte
	}
	hooks, release := make(chan received, 10), make(chan struct{})
	var attempts atomic.Int32
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if verifier.Verify(body, r.Header) != nil || r.Header.Get("Authorization") != "Bearer sink-token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if hooks <- (received{r.Header.Get("Webhook-Id"), body}); attempts.Add(1) == 1 {
			<-release
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	m := harness.Start(t, harness.Setup{
		Agent: ownAgent + postingNotes + `
notify:
  - webhook: {url: "` + endpoint + `/hook", signing_secret: {secret: SINK}, auth: {bearer: {secret: SINK_TOKEN}}}
  - worker: {queue: audit}`,
		Secrets: map[string]string{"SINK": "b2xkIHNlY3JldA==\n" + secret, "SINK_TOKEN": "sink-token"},
	})
	audited := make(chan string, 10)
	m.Work("audit", func(_ context.Context, delivery *worker.Work) error {
		audited <- delivery.GetEvents()[0].GetTurnEnded().GetReason()
		return nil
	})
	m.Work(worker.Turns, func(context.Context, *worker.Work) error { return worker.Permanent(io.ErrUnexpectedEOF) })
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")

	// While the endpoint hangs, the other two hear of the failure.
	first := testkit.Receive(t, hooks)
	m.Await(harness.After(taken, m.Await(taken, "delivered")), "delivered")
	close(release)
	equal(t, testkit.Receive(t, audited), "unexpected EOF")

	second := testkit.Receive(t, hooks)
	equal(t, second.id, first.id)
	var payload struct {
		Type string
		Data struct {
			Session, Outcome, Reason string
			Incident                 struct{ ID string }
		}
	}
	testkit.Must(t, json.Unmarshal(second.body, &payload))
	equal(t, fmt.Sprint(payload), "{turn.ended {pagerduty:Q1 failed unexpected EOF {Q1}}}")
	equal(t, onlyNote(t, m, "Q1"), "The agent could not finish: unexpected EOF.")
	equal(t, len(audited), 0)
}
