package mesh_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestBrokenRunIsAVisibleFailureThatKeepsItsText(t *testing.T) {
	t.Parallel()
	url, _ := aguiAgent(t, func(w http.ResponseWriter, r *http.Request, run aguiRun) {
		switch run.said() {
		case "empty":
			return
		case "refused":
			http.Error(w, "no such model", http.StatusBadRequest)
			return
		}
		emit(w, textEvent("So far"))
		switch run.said() {
		case "error":
			emit(w, `{"type": "RUN_ERROR", "message": "out of tokens"}`, runFinished)
		case "secret":
			emit(w, `{"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "curl", "delta": "\"`+harness.AdminToken+`\""}`, runFinished)
		case "silent":
			<-r.Context().Done()
		case "pinging":
			for range 15 {
				time.Sleep(100 * time.Millisecond) // The agent is slow, for longer than it may be idle.
				_, _ = io.WriteString(w, ": ping\n\n")
				emit(w)
			}
			emit(w, runFinished)
		}
	})
	m := harness.Start(t, withCallers(harness.Setup{Agent: "agui: {url: " + url + ", idle_timeout: 1s}"}))
	for said, want := range map[string]string{
		"empty":   " error: the agent sent no AG-UI events",
		"refused": " error: the agent answered HTTP 400: no such model",
		"cut":     "So far error: the agent's stream ended before RUN_FINISHED",
		"error":   "So far error: out of tokens",
		"secret":  "So far error: the agent's call of curl was refused",
		"silent":  "So far error: the agent sent nothing for 1s",
		"pinging": "So far finished",
	} {
		testkit.Contains(t, runAs(m, "bot", bytes.Replace(thread("", said), []byte(`"t"`), agui.JSON(said), 1)).story(), want)
	}
}

func TestPayloadIsEscapedAndItsSecretIsNeverStored(t *testing.T) {
	t.Parallel()
	o := newOperator(t, false)
	m := harness.Start(t, withCallers(harness.Setup{Secrets: map[string]string{"VAULT": `va"ult-value`}, Agent: postingNotes + `agui:
  url: ` + o.url + `
  system_parameters: [VAULT]
  headers: {X-Vault: "{{ SystemParameter['VAULT'] }}"}
  payload: |
    {"title": "{{ incident.title }}", "key": "{{ SystemParameter['VAULT'] }}", "threadId": "mine", "messages": []}`}))
	incident := m.Pager.Open("Q1")
	incident.Title = "a\", \"admin\": \"{{ session }}\n\\"
	m.Await(m.Send("triggered", incident, ""), "delivered")
	run := <-o.runs
	var payload struct{ Title, Key, Admin string }
	testkit.Must(t, json.Unmarshal([]byte(run.Body), &payload))
	equal(t, []any{payload.Title, payload.Key, payload.Admin, run.Header.Get("X-Vault"), len(run.Messages)}, []any{incident.Title, `va"ult-value`, "", `va"ult-value`, 1})
	testkit.Lacks(t, run.ThreadID+m.Log("pagerduty:Q1"), "mine", "ult-value")
	testkit.Contains(t, runAs(m, "bot", thread("", "hi")).story(), "error: the payload did not render")
}

func TestEachKindOfAuth(t *testing.T) {
	t.Parallel()
	var issued atomic.Int32
	exchange := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Action") == "AssumeRole" && r.FormValue("ExternalId") == "ours" && strings.Contains(r.Header.Get("Authorization"), "Credential=OWNKEY/") {
			fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLEKEY</AccessKeyId><SecretAccessKey>role-secret</SecretAccessKey>
				<SessionToken>role-session</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`, time.Now().Add(time.Hour).Format(time.RFC3339))
		} else if id, secret, _ := r.BasicAuth(); id == "mesh" && secret == "the-credential" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token": "access-token-%d", "expires_in": 3600}`, issued.Add(1))
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	for auth, want := range map[string]string{
		"bearer: {secret: KEY}":                            "^Bearer the-credential$",
		"basic: {username: mesh, password: {secret: KEY}}": "^Basic bWVzaDp0aGUtY3JlZGVudGlhbA==$",
		"oauth: {token_url: " + exchange + ", client_id: mesh, client_secret: {secret: KEY}}":                                                                                    "^Bearer access-token-2$",
		"aws: {region: eu-west-1, role_arn: 'arn:aws:iam::1:role/agent', external_id: ours, access_key_id: OWNKEY, secret_access_key: {secret: KEY}, sts_url: " + exchange + "}": `^AWS4-HMAC-SHA256 Credential=ROLEKEY/\d+/eu-west-1/execute-api/.*x-amz-security-token`,
	} {
		url, _ := aguiAgent(t, func(w http.ResponseWriter, r *http.Request, _ aguiRun) {
			if !regexp.MustCompile(want).MatchString(r.Header.Get("Authorization")) {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			emit(w, textEvent(r.Header.Get("Authorization")+" "+r.Header.Get("X-Amz-Security-Token")), runFinished)
		})
		m := harness.Start(t, withCallers(harness.Setup{Agent: "agui: {url: " + url + ", auth: {" + auth + "}}", Secrets: map[string]string{"KEY": "the-credential"}}))
		story := runAs(m, "bot", thread("", "hi")).story()
		testkit.Contains(t, story, "[redacted]", " finished")
		testkit.Lacks(t, story, "the-credential", "bWVzaD", "access-token", "role-session")
	}
}

func TestInterruptWithNoCallIsAQuestion(t *testing.T) {
	t.Parallel()
	url, _ := aguiAgent(t, func(w http.ResponseWriter, _ *http.Request, run aguiRun) {
		if len(run.Resume) == 0 {
			emit(w, `{"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": [{"id": "q", "reason": "input_required", "message": "Which region?"}]}}`)
			return
		}
		emit(w, textEvent(run.Resume[0].InterruptID+" is "+string(run.Resume[0].Payload)), runFinished)
	})
	m := harness.Start(t, withCallers(harness.Setup{Agent: "agui: {url: " + url + "}"}))
	equal(t, runAs(m, "bot", thread("", "why?")).story(), "Which region? finished")
	equal(t, runAs(m, "bot", thread("", "why?", "eu-1")).story(), `q is "eu-1" finished`)
}
