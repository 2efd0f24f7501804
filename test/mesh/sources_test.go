package mesh_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

// notification makes Alertmanager's body from alerts written "fingerprint status hour".
func notification(truncated int, alerts ...string) []byte {
	status, items := "resolved", []string{}
	for _, alert := range alerts {
		f := strings.Fields(alert)
		if f[1] == "firing" {
			status = "firing"
		}
		items = append(items, fmt.Sprintf(`{"fingerprint": %q, "status": %q, "startsAt": "2027-01-01T%s:00:00Z", "endsAt": "0001-01-01T00:00:00Z",
			"labels": {"instance": %[1]q, "severity": "critical"}, "annotations": {"description": "a < b"}, "generatorURL": "https://prom.example/graph"}`, f[0], f[1], f[2]))
	}
	return fmt.Appendf(nil, `{"version": "4", "groupKey": "{}/{team=\"db\"}:{alertname=\"DiskFull\"}", "status": %q, "truncatedAlerts": %d,
		"commonLabels": {"alertname": "DiskFull", "service": "db"}, "alerts": [%s]}`, status, truncated, strings.Join(items, ","))
}

func hexHMAC(secret, content string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(content))
	return hex.EncodeToString(mac.Sum(nil))
}

func startAlertmanagerChannel(t *testing.T, agent string) (*harness.Mesh, func([]byte) *ingressv1.ReceiveResponse) {
	m := harness.Start(t, harness.Setup{
		Agent:   agent + `channels: {alertmanager: {rules: [{when: 'event.type == "incident.updated" && size(payload.alerts) > 2'}]}}`,
		Secrets: map[string]string{"ALERTMANAGER_TOKEN": "am-token"},
	})
	return m, func(body []byte) *ingressv1.ReceiveResponse {
		return m.Taken(m.Do(http.MethodPost, "/v1/channels/alertmanager", body, "Authorization", "Bearer am-token"))
	}
}

func TestEachOutageOfAGroupIsOneSession(t *testing.T) {
	t.Parallel()
	agent, calls := listeningAgent(t, "ok")
	m, post := startAlertmanagerChannel(t, agent)
	equal(t, m.Do(http.MethodPost, "/v1/channels/alertmanager", notification(0, "a firing 01"), "Authorization", "Bearer wrong").Status, http.StatusUnauthorized)

	first := post(notification(0, "a firing 01"))
	equal(t, first.GetDecision(), "turn")
	testkit.Contains(t, testkit.Receive(t, calls).prompt(), "Title: DiskFull", "Service: db", "Urgency: high", `"description":"a < b"`, "https://prom.example/graph")
	for _, step := range []struct {
		body             []byte
		decision, status string
	}{
		{notification(0, "a firing 01"), "duplicate", "triggered"},
		// A replica that saw it begin a little later.
		{bytes.ReplaceAll(notification(0, "a firing 01"), []byte("01:00:00Z"), []byte("01:00:14.5Z")), "skip", "triggered"},
		{notification(0, "b firing 02", "a firing 01"), "record", "triggered"},
		{notification(0, "a firing 01", "b firing 02"), "skip", "triggered"},
		{notification(0, "a firing 01", "b firing 02"), "duplicate", "triggered"},
		{notification(0, "a firing 01"), "record", "triggered"},
		{notification(0, "a firing 01", "b firing 02", "c firing 02"), "turn", "triggered"},
		{notification(1, "b resolved 02", "a resolved 01"), "record", "triggered"},
		{notification(0, "a resolved 01", "b resolved 02", "c resolved 02"), "record", "resolved"},
		// A slow replica's copy.
		{notification(0, "a firing 01"), "duplicate", "resolved"},
		// One of the same alerts is back.
		{notification(0, "c firing 02"), "turn", "triggered"},
	} {
		taken := post(step.body)
		equal(t, []string{taken.GetSession(), taken.GetDecision(), m.Session(first.GetSession()).GetIncident().GetStatus()}, []string{first.GetSession(), step.decision, step.status})
	}

	// The second is an outage whose resolve was never sent.
	for _, again := range []string{"a firing 05", "a firing 09"} {
		equal(t, post(notification(0, again)).GetDecision(), "turn")
	}
	equal(t, len(m.Keys()), 3)
	equal(t, m.Session(m.Keys()[0]).GetIncident().GetAlertKey(), m.Session(first.GetSession()).GetIncident().GetAlertKey())
	testkit.Contains(t, post([]byte(`{"text": "a custom payload"}`)).GetReason(), "no groupKey")
}

func TestReplicasThatEachDeliverStartOneTurn(t *testing.T) {
	t.Parallel()
	m, post := startAlertmanagerChannel(t, ownAgent)
	decisions := make([]string, 6)
	var replicas sync.WaitGroup
	for i := range decisions {
		replicas.Go(func() { decisions[i] = post(notification(0, "a firing 01")).GetDecision() })
	}
	replicas.Wait()
	slices.Sort(decisions)
	equal(t, slices.Compact(decisions), []string{"duplicate", "turn"})
	equal(t, len(m.Events(m.Keys()[0])), 1)
}

func TestGrafanaSignatures(t *testing.T) {
	t.Parallel()
	body := notification(0, "a firing 01")
	now, old := strconv.FormatInt(time.Now().Unix(), 10), strconv.FormatInt(time.Now().Add(-time.Hour).Unix(), 10)
	const header = "X-Grafana-Alerting-Signature"
	for settings, attempts := range map[string]map[int][]string{
		"{}": {202: {header, hexHMAC("second", string(body))}, 401: {header, hexHMAC("third", string(body))}},
		"{signature_header: X-Sig, timestamp_header: X-Time}": {
			202: {"X-Time", now, "X-Sig", hexHMAC("first", now+":"+string(body))},
			401: {"X-Time", old, "X-Sig", hexHMAC("first", old+":"+string(body))},
		},
		"{token: {secret: SHARED}}": {202: {"Authorization", basic("shared")}, 401: {header, hexHMAC("shared", string(body))}},
	} {
		m := harness.Start(t, harness.Setup{
			Agent:   ownAgent + "channels: {grafana: " + settings + "}",
			Secrets: map[string]string{"GRAFANA_WEBHOOK_SECRET": "first\nsecond", "SHARED": "shared"},
		})
		for want, headers := range attempts {
			equal(t, m.Do(http.MethodPost, "/v1/channels/grafana", body, headers...).Status, want)
		}
		equal(t, m.Session(m.Keys()[0]).GetIncident().GetChannel(), "grafana")
		m.Stop()
	}
}

func TestGenericWebhooks(t *testing.T) {
	t.Parallel()
	standardSecret := "whsec_" + base64.StdEncoding.EncodeToString([]byte("a standard secret"))
	m := harness.Start(t, harness.Setup{
		Agent: ownAgent + `
channels:
  webhook:
    github:
      hmac: {secret: LIST}
      key: 'has(payload.zen) ? "" : payload.repository + "/" + string(payload.run)'
      event_id: headers["x-github-delivery"]
      title: payload.name
      type: 'payload.?ok.orValue(false) ? "incident.resolved" : "incident.triggered"'
    uptime: {standard_webhooks: {secret: STANDARD}, key: payload.id, rules: [{when: payload.id == 0, do: skip}]}
    cron: {shared_secret: {secret: LIST}, header: X-Token, key: '"nightly"'}`,
		Secrets: map[string]string{"LIST": "one\ntwo", "STANDARD": "whsec_b2xk\n" + standardSecret},
	})
	github := func(id, header, secret, body string) harness.Answer {
		return m.Do(http.MethodPost, "/v1/channels/github", []byte(body), "X-GitHub-Delivery", id, header, "sha256="+hexHMAC(secret, body))
	}
	const failed = `{"repository": "acme/shop", "run": 9007199254740993, "name": "Deploy failed"}`
	equal(t, github("1", "X-Hub-Signature-256", "three", failed).Status, http.StatusUnauthorized)
	taken := m.Taken(github("1", "X-Hub-Signature-256", "two", failed))
	testkit.Contains(t, taken.GetSession(), "github:acme-shop-9007199254740993-")
	equal(t, m.Taken(github("1", "X-Hub-Signature", "one", failed+"\n")).GetDecision(), "duplicate")
	equal(t, m.Taken(github("2", "X-Hub-Signature", "one", strings.Replace(failed, "{", `{"ok": true, `, 1))).GetDecision(), "record")
	incident := m.Session(taken.GetSession()).GetIncident()
	equal(t, []string{incident.GetTitle(), incident.GetStatus()}, []string{"Deploy failed", "resolved"})
	escaped := m.Taken(github("5", "X-Hub-Signature", "one", `{"repository": "`+harness.AdminToken+`", "run": 1, "log": "`+strings.ReplaceAll(harness.AdminToken, "-", `\u002d`)+`"}`))
	testkit.Lacks(t, m.Log(escaped.GetSession())+m.Session(escaped.GetSession()).String(), "admin")
	equal(t, m.Taken(github("3", "X-Hub-Signature", "one", `{"zen": "ping"}`)).GetSession(), "")
	unexpected := m.Taken(github("4", "X-Hub-Signature", "one", `{"new": "shape"}`))
	equal(t, unexpected.GetDecision(), "turn")
	testkit.Contains(t, unexpected.GetReason(), "the expression for key failed")

	signer, err := standardwebhooks.NewWebhook(standardSecret)
	testkit.Must(t, err)
	uptime := func(id string, at time.Time, body string) harness.Answer {
		signature, err := signer.Sign(id, at, []byte(body))
		testkit.Must(t, err)
		return m.Do(http.MethodPost, "/v1/channels/uptime", []byte(body), "Webhook-Id", id, "Webhook-Timestamp", strconv.FormatInt(at.Unix(), 10), "Webhook-Signature", signature)
	}
	equal(t, m.Taken(uptime("m1", time.Now(), `{"id": 7}`)).GetSession(), "uptime:7")
	equal(t, m.Taken(uptime("m2", time.Now(), `{"id": 7}`)).GetDecision(), "turn")
	equal(t, m.Taken(uptime("m3", time.Now(), `{"id": 0}`)).GetDecision(), "skip")
	equal(t, uptime("m4", time.Now().Add(-time.Hour), `{"id": 7}`).Status, http.StatusUnauthorized)

	// Only signatures read a secret as a list.
	equal(t, m.Do(http.MethodPost, "/v1/channels/cron", []byte(`{}`), "X-Token", "one").Status, http.StatusUnauthorized)
	m.SetSecret("LIST", "one")
	equal(t, m.Taken(m.Do(http.MethodPost, "/v1/channels/cron", []byte(`{}`), "X-Token", "one")).GetSession(), "cron:nightly")
}
