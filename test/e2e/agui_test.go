//go:build e2e

package e2e_test

import (
	"strings"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestOfficialAGUIClientWithEachKindOfAgent(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"agui", "a2a"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			address := testkit.FreeAddress(t)
			behind := node(t, kind+"-agent.js", address, "1.0", "streaming")
			behind.Await(t, "listening")
			m := harness.Start(t, harness.Setup{Agent: kind + ": {url: http://" + address + "}"})
			mustPass(t, node(t, "agui-client.js", m.URL, harness.AdminToken, kind))
			if runs := strings.Count(behind.String(), "restarted"); runs != 1 {
				t.Errorf("the one approved action ran %d times", runs)
			}
		})
	}
}

func TestApprovalOutlivesEveryServiceAndIsDecidedFromTheCLI(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	incident := f.pager.Open("Q1")
	incident.Title = "RESTART"
	taken := f.Send("triggered", incident, "")
	asked := f.Await(taken, "delivered")
	for name, service := range f.services {
		service.Kill()
		f.start(name)
	}
	f.AwaitReady()
	code := f.Session(taken.GetSession()).GetOpenApproval()
	testkit.Contains(t, f.cli("approvals", "list"), code, `restart {"host":"db-7"}`)
	testkit.Contains(t, f.cli("approvals", "approve", code), "approved by admin")
	testkit.Contains(t, f.cli("approvals", "reject", code), "already decided")
	f.Await(harness.After(taken, asked), "delivered")
	testkit.Contains(t, f.pager.Notes("Q1")[1], "Restarted.")
}

func TestKilledIngressStopsNoTurn(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	run := func() <-chan string {
		stream, _ := f.Stream("/v1/agui", []byte(`{"threadId": "t", "messages": [{"id": "1", "role": "user", "content": "HOLD"}]}`), "X-Api-Key", harness.AdminToken)
		return stream
	}
	harness.Until(t, run(), "The alert")
	f.services["ingress"].Kill()
	f.start("ingress")
	f.AwaitReady()
	again := run()
	f.releaseAgent()
	testkit.Contains(t, harness.Until(t, again, "RUN_FINISHED"), "The alert", "is a lock.")
}
