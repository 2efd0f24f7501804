//go:build e2e

package e2e_test

import (
	"strings"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestOfficialSDKsOnBothSides(t *testing.T) {
	t.Parallel()
	for _, caller := range []string{"1.0", "0.3"} {
		for _, agent := range []string{"1.0", "0.3"} {
			t.Run(caller+" calls "+agent, func(t *testing.T) {
				t.Parallel()
				address := testkit.FreeAddress(t)
				behind := node(t, "a2a-agent.js", address, agent, "streaming")
				behind.Await(t, "listening")
				m := harness.Prepare(t, harness.Setup{Agent: "a2a: {url: http://" + address + "}"})
				m.Options.Config.PublicUrl = m.URL
				m.Run()
				mustPass(t, node(t, "a2a-client.js", m.URL, harness.AdminToken, caller))
				behind.Await(t, "canceled ")
			})
		}
	}
}

func TestOldAgentIsPolled(t *testing.T) {
	t.Parallel()
	address := testkit.FreeAddress(t)
	node(t, "a2a-agent.js", address, "0.3").Await(t, "listening")
	m := harness.Start(t, harness.Setup{Agent: "a2a: {url: http://" + address + ", poll: [50ms]}\nchannels: {pagerduty: {deliver_replies: true}}"})
	incident := m.Pager.Open("Q1")
	incident.Title = "ASK"
	m.Await(m.Send("triggered", incident, ""), "delivered")
	m.Await(m.Send("annotated", incident, "latency-key"), "delivered")
	testkit.Contains(t, strings.Join(m.Pager.Notes("Q1"), "\n"), "Which alert?", finding)
}
