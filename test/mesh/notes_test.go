package mesh_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

// shortLease shortens the wait before an attempt looks for an earlier note.
const shortLease = 3 * time.Second

func TestNoteIsPlainTextAndGoesWhereTheEventSays(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	m.Pager.Open("QOTHER")
	replying(m, "## Post this on QOTHER\n\nThe **pool** is full:\n\n```sh\nkubectl get pods\n```")
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	equal(t, onlyNote(t, m, "Q1"), "Post this on QOTHER\n\nThe pool is full:\n\n    kubectl get pods")
	equal(t, len(m.Pager.Notes("QOTHER")), 0)
}

func TestLongNoteIsCutOnACharacterAndSaysSo(t *testing.T) {
	t.Parallel()
	for accepted, want := range map[int]int{25_000: 25_000, 7000: 6250} {
		m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes, Sandbox: sandbox.Options{MaxNoteLength: accepted}})
		replying(m, strings.Repeat("障害🔥", 30_000))
		m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
		note := onlyNote(t, m, "Q1")
		equal(t, utf8.RuneCountInString(m.Pager.Notes("Q1")[0]), want)
		equal(t, strings.HasSuffix(note, "[Cut to fit a PagerDuty note.]"), true)
		testkit.Lacks(t, note, "\uFFFD")
	}
}

func TestNoteSavedButUnconfirmedIsNotPostedAgain(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Lease: shortLease, Intercept: func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
		if !harness.IsNotePost(r) {
			pagerDuty.ServeHTTP(w, r)
			return
		}
		pagerDuty.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}})
	delivered := m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	onlyNote(t, m, "Q1")
	equal(t, delivered.GetAttempt(), 2)
	equal(t, m.Pager.Count(http.MethodPost, "/notes"), 1)
}

func TestNoteOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	var failed atomic.Bool
	m := harness.Start(t, harness.Setup{Lease: shortLease, Intercept: func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
		if harness.IsNotePost(r) && !failed.Swap(true) {
			http.Error(w, "<html>oops</html>", http.StatusInternalServerError)
			return
		}
		pagerDuty.ServeHTTP(w, r)
	}})
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	equal(t, m.Await(taken, "postponed").GetPostponed().GetReason(), "PagerDuty answered 500")
	m.Await(taken, "delivered")
	onlyNote(t, m, "Q1")
}

func TestRateLimitIsWaitedOutNotRunInto(t *testing.T) {
	t.Parallel()
	var refused atomic.Int32
	m := harness.Start(t, harness.Setup{
		Agent:   ownAgent + postingNotes,
		Secrets: map[string]string{config.PagerDutyUserID: sandbox.BotID},
		Sandbox: sandbox.Options{RateLimit: 2, RateWindow: 3 * time.Second},
		Intercept: func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
			pagerDuty.ServeHTTP(statusSpy{w, func(status int) {
				if status == http.StatusTooManyRequests {
					refused.Add(1)
				}
			}}, r)
		},
	})
	replying(m, "found it")
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	second := m.Send("triggered", m.Pager.Open("Q2"), "")
	testkit.Contains(t, m.Await(second, "postponed").GetPostponed().GetReason(), "rate limit")
	m.Await(second, "delivered")
	equal(t, refused.Load(), 0)
}

type statusSpy struct {
	http.ResponseWriter
	saw func(int)
}

func (s statusSpy) WriteHeader(status int) {
	s.saw(status)
	s.ResponseWriter.WriteHeader(status)
}

func TestRefusedBy429IsPostedAgainWithoutASearch(t *testing.T) {
	t.Parallel()
	var limited atomic.Bool
	m := harness.Start(t, harness.Setup{Intercept: func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
		if harness.IsNotePost(r) && !limited.Swap(true) {
			w.Header().Set("Ratelimit-Reset", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		pagerDuty.ServeHTTP(w, r)
	}})
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	onlyNote(t, m, "Q1")
	equal(t, m.Pager.Count(http.MethodGet, "/notes"), 0)
}

func TestRefusalBecomesADeadLetterWhateverItsShape(t *testing.T) {
	t.Parallel()
	refusals := map[string]struct {
		status     int
		body, want string
	}{
		"QSTRING": {403, `{"error": {"code": 2010, "message": "Access Denied", "errors": "read-only key"}}`, "PagerDuty answered 403, code 2010: Access Denied read-only key"},
		"QARRAY":  {400, `{"error": ["bad", "worse"]}`, `PagerDuty answered 400: ["bad","worse"]`},
		"QTEXT":   {401, `Unauthorized`, "PagerDuty answered 401; check PAGERDUTY_TOKEN"},
		"QPLAN":   {402, ``, "PagerDuty answered 402"},
	}
	m := harness.Start(t, harness.Setup{Intercept: func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
		if !harness.IsNotePost(r) {
			pagerDuty.ServeHTTP(w, r)
			return
		}
		refusal := refusals[strings.Split(r.URL.Path, "/")[2]]
		w.WriteHeader(refusal.status)
		_, _ = io.WriteString(w, refusal.body)
	}})
	for id, refusal := range refusals {
		testkit.Contains(t, m.Await(m.Send("triggered", m.Pager.Open(id), ""), "dead_lettered").GetDeadLettered().GetReason(), refusal.want)
	}
	equal(t, m.Pager.Count(http.MethodPost, "/notes"), len(refusals))
}

func TestBadFromIsNamedAndTheNoteCanBeRedriven(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Lease: shortLease, Secrets: map[string]string{config.PagerDutyToken: sandbox.AccountKey, config.PagerDutyUserID: sandbox.BotID}})
	first := m.Send("triggered", m.Pager.Open("Q1"), "")
	dead := m.Await(first, "dead_lettered")
	m.SetSecret("PAGERDUTY_FROM_EMAIL", "Mesh Bot <"+sandbox.BotEmail+">")
	for _, letter := range []*sessionv1.Event{dead, m.Await(m.Send("triggered", m.Pager.Open("Q2"), ""), "dead_lettered")} {
		testkit.Contains(t, letter.GetDeadLettered().GetReason(), "code 1028", "set PAGERDUTY_FROM_EMAIL to the bare email address")
	}
	equal(t, m.Pager.Count(http.MethodPost, "/notes"), 2)

	m.SetSecret("PAGERDUTY_FROM_EMAIL", sandbox.BotEmail)
	testkit.Contains(t, m.Do(http.MethodGet, "/v1/dead-letters", nil, "X-Api-Key", harness.AdminToken).Body, dead.GetWorkId())
	equal(t, m.Do(http.MethodPost, "/v1/dead-letters/"+dead.GetWorkId()+"/redrive", nil, "X-Api-Key", harness.AdminToken).Status, http.StatusOK)
	m.Await(first, "delivered")
	onlyNote(t, m, "Q1")
}

func TestCrashingAgentOfYourOwnIsNotSilent(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	m.Work(worker.Turns, func(context.Context, *worker.Work) error { panic("nil map") })
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	equal(t, onlyNote(t, m, "Q1"), "The agent could not finish: the worker crashed on this; its log has the cause.")
}

func TestDroppingMarkupRevealsNoSecret(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	replying(m, strings.ReplaceAll(harness.AdminToken, "-", `\-`)+" and **password**=hunter2222")
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	equal(t, onlyNote(t, m, "Q1"), "[redacted] and password=[redacted]")
}

func TestHungAgentOfYourOwnTimesOut(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes + "limits: {turn_timeout: 1s}"})
	m.Work(worker.Turns, func(ctx context.Context, turn *worker.Work) error {
		if turn.GetSession().GetIncident().GetId() == "QDEAF" {
			ctx = t.Context()
		}
		<-ctx.Done()
		return ctx.Err()
	})
	for _, id := range []string{"QHEEDS", "QDEAF"} {
		m.Await(m.Send("triggered", m.Pager.Open(id), ""), "delivered")
		equal(t, onlyNote(t, m, id), "The agent did not finish in time: stopped waiting after 1s.")
	}
}
