//go:build chaos

package chaos_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/marker"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// harm is what must not happen, whatever breaks.
type harm struct{ lostEvents, missingNotes, duplicateNotes, turnsOutOfOrder, toolsRunTwice int }

// audit fails the test on any harm to the incidents from a number on. A frozen sender
// has some time to take its copy back.
func (w *world) audit(from int) {
	var found harm
	var turns, failed int
	for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(time.Second) {
		found, turns, failed = harm{}, 0, 0
		for n := from; n <= int(w.begun.Load()); n++ {
			ended := w.auditIncident(fmt.Sprint("Q", n), &found)
			turns += len(ended)
			failed += len(slices.DeleteFunc(ended, func(e *sessionv1.TurnEnded) bool { return e.GetOutcome() != sessionv1.Outcome_OUTCOME_FAILED }))
		}
		if found.duplicateNotes == 0 || time.Now().After(deadline) {
			break
		}
	}
	w.agent.mu.Lock()
	defer w.agent.mu.Unlock()
	for _, run := range w.agent.outOfOrder {
		found.turnsOutOfOrder++
		w.t.Logf("the agent heard things out of order: %s", run)
	}
	for _, runs := range w.agent.restarts {
		found.toolsRunTwice += runs - 1
	}
	w.t.Logf("%d posts sent again, %d turns of which %d failed and said so, %d tools run: %+v", w.retried.Load(), turns, failed, len(w.agent.restarts), found)
	if found != (harm{}) || len(w.agent.restarts) == 0 {
		w.t.Fail()
	}
}

// auditIncident compares what was acknowledged, the session's log, and the notes.
func (w *world) auditIncident(id string, found *harm) (ended []*sessionv1.TurnEnded) {
	var stored, waiting, delivered []string
	var running string
	for _, event := range w.clients[0].Events("pagerduty:" + id) {
		switch turn := event.GetWorkId(); {
		case event.GetMessage().GetAction() == sessionv1.Action_ACTION_TURN:
			stored, waiting = append(stored, event.GetMessage().GetId()), slices.Compact(append(waiting, turn))
		case event.GetApprovalDecided() != nil:
			waiting = slices.Insert(waiting, 0, turn)
		case event.GetTurnStarted() != nil:
			if (running != "" && running != turn) || slices.Index(waiting, turn) != 0 {
				found.turnsOutOfOrder++
				w.t.Logf("%s started %s out of order:\n%s", id, turn, w.clients[0].Log("pagerduty:"+id))
			}
			running = turn
		case event.GetTurnEnded() != nil:
			running, ended = "", append(ended, event.GetTurnEnded())
			waiting = slices.DeleteFunc(waiting, func(id string) bool { return id == turn })
		case event.GetDelivered() != nil:
			delivered = append(delivered, marker.For(turn))
		}
	}
	if !slices.Equal(stored, w.acknowledged[id]) || len(waiting) > 0 {
		found.lostEvents++
	}
	var posted []string
	for _, note := range w.pager.Notes(id) {
		label, _, _ := strings.Cut(note, "\n")
		posted = append(posted, label)
	}
	found.missingNotes += max(0, len(ended)-len(posted))
	found.duplicateNotes += max(0, len(posted)-len(ended))
	if len(posted) == len(ended) && !slices.Equal(posted, delivered) {
		found.turnsOutOfOrder++
		w.t.Logf("%s has the notes %v, and its log the deliveries %v", id, posted, delivered)
	}
	return ended
}
