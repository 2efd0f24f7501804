//go:build e2e

package e2e_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func TestExamples(t *testing.T) {
	t.Parallel()
	_, agent, _ := strings.Cut(codeBlocks(t, "extending.md", "yaml")[0], "responder:\n    ")
	f := prepareWith(t, strings.ReplaceAll(agent, "\n    ", "\n"))
	f.startAll()
	example := func(name string, args ...string) *testkit.Process {
		return testkit.Start(t, f.env, binary(t, "examples/"+name), args...)
	}
	example("agent")
	example("audit")
	sink := example("sink")
	example("source", "backup-42", "The backup failed").Await(t, `Looked into "The backup failed". Alerts: 0.`)
	sink.Await(t, "cron:backup-42 OUTCOME_COMPLETED")

	incident := f.pager.Open("Q1")
	f.Await(f.Send("triggered", incident, ""), "turn_ended")
	f.awaitNote("Alerts: 1.")
	sink.Await(t, "pagerduty:Q1 OUTCOME_COMPLETED")
	f.Send("resolved", incident, "")
	f.awaitNote("Audit: resolved by On Call. Notes before this: 1.")
}

func TestCommandsOnTheAPIPage(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	env := append(slices.Clone(f.env), "MESH="+f.URL, "GRPC="+f.addresses["session"], "PATH="+binary(t, "tools")+":"+os.Getenv("PATH"))
	shell := testkit.Start(t, env, "sh", "-ec", strings.Join(codeBlocks(t, "api.md", "sh"), ""))
	if shell.Wait() != 0 {
		t.Error("a command failed")
	}
	testkit.Contains(t, shell.String(), "incidentmesh.session.v1.WorkService", "The backup failed.", `"work_id"`, `"/v1/approvals"`)
}

func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	text, err := os.ReadFile("../../docs/" + page)
	testkit.Must(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}
