package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

const clean = `retention: 7d
agents:
  responder:
    instructions: |
      Look first.
      Café rules apply.
    brief:
    channels:
      pagerduty:
      grafana:
        rules:
          # - do: skip
    notify:
      - slack: {channel: C1}
`

func TestDefaults(t *testing.T) {
	file, err := config.Parse("a.yaml", []byte(clean))
	testkit.Must(t, err)
	agent := file.GetAgents()[file.GetDefaultAgent()]
	if file.GetRetention().AsDuration() != 7*24*time.Hour || agent.GetLimits().GetConcurrency() != 32 || agent.GetBrief() == nil {
		t.Errorf("got %v", file.Config)
	}
	if queues := config.ReplyQueues(agent, config.PagerDuty); !slices.Equal(queues, []string{"sink.slack.C1"}) {
		t.Errorf("replies go to %v", queues)
	}
	want := []string{"GRAFANA_WEBHOOK_SECRET", "INCIDENTMESH_MESH_TOKEN", "INCIDENTMESH_TOKEN", "PAGERDUTY_TOKEN", "PAGERDUTY_WEBHOOK_SECRET", "SLACK_TOKEN"}
	if !slices.Equal(file.Credentials(), want) {
		t.Errorf("the credentials are %v", file.Credentials())
	}
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	want, err := config.Parse("a.yaml", []byte(clean))
	testkit.Must(t, err)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	testkit.Must(t, err)
	for name, saved := range map[string]string{
		"CRLF": crlf, "BOM": "\uFEFF" + crlf, "UTF-16": utf16, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline": strings.TrimSpace(clean), "blank lines": "\n" + clean + "\n  \n", "spaces": strings.ReplaceAll(clean, "\n", " \t \n"),
	} {
		got, err := config.Parse("a.yaml", []byte(saved))
		if err != nil || !proto.Equal(got.Config, want.Config) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestAnchorsAndCapitals(t *testing.T) {
	file, err := config.Parse("a.yaml", []byte(`
default_agent: a
agents:
  a: &base
    brief: {}
    instructions: first
    channels: {pagerduty: {deliver_replies: True, rules: &shared [{do: skip}]}, grafana: {rules: *shared}}
  b: {<<: *base, instructions: second}`))
	testkit.Must(t, err)
	b := file.GetAgents()["b"]
	if b.GetInstructions() != "second" || !b.GetChannels().GetPagerduty().GetDeliverReplies() || b.GetChannels().GetGrafana().GetRules()[0].GetDo() != "skip" {
		t.Errorf("got %v", b)
	}
}

func TestMistakesNameTheirLineAndFix(t *testing.T) {
	const agent = "agents:\n  a:\n    brief: {}\n"
	for yaml, want := range map[string][]string{
		"":                                  {"a.yaml:1", "at least one agent"},
		"agents:\n\ta: {}":                  {"line 2", "a tab"},
		"agents: &x {a: *x}":                {"contains itself"},
		agent + "    instructions: {{ x }}": {"a.yaml:4", "put quotes"},
		"agents: [":                         {"a.yaml", "line 1"},
		agent + "    chanels: {}":           {"a.yaml:4", `"chanels"`, "channels"},
		agent + "    worker: {}":            {"a.yaml:4", "brief is already set"},
		agent + "  a: {}":                   {"line 4", "already defined"},
		agent + "  b: {brief: {}}":          {"default_agent", "one of: a, b"},
		agent + "public_url: mesh.local":    {"a.yaml:4", "starts with https://"},
		agent + "---\n" + agent:             {"a.yaml:4", "one YAML document"},
		"agents:\n  a:\n    limits: {}":     {"a.yaml:2", "brief: {}"},
		"agents:\n  a:\n    a2a: {url: 'https://u:p@x.example'}":                      {"a.yaml:3", "name a secret"},
		agent + "    channels:\n      pagerduty: {token: pasted-token}":               {"a.yaml:5", "{secret: NAME}"},
		agent + "    channels:\n      pagerduty: {rules: [{do: ignore}]}":             {"a.yaml:5", "record"},
		agent + "    notify:\n      - worker: {queue: q}\n      - worker: {queue: q}": {"a.yaml:6", "listed twice"},
	} {
		_, err := config.Parse("a.yaml", []byte(yaml))
		testkit.Contains(t, fmt.Sprint(err), want...)
		testkit.Lacks(t, fmt.Sprint(err), "pasted-token")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("retention: 3d\nagents:\n  a: &a {brief:, channels: {pagerduty: {approvers: P1, deliver_replies: True}}}\n  b: {<<: *a}\ndefault_agent: a")
	f.Add("agents: {a: {model: {name: m, mcp: {k: {command: [x], env: {A: 1, B: {secret: B}}, allow: y}}}}}")
	f.Fuzz(func(t *testing.T, yaml string) {
		file, err := config.Parse("a.yaml", []byte(yaml))
		if err == nil && (file.GetAgents()[file.GetDefaultAgent()] == nil || len(file.Credentials()) == 0) {
			t.Error("a config without a default agent was accepted")
		}
	})
}
