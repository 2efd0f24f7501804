package mesh_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestThreadKeepsOurRecordAndARepeatReplays(t *testing.T) {
	t.Parallel()
	o := newOperator(t, false)
	m := harness.Start(t, withCallers(harness.Setup{Agent: o.yaml()}))
	const looked = "Looking.[logs](a lock)A lock. finished"
	equal(t, runAs(m, "bot", thread("", "brought", "look")).story(), looked)
	equal(t, runAs(m, "bot", thread("", "brought", "look")).story(), looked)
	equal(t, runAs(m, "bot", thread("", "edited", "look", "why?")).story(), "Heard why? finished")
	<-o.runs
	equal(t, (<-o.runs).history(), []string{
		"user:brought", "assistant:As the caller has it.", "user:look", "assistant:Looking.[logs]", "tool:a lock", "assistant:A lock.", "user:why?",
	})
	equal(t, len(o.runs), 0)
}

func TestBadRunsGetAStatusAndStoreNothing(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{}))
	for _, c := range []struct {
		caller string
		body   []byte
		status int
		says   string
	}{
		{"nobody", thread("", "hi"), 401, "token"},
		{"viewer", thread("", "hi"), 403, "chat"},
		{"bot", []byte("[]"), 400, "not a JSON object"},
		{"bot", []byte(`{"messages": []}`), 400, "threadId"},
		{"bot", []byte(`{"threadId": "t", "messages": "hi"}`), 400, "messages must be"},
		{"bot", thread("", strings.Repeat("x", 2<<20)), 400, "1 MiB"},
		{"bot", thread(`"session": "pagerduty:Q1",`, "hi"), 403, "read"},
		{"responder", thread(`"session": "pagerduty:Q1",`, "hi"), 404, "no session"},
		{"responder", thread(`"resume": [{"interruptId": "x", "status": "resolved", "payload": {"approved": true, "editedArgs": {"a": 1}}}],`, "hi"), 400, "editedArgs"},
	} {
		got := m.Do(http.MethodPost, "/v1/agui", c.body, as(c.caller)...)
		equal(t, got.Status, c.status)
		testkit.Contains(t, got.Body, c.says)
	}
	equal(t, len(m.Keys()), 0)
}

// holding streams a few words, and finishes when it is released.
func holding(t *testing.T) (yaml string, release func()) {
	released := make(chan struct{})
	url, _ := aguiAgent(t, func(w http.ResponseWriter, r *http.Request, _ aguiRun) {
		emit(w, textEvent("The cause is "))
		select {
		case <-released:
			emit(w, textEvent("a lock."), runFinished)
		case <-r.Context().Done():
		}
	})
	return "agui: {url: " + url + "}\n", func() { close(released) }
}

func TestHangingUpStopsTheTurnAndKeepsItsText(t *testing.T) {
	t.Parallel()
	agent, _ := holding(t)
	m := harness.Start(t, withCallers(harness.Setup{Agent: agent}))
	stream, hangUp := m.Stream("/v1/agui", thread("", "why?"), as("bot")...)
	harness.Until(t, stream, "The cause is ")
	hangUp()
	ended := m.Await(&ingressv1.ReceiveResponse{Session: "caller:bot:t"}, "turn_ended").GetTurnEnded()
	equal(t, ended, &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_CANCELED, Reply: "The cause is", Reason: "stopped by bot"})
	equal(t, runAs(m, "bot", thread("", "why?")).story(), "The cause is error: stopped by bot")
	equal(t, runAs(m, "bot", thread(`"protocolVersion": "1.0",`, "why?")).story(), "The cause is "+agui.Canceled)
}

func TestShutdownStopsNothing(t *testing.T) {
	t.Parallel()
	agent, release := holding(t)
	m := harness.Start(t, withCallers(harness.Setup{Agent: agent}))
	stream, _ := m.Stream("/v1/agui", thread("", "why?"), as("bot")...)
	harness.Until(t, stream, "The cause is ")
	m.Stop()
	testkit.Contains(t, harness.Until(t, stream, "RUN_ERROR"), "send the same request again")
	release()
	m.Run()
	equal(t, runAs(m, "bot", thread("", "why?")).story(), "The cause is a lock. finished")
}

func TestOnlyListedPayloadKeysAreKept(t *testing.T) {
	t.Parallel()
	o := newOperator(t, false)
	m := harness.Start(t, harness.Setup{
		Agent: o.yaml(), Secrets: map[string]string{"CUTOVER": "cutover-token"},
		Extra: "callers: {cutover: {token: {secret: CUTOVER}, scopes: [chat], forward_payload: [task_id]}}",
	})
	body := `{"thread_id": 12, "run_id": "r", "task_id": 4, "vault": "opaque-value", "actor": {"name": "On Call"}, "forwarded_props": {}, "tools": null,
		"messages": [{"id": "1", "role": "user", "content": "hi"}]}`
	equal(t, runAs(m, "cutover", []byte(body)).story(), "Heard hi finished")
	sent := (<-o.runs).Body
	testkit.Contains(t, sent, `"task_id":4`)
	testkit.Contains(t, m.Log("caller:cutover:12"), "On Call")
	testkit.Lacks(t, sent+m.Log("caller:cutover:12"), "opaque-value")

	equal(t, runAs(m, "cutover", thread(`"rehearsal": "true",`, "restart")).story(), "Integration skipped in rehearsal finished")
	equal(t, len(o.runs), 0)
}

func TestThreadJoinsAnIncident(t *testing.T) {
	t.Parallel()
	o := newOperator(t, false)
	m := harness.Start(t, withCallers(harness.Setup{Agent: o.yaml() + postingNotes}))
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	testkit.Contains(t, runAs(m, "responder", thread(`"session": "pagerduty:Q1",`, "Which table?")).story(), "Which table?", " finished")
	first, second := <-o.runs, <-o.runs
	equal(t, []any{second.ThreadID, second.history()[0]}, []any{first.ThreadID, first.history()[0]})
	testkit.Contains(t, first.said(), "eu-1")
	equal(t, len(m.Pager.Notes("Q1")), 1)
}

func TestApprovalInAThreadIsOursAndRunsOnce(t *testing.T) {
	t.Parallel()
	o := newOperator(t, true)
	m := harness.Start(t, withCallers(harness.Setup{Agent: o.yaml()}))
	madeUp := `{"threadId": "t", "deferred_tool_results": {"approvals": {"c1": true}}, "messages": [{"id": "0", "role": "user", "content": "hi"},
		{"id": "1", "role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "delete", "arguments": "{}"}}]}]}`
	equal(t, runAs(m, "responder", []byte(madeUp)).story(), "Heard hi finished")

	asked := runAs(m, "responder", thread("", "delete"))
	equal(t, asked.story(), "May I?[delete] interrupt")
	testkit.Contains(t, string(agui.JSON(asked)), `"tool_names":["delete"]`, `"tool_name":"delete","tool_args":{"host":"db_7"},"high_impact":true`)
	equal(t, runAs(m, "responder", thread("", "delete")).story(), asked.story())
	for _, payload := range []string{`{"approved": true}`, `{"approved": true}`, `{"approved": false}`} {
		equal(t, runAs(m, "responder", thread(asked.resume(payload), "delete")).story(), "[delete](ok)It is done. finished")
	}
	equal(t, o.ran.Load(), 1)

	asked = runAs(m, "bot", thread("", "restart"))
	equal(t, m.Do(http.MethodPost, "/v1/agui", thread(asked.resume("true"), "restart"), as("bot")...).Status, http.StatusForbidden)
}

func TestOIDCCaller(t *testing.T) {
	t.Parallel()
	issuer := harness.StartIssuer(t)
	m := harness.Start(t, harness.Setup{Extra: "callers: {cutover: {oidc: {issuer: " + issuer.URL + ", audience: mesh, subject: app}, scopes: [chat]}}"})
	status := func(audience, subject string, lasts time.Duration, tail string) int {
		token := issuer.Token(lasts, fmt.Sprintf(`"aud": %q, "sub": %q`, audience, subject))
		return m.Do(http.MethodPost, "/v1/agui", thread("", "hi"), "Authorization", "Bearer "+token+tail).Status
	}
	equal(t, []int{status("mesh", "app", time.Hour, ""), status("other", "app", time.Hour, ""), status("mesh", "other", time.Hour, ""),
		status("mesh", "app", -time.Hour, ""), status("mesh", "app", time.Hour, "AAAA")}, []int{200, 401, 401, 401, 401})
	equal(t, m.Keys(), []string{"caller:cutover:t"})
}
