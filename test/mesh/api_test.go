package mesh_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	writebackv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/writeback/v1"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

func TestJobReadsWritesAndSendsToTheSession(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: `
brief: {}
channels:
  pagerduty:
    deliver_replies: true
    rules: [{do: job, queue: audit}]`})
	incidents := writebackv1.NewIncidentServiceClient(m.Conn)
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	equal(t, taken.GetDecision(), "job")

	// The job waited for its service, and its first attempt fails after the note is posted.
	m.Work("audit", func(ctx context.Context, job *worker.Work) error {
		session, event := job.GetSession(), job.GetEvents()[0].GetMessage()
		ref := &writebackv1.IncidentRef{Agent: session.GetAgent(), Channel: session.GetIncident().GetChannel(), Id: session.GetIncident().GetId()}
		incident, err := incidents.GetIncident(ctx, &writebackv1.GetIncidentRequest{Incident: ref})
		if err != nil || !strings.Contains(event.GetPayload(), `"resource_type"`) {
			return worker.Permanent(fmt.Errorf("no incident or payload: %w", err))
		}
		_, noteErr := incidents.AddNote(ctx, &writebackv1.AddNoteRequest{Incident: ref, Text: "**Audited** " + incident.GetIncident().GetUrgency(), RequestId: job.ID()})
		_, ackErr := incidents.Acknowledge(ctx, &writebackv1.AcknowledgeRequest{Incident: ref})
		if job.GetAttempt() == 1 {
			return errors.New("crashed")
		}
		_, sendErr := m.Sessions.Admit(ctx, &sessionv1.AdmitRequest{Agent: session.GetAgent(), Admissions: []*sessionv1.Admission{{
			Key: session.GetKey(), Message: &sessionv1.Message{Source: "audit", Id: job.ID(), Action: sessionv1.Action_ACTION_TURN, Prompt: "Go ahead."},
		}}})
		return errors.Join(noteErr, ackErr, sendErr)
	})
	m.Await(taken, "job_done")
	m.Await(taken, "delivered")

	notes, err := incidents.ListNotes(t.Context(), &writebackv1.ListNotesRequest{Incident: &writebackv1.IncidentRef{Channel: "pagerduty", Id: "Q1"}})
	testkit.Must(t, err)
	equal(t, len(notes.GetNotes()), 2)
	testkit.Contains(t, notes.GetNotes()[0].GetContent(), "]\nAudited high")
	testkit.Contains(t, notes.GetNotes()[1].GetContent(), "status acknowledged")
	// Neither the notes nor the acknowledgement came back as another job.
	equal(t, strings.Count(m.Log("pagerduty:Q1"), "ACTION_JOB"), 1)
}

func TestIncidentAPI(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + "channels: {pagerduty: {}, alertmanager: {}}"})
	incidents, ctx := writebackv1.NewIncidentServiceClient(m.Conn), t.Context()
	ref := &writebackv1.IncidentRef{Channel: "pagerduty", Id: "Q1"}
	var alerts []pagerduty.Alert
	for i := range 230 {
		alerts = append(alerts, harness.Alert(fmt.Sprint(i), "null"))
	}
	m.Pager.Put(*sandbox.NewIncident("Q1"), alerts...)

	for limit, want := range map[int32]int{0: 100, 150: 150, 1000: 230} {
		listed, err := incidents.ListAlerts(ctx, &writebackv1.ListAlertsRequest{Incident: ref, Limit: limit})
		testkit.Must(t, err)
		equal(t, len(listed.GetAlerts()), want)
		equal(t, listed.GetAlerts()[want-1].GetKey(), fmt.Sprint(want-1))
		equal(t, listed.GetMore(), want < 230)
	}

	for range 2 {
		_, err := incidents.Resolve(ctx, &writebackv1.ResolveRequest{Incident: ref})
		testkit.Must(t, err)
	}
	_, err := incidents.Acknowledge(ctx, &writebackv1.AcknowledgeRequest{Incident: ref})
	equal(t, status.Code(err), codes.FailedPrecondition)
	equal(t, m.Pager.Count(http.MethodPut, "/Q1"), 1)

	for want, ref := range map[codes.Code]*writebackv1.IncidentRef{
		codes.NotFound:        {Channel: "pagerduty", Id: "QNONE"},
		codes.InvalidArgument: {Channel: "pagerduty", Id: "../users"},
		codes.Unimplemented:   {Channel: "alertmanager", Id: "abc"},
	} {
		_, err := incidents.GetIncident(ctx, &writebackv1.GetIncidentRequest{Incident: ref})
		equal(t, status.Code(err), want)
	}
}

func TestAgentOfYourOwnStreamsAndCallsTools(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	seen, refusal := make(chan struct{}), make(chan error, 2)
	m.Work(worker.Turns, func(ctx context.Context, turn *worker.Work) error {
		call := func(arguments string) *sessionv1.Event {
			return &sessionv1.Event{Kind: &sessionv1.Event_ToolCall{ToolCall: &sessionv1.ToolCall{Id: "1", Name: "logs", Arguments: arguments}}}
		}
		refusal <- turn.Append(ctx, call(`{"auth": "`+harness.MeshToken+`"}`))
		refusal <- turn.Append(ctx, &sessionv1.Event{Kind: &sessionv1.Event_Delivered{}})
		err := errors.Join(
			turn.Append(ctx, call(`{"q": "password=not-ours"}`), &sessionv1.Event{Kind: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{Content: "env " + harness.AdminToken}}}),
			turn.Stream(ctx, harness.MeshToken[:9]), turn.Stream(ctx, harness.MeshToken[9:]+" Bearer "),
			turn.Stream(ctx, "abcdefghijklmnop1234\n-----BEGIN PRIVATE"+" KEY-----\nMIIE\n"))
		select {
		case <-seen:
		case <-ctx.Done():
		}
		return err
	})
	watch, err := m.Sessions.Watch(t.Context(), &sessionv1.WatchRequest{Key: taken.GetSession()})
	var streamed string
	for err == nil && !strings.HasSuffix(streamed, "\n") {
		var next *sessionv1.WatchResponse
		next, err = watch.Recv()
		streamed += next.GetEvent().GetTextDelta().GetText()
	}
	equal(t, streamed, "[redacted] Bearer [redacted]\n")
	close(seen)
	testkit.Contains(t, fmt.Sprint(<-refusal), "contain a secret")
	testkit.Contains(t, fmt.Sprint(<-refusal), "may append only")
	equal(t, m.Await(taken, "tool_call").GetToolCall().GetArguments(), `{"q": "password=not-ours"}`)
	equal(t, m.Await(taken, "tool_result").GetToolResult().GetContent(), "env [redacted]")
}

func TestLeaseIsKeptThroughLongWork(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes, Lease: lease})
	m.Work(worker.Turns, func(ctx context.Context, _ *worker.Work) error {
		select {
		case <-time.After(2 * lease):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	})
	equal(t, m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "turn_ended").GetAttempt(), 1)
}

func TestHandlerIsStoppedWhenItsLeaseCannotBeRenewed(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes, Lease: time.Second})
	cause := make(chan error, 1)
	m.Work(worker.Turns, func(ctx context.Context, turn *worker.Work) error {
		if turn.GetAttempt() > 1 {
			return nil
		}
		cause <- nil
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return ctx.Err()
	})
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	testkit.Must(t, testkit.Receive(t, cause))
	m.Stop()
	equal(t, errors.Is(testkit.Receive(t, cause), worker.ErrLeaseLost), true)
	m.Run()
	m.Await(taken, "turn_ended")
}

func TestRESTIsClosedByDefault(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{})
	m.Send("acknowledged", sandbox.NewIncident("Q1"), "")
	for _, path := range []string{"/v1/sessions", "/v1/sessions/pagerduty:Q1", "/v1/sessions/pagerduty:Q1/events", "/v1/sessions/pagerduty:Q1/watch", "/v1/ignored-events", "/v1/dead-letters"} {
		for _, token := range []string{"", "wrong", harness.MeshToken} {
			equal(t, m.Do(http.MethodGet, path, nil, "Authorization", "Bearer "+token).Status, http.StatusUnauthorized)
		}
	}
	equal(t, m.Do(http.MethodPost, "/v1/dead-letters/x/redrive", nil).Status, http.StatusUnauthorized)
	for _, header := range [][]string{{"Authorization", "bearer " + harness.AdminToken}, {"X-Api-Key", harness.AdminToken}, {"Authorization", basic(harness.AdminToken)}} {
		testkit.Contains(t, m.Do(http.MethodGet, "/v1/sessions/pagerduty:Q1", nil, header...).Body, "acknowledged")
	}

	noToken := harness.Start(t, harness.Setup{Secrets: map[string]string{secrets.AdminToken: ""}, Dev: true})
	equal(t, noToken.Do(http.MethodGet, "/v1/sessions", nil).Status, http.StatusOK)
	equal(t, noToken.Do(http.MethodGet, "/v1/sessions", nil, "Host", "rebound.example", "X-Forwarded-Host", "localhost").Status, http.StatusForbidden)
}

func basic(password string) string {
	req := http.Request{Header: http.Header{}}
	req.SetBasicAuth("anyone", password)
	return req.Header.Get("Authorization")
}

func TestGRPCNeedsTheMeshTokenExceptForHealth(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{})
	stranger, err := worker.Dial(m.Options.GRPCListen, harness.AdminToken)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, stranger.Close()) }()

	health, err := grpc_health_v1.NewHealthClient(stranger).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	testkit.Must(t, err)
	equal(t, health.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)
	equal(t, status.Code(worker.Run(t.Context(), stranger, worker.Options{Queue: "audit"}, nil)), codes.Unauthenticated)
	equal(t, status.Code(worker.Run(t.Context(), m.Conn, worker.Options{Queue: "audit", Agent: "nobody"}, nil)), codes.NotFound)

	described, err := agentproxyv1.NewAgentServiceClient(m.Conn).DescribeAgent(t.Context(), &agentproxyv1.DescribeAgentRequest{})
	testkit.Must(t, err)
	equal(t, described.GetName(), "brief")
	reflection, err := grpc_reflection_v1.NewServerReflectionClient(m.Conn).ServerReflectionInfo(t.Context())
	testkit.Must(t, err)
	testkit.Must(t, reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	listed, err := reflection.Recv()
	testkit.Must(t, err)
	testkit.Contains(t, listed.String(), "SessionService", "WorkService", "IncidentService", "AgentService", "WebhookService")
}

func TestSessionsExpire(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Extra: "retention: 1s"})
	equal(t, m.Send("acknowledged", sandbox.NewIncident("Q1"), "").GetSession(), "pagerduty:Q1")
	testkit.Eventually(t, "the session is gone", func() bool { return len(m.Keys()) == 0 })
}

func TestAddNoteThatLandsLateIsFoundByTheNextTry(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Intercept: func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
		if !harness.IsNotePost(r) {
			pagerDuty.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		late := r.Clone(t.Context())
		late.Body = io.NopCloser(bytes.NewReader(body))
		time.AfterFunc(2*time.Second, func() { pagerDuty.ServeHTTP(httptest.NewRecorder(), late) })
		w.WriteHeader(http.StatusGatewayTimeout)
	}})
	m.Pager.Open("Q1")
	req := &writebackv1.AddNoteRequest{Incident: &writebackv1.IncidentRef{Channel: "pagerduty", Id: "Q1"}, Text: "once", RequestId: "r1"}
	for _, want := range []codes.Code{codes.Unavailable, codes.OK} {
		_, err := writebackv1.NewIncidentServiceClient(m.Conn).AddNote(t.Context(), req)
		equal(t, status.Code(err), want)
	}
	equal(t, onlyNote(t, m, "Q1"), "once")
}

func TestAgentsAreApartButListedTogether(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{
		Extra:  "default_agent: responder",
		Others: "second: {worker: {}, channels: {pagerduty: {rules: [{do: job, queue: audit}]}}}",
	})
	attempts := make(chan string, 2)
	m.Work("audit", func(_ context.Context, job *worker.Work) error {
		attempts <- job.ID()
		return worker.Permanent(errors.New("cannot audit"))
	})
	trigger := harness.Delivery(t, "triggered", m.Pager.Open("Q1"), "")
	equal(t, m.Post(trigger).GetDecision(), "turn")
	job := m.Taken(m.Do(http.MethodPost, "/second"+route+"/", trigger, pagerduty.SignatureHeader, pagerduty.Sign(harness.SigningSecret, trigger)))
	equal(t, m.Keys(), []string{"pagerduty:Q1", "pagerduty:Q1"})

	testkit.Eventually(t, "the other agent's dead letter is listed", func() bool {
		return strings.Contains(m.Do(http.MethodGet, "/v1/dead-letters", nil, "X-Api-Key", harness.AdminToken).Body, job.GetWorkId())
	})
	equal(t, m.Do(http.MethodPost, "/v1/dead-letters/"+job.GetWorkId()+"/redrive", nil, "X-Api-Key", harness.AdminToken).Status, http.StatusOK)
	equal(t, testkit.Receive(t, attempts), testkit.Receive(t, attempts))
}

func TestAgentOfYourOwnGetsTheAlerts(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + postingNotes})
	m.Work(worker.Turns, func(_ context.Context, turn *worker.Work) error {
		return turn.Reply(turn.GetSession().GetIncident().GetAlertKey() + " " + turn.GetSession().GetAlerts()[0].GetDetails())
	})
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	equal(t, onlyNote(t, m, "Q1"), `latency-key {"region":"eu-1"}`)
}
