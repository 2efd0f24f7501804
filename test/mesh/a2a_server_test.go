package mesh_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

func rpc(method, params string) []byte {
	return []byte(`{"jsonrpc": "2.0", "id": 7, "method": "` + method + `", "params": ` + params + `}`)
}

// saying returns the parameters of a send. More is JSON members of the message.
func saying(id, text, more string) string {
	return fmt.Sprintf(`{"message": {%s "messageId": %q, "role": "ROLE_USER", "parts": [{"text": %q}]}}`, more, id, text)
}

func atOnce(params string) string {
	return `{"configuration": {"returnImmediately": true}, ` + params[1:]
}

type rpcAnswer struct {
	Result json.RawMessage
	Error  struct{ Code int }
}

func callAs(m *harness.Mesh, caller string, body []byte, headers ...string) (answer rpcAnswer) {
	m.T.Helper()
	got := m.Do(http.MethodPost, "/v1/a2a", body, append(headers, as(caller)...)...)
	if got.Status != http.StatusOK || json.Unmarshal([]byte(got.Body), &answer) != nil {
		m.T.Fatalf("the call got %v", got)
	}
	return answer
}

func (a rpcAnswer) task(t testing.TB) *a2a.Task {
	t.Helper()
	var result struct {
		a2a.Task
		Wrapped *a2a.Task `json:"task"`
	}
	if err := json.Unmarshal(a.Result, &result); err != nil {
		t.Fatalf("no task in %s, error %d", a.Result, a.Error.Code)
	}
	return cmp.Or(result.Wrapped, &result.Task)
}

func byID(id a2a.TaskID) string { return `{"id": "` + string(id) + `"}` }

func TestCardPassesBothGoParsers(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{})
	body := []byte(m.Do(http.MethodGet, "/.well-known/agent-card.json", nil).Body)
	for _, parse := range []agentcard.Parser{agentcard.DefaultCardParser, a2av0.NewAgentCardParser()} {
		card, err := parse(body)
		testkit.Must(t, err)
		equal(t, *card.SupportedInterfaces[0], a2a.AgentInterface{URL: harness.PublicURL + "/responder/v1/a2a", ProtocolBinding: "JSONRPC", ProtocolVersion: "1.0"})
		equal(t, len(card.SecuritySchemes), 1)
	}
	testkit.Lacks(t, m.Do(http.MethodGet, "/.well-known/agent-card.json", nil, "A2A-Version", "1.0").Body, "preferredTransport", `"type"`)
}

func TestRPCErrors(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{}))
	done := callAs(m, "bot", rpc("SendMessage", saying("m", "hi", ""))).task(t)
	for _, c := range []struct {
		body    []byte
		version string
		code    int
	}{
		{[]byte(`{"jsonrpc"`), "", -32700},
		{[]byte(`[]`), "", -32600},
		{[]byte(`{"jsonrpc": "2.0", "id": {}, "method": "GetTask"}`), "", -32600},
		{rpc("Explode", "{}"), "", -32601},
		{rpc("GetTask", byID(done.ID)), "0.3", -32601},
		{rpc("tasks/get", byID(done.ID)), "1.0", -32601},
		{rpc("GetTask", byID(done.ID)), "99.0", -32009},
		{rpc("GetTask", byID(done.ID)), "1.0.1", 0},
		{rpc("tasks/get", byID(done.ID)), "", 0},
		{rpc("GetTask", byID("none")), "1.0", -32001},
		{rpc("GetTask", "{}"), "1.0", -32602},
		{rpc("CancelTask", byID(done.ID)), "1.0", -32002},
		{rpc("SubscribeToTask", byID(done.ID)), "1.0", -32004},
		{rpc("SendMessage", saying("n", "hi", `"taskId": "`+string(done.ID)+`",`)), "1.0", -32004},
		{rpc("SendMessage", saying("n", "hi", `"taskId": "`+string(done.ID)+`", "contextId": "other",`)), "1.0", -32602},
		{rpc("SendMessage", `{"message": {"messageId": "n", "role": "ROLE_USER", "parts": [null]}}`), "1.0", -32602},
		{rpc("SendMessage", `{"message": {"messageId": "n", "role": "ROLE_USER", "parts": [{}]}}`), "1.0", -32602},
		{rpc("message/send", `{"configuration": {"pushNotificationConfig": {"url": "x"}}}`), "", -32602},
		{rpc("ListTasks", `{"pageSize": 0}`), "1.0", -32602},
		{rpc("ListTasks", `{"pageToken": "x"}`), "1.0", -32602},
		{rpc("CreateTaskPushNotificationConfig", "{}"), "1.0", -32003},
	} {
		if got := callAs(m, "bot", c.body, "A2A-Version", c.version).Error.Code; got != c.code {
			t.Errorf("%s under %q got %d, want %d", c.body, c.version, got, c.code)
		}
	}
	testkit.Contains(t, m.Do(http.MethodPost, "/v1/a2a?A2A-Version=2.0", rpc("ListTasks", "{}"), as("bot")...).Body, "-32009")
}

func TestTaskIsItsCallersAloneAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Agent: ownAgent}))
	send := rpc("SendMessage", atOnce(saying("m1", "why?", `"contextId": "ops room/1",`)))
	task := callAs(m, "bot", send).task(t)
	equal(t, callAs(m, "bot", send).task(t).ID, task.ID)
	if callAs(m, "responder", send).task(t).ID == task.ID {
		t.Error("two callers share a task")
	}
	for _, method := range []string{"GetTask", "CancelTask", "SubscribeToTask"} {
		equal(t, callAs(m, "responder", rpc(method, byID(task.ID))).Error.Code, -32001)
	}
	m.Stop()
	m.Run()
	replying(m, "A lock.")
	task = callAs(m, "bot", rpc("SendMessage", saying("m1", "why?", `"contextId": "ops room/1",`))).task(t)
	equal(t, []string{task.ContextID, task.History[0].ID, task.Artifacts[0].Parts[0].Text()}, []string{"ops room/1", "m1", "A lock."})

	second := callAs(m, "bot", rpc("SendMessage", saying("m2", "and?", ""))).task(t)
	list := func(params string) (page a2a.ListTasksResponse) {
		testkit.Must(t, json.Unmarshal(callAs(m, "bot", rpc("ListTasks", params)).Result, &page))
		return page
	}
	first := list(`{"pageSize": 1}`)
	equal(t, []any{first.TotalSize, first.Tasks[0].ID, len(first.Tasks[0].Artifacts)}, []any{2, second.ID, 0})
	equal(t, list(`{"pageToken": "` + first.NextPageToken + `"}`).Tasks[0].ID, task.ID)
	equal(t, list(`{"context_id": "ops room/1", "status": "TASK_STATE_COMPLETED"}`).TotalSize, 1)
	equal(t, list(`{"status": "TASK_STATE_REJECTED"}`).Tasks, []*a2a.Task{})
}

func TestTextStreamsAndCancelKeepsIt(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, withCallers(harness.Setup{Agent: ownAgent}))
	m.Work(worker.Turns, func(ctx context.Context, turn *worker.Work) error {
		err := turn.Stream(ctx, "The cause is ")
		<-ctx.Done()
		return cmp.Or(err, ctx.Err())
	})
	stream, _ := m.Stream("/v1/a2a", rpc("SendStreamingMessage", saying("m", "why?", "")), as("bot")...)
	var opening rpcAnswer
	testkit.Must(t, json.Unmarshal([]byte(testkit.Receive(t, stream)), &opening))
	harness.Until(t, stream, "The cause is ")
	late, _ := m.Stream("/v1/a2a", rpc("tasks/resubscribe", byID(opening.task(t).ID)), as("bot")...)
	harness.Until(t, late, "The cause is ")

	task := callAs(m, "bot", rpc("CancelTask", byID(opening.task(t).ID))).task(t)
	equal(t, task.Status.State, a2a.TaskStateCanceled)
	equal(t, task.Artifacts[0].Parts[0].Text(), "The cause is ")
	testkit.Lacks(t, harness.Until(t, stream, "TASK_STATE_CANCELED"), "The cause")
	testkit.Contains(t, harness.Until(t, late, "canceled"), `"final":true`)
}

func TestChatJoinsAnIncidentAndItsReplyStaysInTheChat(t *testing.T) {
	t.Parallel()
	agent, calls := listeningAgent(t, "A lock.")
	m := harness.Start(t, withCallers(harness.Setup{Agent: agent + postingNotes}))
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	join := func(key string) []byte {
		return rpc("SendMessage", saying("m", "Which table?", `"contextId": "`+key+`",`))
	}
	testkit.Contains(t, string(callAs(m, "responder", join("pagerduty:Q1")).Result), `"message"`, "A lock.")
	first, second := <-calls, <-calls
	equal(t, second.Params.Message.ContextID, first.Params.Message.ContextID)
	testkit.Contains(t, second.prompt(), "Which table?", "latency-key")
	equal(t, strings.Count(m.Log("pagerduty:Q1"), "sink.pagerduty"), 1)
	equal(t, callAs(m, "responder", join("pagerduty:QNONE")).Error.Code, -32602)
	equal(t, m.Do(http.MethodPost, "/v1/a2a", join("pagerduty:Q1"), as("bot")...).Status, http.StatusForbidden)

	callAs(m, "bot", join("mine"))
	plain := <-calls
	equal(t, []any{plain.prompt(), len(plain.Params.Message.Parts)}, []any{"Which table?", 1})
}

func TestOutageIsA503OnEveryCall(t *testing.T) {
	t.Parallel()
	redis := testkit.StartRedis(t)
	m := harness.Start(t, withCallers(harness.Setup{RedisURL: redis.URL()}))
	redis.Kill()
	var calling sync.WaitGroup
	for _, body := range [][]byte{
		rpc("SendMessage", saying("m", "hi", "")), rpc("SendStreamingMessage", saying("m", "hi", "")), solidPingEvent("created", "active"),
		rpc("GetTask", byID("t")), rpc("ListTasks", "{}"),
	} {
		calling.Go(func() {
			if got := m.Do(http.MethodPost, "/v1/a2a", body, as("bot")...); got.Status != http.StatusServiceUnavailable || strings.Contains(got.Body, redis.Address) {
				t.Errorf("%s got %v", body, got)
			}
		})
	}
	calling.Wait()
}
