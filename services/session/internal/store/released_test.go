package store

import (
	"os"
	"testing"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// The file was saved by the first release, with a dead letter, a leased turn and a queued one.
func TestStateOfTheFirstReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS("testdata")))
	f := open(t, "standalone", testkit.StartRedis(t, "--dir", dir, "--dbfilename", "format1.rdb", "--appendonly", "no").URL(), Options{})
	const key = "pagerduty:Q1"

	f.equal(f.session(key).GetIncident().GetTitle(), "Checkout is slow")
	testkit.Must(t, f.Backfill(t.Context(), agent))
	f.equal(f.list(&sessionv1.ListSessionsRequest{Filter: &sessionv1.ListSessionsRequest_Open{Open: true}}), []string{key})
	f.equal(f.session(key).GetLastTurn().GetReply(), "A lock.")
	f.equal(f.kinds(key), []string{"message", "turn_started", "turn_ended", "dead_lettered", "message", "message", "turn_started", "message"})
	repeat := message(key, turn, "first")
	repeat.Message.Id = "repeated"
	again := f.admit(repeat)[0]
	f.equal([]any{again.GetDuplicate(), again.GetKey(), again.GetTaskId()}, []any{true, key, ""})

	leased := f.claim(turnQueue)
	f.equal(texts(leased), []string{"aside", "second"})
	f.equal(string(leased.GetCheckpoint()), "task-1")
	f.finish(leased, reply("Still a lock."))
	f.equal(texts(f.claim(turnQueue)), []string{"third"})
	f.equal(f.claim("notes").GetEvents()[0].GetTurnEnded().GetReply(), "Still a lock.")

	letters, err := f.DeadLetters(t.Context(), agent)
	testkit.Must(t, err)
	testkit.Must(t, f.Redrive(t.Context(), agent, letters[0].GetWorkId()))
	ignored, err := f.Ignored(t.Context(), agent)
	testkit.Must(t, err)
	f.equal(ignored[0].GetEvent().GetMessage().GetText(), "ping")
}
