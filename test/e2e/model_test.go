//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// investigating starts a fleet on aimock and the reference MCP server. Gated returns
// how often the server has been sent the tool that needs approval.
func investigating(t *testing.T, env ...string) (f *fleet, gated func() int) {
	address, record := testkit.FreeAddress(t), writeFile(t, "record", "")
	node(t, "model.js", address).Await(t, "listening")
	server, err := filepath.Abs("peers/mcp-server.js")
	testkit.Must(t, err)
	f = prepareWith(t, fmt.Sprintf(`model:
  name: sleuth
  base_url: http://%s/v1
  mcp: {everything: {command: [%s, %s, %s], env: {REGION: eu-1, KEY: {secret: MCP_KEY}}, allow: [get-env]}}
channels: {pagerduty: {deliver_replies: true, approvers: [assignees]}}`, address, testkit.Require(t, "node"), server, record), append(env, "MCP_KEY=the-credential")...)
	f.startAll()
	return f, func() int {
		sent, _ := os.ReadFile(record)
		return strings.Count(string(sent), "trigger-long-running-operation")
	}
}

// approveByNote triggers an incident, approves what is asked, and returns the note that did.
func (f *fleet) approveByNote(title string) *ingressv1.ReceiveResponse {
	incident := f.pager.Open("Q1")
	incident.Title = title
	f.Await(f.Send("triggered", incident, ""), "delivered")
	return f.Send("annotated", incident, regexp.MustCompile(`approve \w{6}`).FindString(f.pager.Notes("Q1")[0]))
}

func (f *fleet) awaitNote(text string) {
	testkit.Eventually(f.t, "a note says "+text, func() bool { return strings.Contains(strings.Join(f.pager.Notes("Q1"), "\n"), text) })
}

func TestTriggerLeadsThroughBothToolsAndAnApprovalToANote(t *testing.T) {
	t.Parallel()
	f, gated := investigating(t)
	f.approveByNote("Checkout is slow")
	f.awaitNote("Verdict: Long running operation completed")
	environment := f.Await(&ingressv1.ReceiveResponse{Session: "pagerduty:Q1"}, "tool_result").GetToolResult().GetContent()
	if got := strings.Join(strings.Fields(environment), ""); gated() != 1 || len(got) != len(`{"KEY":"[redacted]","REGION":"eu-1"}`) {
		t.Errorf("the gated tool ran %d times, and the server's environment is %s", gated(), got)
	}

	cases := t.TempDir()
	f.cli("sessions", "export", "Q1", "--out", cases)
	testkit.Must(t, os.WriteFile(filepath.Join(cases, "expect.cel"), []byte(`tools == ["everything__get-env"] && asked.size() == 1 && calls[1].arguments.steps == 1`), 0o600))
	notes := len(f.pager.Notes("Q1"))
	if testkit.Contains(t, f.cli("eval", cases), " pass ", "needs_human"); gated() != 1 || len(f.pager.Notes("Q1")) != notes {
		t.Error("the eval ran the gated tool, or posted a note")
	}
}

func TestGatedToolNeverRunsTwice(t *testing.T) {
	t.Parallel()
	f, gated := investigating(t)
	f.approveByNote("HOLD")
	testkit.Eventually(t, "the tool is running", func() bool { return gated() == 1 })
	f.services["agentproxy"].Kill()
	f.start("agentproxy")
	if f.awaitNote("its outcome is unknown"); gated() != 1 {
		t.Errorf("the gated tool ran %d times", gated())
	}
}
