//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestRealAlertmanagerOpensRepeatsAndResolvesOneSession(t *testing.T) {
	t.Parallel()
	program := testkit.Require(t, "prometheus-alertmanager")
	f, address := startFleet(t), testkit.FreeAddress(t)
	config := writeFile(t, "alertmanager.yml", `
route: {receiver: mesh, group_by: [alertname], group_wait: 100ms, group_interval: 1s, repeat_interval: 1s}
receivers:
  - name: mesh
    webhook_configs:
      - url: `+f.URL+`/responder/v1/channels/alertmanager
        http_config: {authorization: {credentials: alertmanager-token}}
`)
	testkit.Start(t, nil, program, "--config.file", config, "--storage.path", t.TempDir(), "--web.listen-address", address, "--cluster.listen-address=")
	alertmanager := harness.Connect(t, "http://"+address, address)
	began := time.Now().Add(-time.Minute)
	fire := func(until time.Time) {
		body := fmt.Appendf(nil, `[{"labels": {"alertname": "DiskFull", "instance": "db-1"}, "startsAt": %q, "endsAt": %q}]`,
			began.Format(time.RFC3339Nano), until.Format(time.RFC3339Nano))
		testkit.Eventually(t, "Alertmanager takes the alert", func() bool {
			return alertmanager.Do(http.MethodPost, "/api/v2/alerts", body, "Content-Type", "application/json").Status == http.StatusOK
		})
	}

	fire(time.Now().Add(time.Hour))
	sent := regexp.MustCompile(`alertmanager_notifications_total\{integration="webhook"\} (\d+)`)
	testkit.Eventually(t, "it has repeated itself twice", func() bool {
		count, _ := strconv.Atoi(sent.FindStringSubmatch(alertmanager.Do(http.MethodGet, "/metrics", nil).Body)[1])
		return count >= 3
	})
	fire(time.Now())
	key := f.Keys()[0]
	testkit.Eventually(t, "the session is resolved", func() bool { return f.Session(key).GetIncident().GetStatus() == "resolved" })

	var types []string
	for _, event := range f.Events(key) {
		if message := event.GetMessage(); message != nil {
			types = append(types, message.GetType())
		}
	}
	session := f.Session(key)
	if !slices.Equal(types, []string{"incident.triggered", "incident.resolved"}) || len(f.Keys()) != 1 || session.GetTurns() != 1 || session.GetIncident().GetTitle() != "DiskFull" {
		t.Errorf("sessions %v, of which the first has:\n%s", f.Keys(), f.Log(key))
	}
}
