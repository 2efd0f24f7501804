package mesh_test

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

func TestStormOf500WithAP1SentLast(t *testing.T) {
	t.Parallel()
	const incidents, slots = 500, 8
	var running, most atomic.Int32
	started, release := make(chan string, incidents), make(chan struct{})
	url := a2aAgent(t, func(_ http.ResponseWriter, call a2aCall) string {
		if now := running.Add(1); now > slots {
			most.Store(now)
		}
		defer running.Add(-1)
		started <- call.Params.Message.Parts[1].Data["incidentId"]
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return taskIn("COMPLETED", "A lock.")
	})
	m := harness.Start(t, harness.Setup{
		Agent: polling(url) + postingNotes + "limits: {concurrency: 8}", Sandbox: sandbox.Options{AnyIncident: true, RateLimit: 1 << 30},
		Extra: "default_agent: responder", Others: "second: {brief: {}}",
	})
	for i := range incidents - 1 {
		m.Send("triggered", sandbox.NewIncident(fmt.Sprint("Q", i)), "")
	}
	urgent := sandbox.NewIncident(fmt.Sprint("Q", incidents-1))
	urgent.Priority = &pagerduty.Reference{Summary: "P1"}
	m.Send("triggered", urgent, "")
	for range slots {
		testkit.Receive(t, started)
	}
	testkit.Contains(t, m.Do(http.MethodGet, "/v1/status", nil, "X-Api-Key", harness.AdminToken).Body, "all 8 of the agent's slots are busy")
	testkit.Contains(t, m.Do(http.MethodPost, "/second/v1/agui", thread("", "hi"), "X-Api-Key", harness.AdminToken).Body, "RUN_FINISHED")

	release <- struct{}{}
	equal(t, testkit.Receive(t, started), urgent.ID)
	close(release)
	testkit.Eventually(t, "all have a note", func() bool { return m.Pager.Count(http.MethodPost, "/notes") >= incidents })
	for i := range incidents {
		awaitNote(m, fmt.Sprint("Q", i), "A lock.")
		onlyNote(t, m, fmt.Sprint("Q", i))
	}
	equal(t, most.Load(), 0)
}

func TestPauseOutlivesARestartAndAFullBacklogIsA503(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Agent: ownAgent + `limits: {backlog: 2, concurrency: 1}
channels: {pagerduty: {rules: [{when: 'incident.id == "Q2"', priority: 1}]}}`}))
	admin := func(method, path string) string { return m.Do(method, path, nil, "X-Api-Key", harness.AdminToken).Body }
	equal(t, postAs(m, "responder", "/v1/agents/responder/pause", "").Status, http.StatusForbidden)
	admin(http.MethodPost, "/v1/agents/responder/pause")
	m.Stop()
	m.Run()
	order := make(chan string, 3)
	m.Work(worker.Turns, func(_ context.Context, turn *worker.Work) error { order <- turn.GetSession().GetKey(); return nil })
	m.Send("triggered", m.Pager.Open("Q1"), "")
	m.Send("triggered", m.Pager.Open("Q2"), "")

	third := harness.Delivery(t, "triggered", m.Pager.Open("Q3"), "")
	for _, refused := range []harness.Answer{m.Signed(harness.SigningSecret, third), m.Do(http.MethodPost, "/v1/a2a", rpc("SendMessage", saying("m", "hi", "")), as("bot")...)} {
		equal(t, refused.Status, http.StatusServiceUnavailable)
		testkit.Contains(t, refused.Body, "backlog is full")
	}
	_, err := m.Sessions.Admit(t.Context(), &sessionv1.AdmitRequest{Admissions: []*sessionv1.Admission{
		{Key: "own", Message: &sessionv1.Message{Source: "own", Id: "1", Action: sessionv1.Action_ACTION_TURN}},
	}})
	equal(t, status.Code(err), codes.Unavailable)
	m.Signed("wrong", third)
	testkit.Contains(t, admin(http.MethodGet, "/metrics"), `incidentmesh_agent_paused{agent="responder"} 1`, `incidentmesh_queue_depth{agent="responder",queue="turns",state="ready"} 2`,
		`incidentmesh_events_total{agent="responder",decision="unavailable",source="pagerduty"} 1`, `incidentmesh_signature_failures_total{agent="responder",source="pagerduty"} 1`)

	admin(http.MethodPost, "/v1/agents/responder/resume")
	equal(t, []string{testkit.Receive(t, order), testkit.Receive(t, order)}, []string{"pagerduty:Q2", "pagerduty:Q1"})
	m.Await(m.Post(third), "turn_ended")
	testkit.Contains(t, admin(http.MethodGet, "/metrics"), `incidentmesh_work_ended_total{agent="responder",outcome="completed",queue="turns"}`)
}

func TestWatcherThatNeverReadsSlowsNoTurn(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", m.Options.Listen)
	testkit.Must(t, err)
	defer func() { _ = conn.Close() }()
	fmt.Fprintf(conn, "GET /v1/sessions/pagerduty:Q1/watch HTTP/1.1\r\nHost: mesh\r\nX-Api-Key: %s\r\n\r\n", harness.AdminToken)
	m.Work(worker.Turns, func(ctx context.Context, turn *worker.Work) (err error) {
		for range 40 {
			err = cmp.Or(err, turn.Append(ctx, &sessionv1.Event{Kind: &sessionv1.Event_ToolCall{ToolCall: &sessionv1.ToolCall{Arguments: strings.Repeat("x", 250_000)}}}))
		}
		return err
	})
	testkit.Eventually(t, "the note is posted", func() bool { return len(m.Pager.Notes("Q1")) == 1 })
	equal(t, m.Session(taken.GetSession()).GetTurns(), 1)
}

func TestUnclaimedQueueShowsInTheMetrics(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	m.Send("triggered", m.Pager.Open("Q1"), "")
	aged := regexp.MustCompile(`incidentmesh_queue_age_seconds\{agent="responder",queue="turns"\} [\d.]*[1-9]`)
	testkit.Eventually(t, "the queue has an age", func() bool {
		return aged.MatchString(m.Do(http.MethodGet, "/metrics", nil, "X-Api-Key", harness.AdminToken).Body)
	})
}
