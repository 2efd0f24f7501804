package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// about adds an incident on the service "web", as it was at the given second.
func about(admission *sessionv1.Admission, status string, second int64) *sessionv1.Admission {
	admission.Update = &sessionv1.IncidentUpdate{
		Incident: &sessionv1.Incident{Id: admission.GetKey(), Title: "full", Status: status, Service: &sessionv1.Reference{Id: "web"}},
		AsOf:     timestamppb.New(time.Unix(1_800_000_000+second, 0)),
	}
	return admission
}

func (f fixture) list(req *sessionv1.ListSessionsRequest) []string {
	f.Helper()
	resp, err := f.Sessions(f.Context(), []string{agent}, req)
	testkit.Must(f, err)
	var keys []string
	for _, session := range resp.GetSessions() {
		keys = append(keys, session.GetKey())
	}
	return keys
}

func TestNewestStateWinsWhateverTheOrder(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		mention := func() *sessionv1.Admission {
			m := message("a", record, "")
			m.Update = &sessionv1.IncidentUpdate{Incident: &sessionv1.Incident{Id: "a", Title: "mention", Partial: true}}
			return m
		}
		open := &sessionv1.ListSessionsRequest{Filter: &sessionv1.ListSessionsRequest_OpenOnService{OpenOnService: "web"}}
		f.admit(mention())
		f.equal(f.session("a").GetIncident().GetTitle(), "mention")
		f.admit(about(message("a", skip, ""), "resolved", 2), about(message("a", record, ""), "triggered", 1), mention(), about(message("b", record, ""), "triggered", 1))
		f.equal(f.session("a").GetIncident().GetStatus(), "resolved")
		f.equal(f.list(open), []string{"b"})
		f.admit(about(message("a", record, ""), "triggered", 3))
		f.equal(f.list(open), []string{"b", "a"})
	})
}

func TestAlertsAndTheirKeyOutliveLaterEvents(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.admit(about(message("a", turn, ""), "triggered", 1))
		alerts := []*sessionv1.Alert{{Key: "disk-full"}}
		f.report(f.claim(turnQueue), &sessionv1.Progress{Number: 1, Update: &sessionv1.IncidentUpdate{Alerts: alerts}})
		later := about(message("a", record, ""), "acknowledged", 2)
		later.Update.Incident.AlertKey = "made-up-by-the-pager"
		f.admit(later)
		f.equal(f.session("a").GetAlerts(), alerts)
		f.equal(f.list(&sessionv1.ListSessionsRequest{Filter: &sessionv1.ListSessionsRequest_AlertKey{AlertKey: "disk-full"}}), []string{"a"})
	})
}

func TestPagesSpanAgentsWithoutGapsOrRepeats(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		agents := []string{"one", "two"}
		var want, got []string
		for _, name := range agents {
			var batch []*sessionv1.Admission
			for i := range 12 {
				batch = append(batch, message(fmt.Sprint(name, i), record, ""))
				want = append(want, fmt.Sprint(name, i))
			}
			_, err := f.Admit(f.Context(), name, nil, batch)
			testkit.Must(f, err)
		}
		for req := (&sessionv1.ListSessionsRequest{PageSize: 5}); ; {
			page, err := f.Sessions(f.Context(), agents, req)
			testkit.Must(f, err)
			for _, session := range page.GetSessions() {
				got = append(got, session.GetKey())
			}
			if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
				break
			}
		}
		slices.Reverse(want)
		f.equal(got, want)
		_, err := f.Sessions(f.Context(), agents, &sessionv1.ListSessionsRequest{PageToken: "nonsense"})
		f.equal(fault.Is(err, fault.Invalid), true)
	})
}

func TestWatchFromACursorWithDeltasInOrder(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		delta := func(text string) *sessionv1.Event {
			return &sessionv1.Event{Kind: &sessionv1.Event_TextDelta{TextDelta: &sessionv1.TextDelta{Text: text}}}
		}
		f.admit(message("a", turn, ""))
		work := f.claim(turnQueue)
		f.report(work, &sessionv1.Progress{Number: 1, Events: []*sessionv1.Event{delta("a"), said("")[0], delta("b")}})

		events := f.watch("a", 1)
		expect := func(want ...string) {
			f.Helper()
			for _, w := range want {
				event := testkit.Receive(f, events)
				f.equal(fmt.Sprint(event.GetSequence(), " ", kindOf(event), event.GetTextDelta().GetText()), w)
			}
		}
		expect("2 turn_started", "0 text_deltaa", "3 agent_message", "0 text_deltab")
		began := time.Now()
		f.report(work, &sessionv1.Progress{Number: 2, Events: []*sessionv1.Event{delta("c")}})
		expect("0 text_deltac")
		f.finish(work, reply("abc"))
		expect("4 turn_ended")
		if took := time.Since(began); took > longestNap-time.Second {
			f.Errorf("the watcher was not woken: it took %s", took)
		}

		events = f.watch("a", 0)
		expect("1 message", "2 turn_started", "3 agent_message", "4 turn_ended")
	})
}

func TestWatchReadsALongLogWhole(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		var batch []*sessionv1.Admission
		for range 450 {
			batch = append(batch, message("a", record, ""))
		}
		f.admit(batch...)
		events := f.watch("a", 0)
		for want := range int64(450) {
			f.equal(testkit.Receive(f, events).GetSequence(), want+1)
		}
	})
}

func TestExpiryLeavesNothingBehind(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		idle := about(routed(message("idle", turn, ""), "notes"), "triggered", 1)
		idle.Update.Alerts = []*sessionv1.Alert{{Key: "k"}}
		f.admit(idle, message("idle", job, ""), message("idle", job, ""), message("idle", job, ""))
		f.finish(f.claim(turnQueue), reply(""))
		f.finish(f.claim("jobs"), fail("dead"))
		f.admit(message("busy", turn, ""))
		busy := f.claim(turnQueue)

		unfinished, err := f.Expire(f.Context(), []string{agent}, time.Hour)
		testkit.Must(f, err)
		f.equal(unfinished, int64(0))
		// An agent that has left the config is swept too.
		unfinished, err = f.Expire(f.Context(), []string{"other"}, 0)
		testkit.Must(f, err)
		f.equal(unfinished, int64(4))
		f.equal(f.list(&sessionv1.ListSessionsRequest{}), []string{"busy"})

		f.equal(f.finish(busy, reply("")), true)
		_, err = f.Expire(f.Context(), []string{agent}, 0)
		testkit.Must(f, err)
		f.equal(f.leftBehind(), []string{})
	})
}

func TestEventWithNoSessionLeavesItsReason(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		ping := message("", skip, "")
		ping.Message.Reason = "a ping"
		f.admit(ping, ping)
		ignored, err := f.Ignored(f.Context(), agent)
		testkit.Must(f, err)
		f.equal(len(ignored), 1)
		f.equal(ignored[0].GetEvent().GetMessage().GetReason(), "a ping")
		f.equal(len(f.list(&sessionv1.ListSessionsRequest{})), 0)
	})
}

func TestSessionThatNeverRestsLosesOnlyItsOldestEvents(t *testing.T) {
	t.Parallel()
	f := open(t, "standalone", testkit.StartRedis(t).URL(), Options{Lease: time.Hour})
	for i := range 10_500 / 250 {
		var batch []*sessionv1.Admission
		for range 250 {
			batch = append(batch, message("a", record, ""))
		}
		if i == 1 {
			batch[0] = message("a", job, "still needed")
		}
		f.admit(batch...)
	}
	f.claim("jobs") // Its lease keeps the session from expiring.
	for _, step := range []struct {
		retention time.Duration
		first     int64
	}{{time.Hour, 1}, {0, 251}} {
		_, err := f.Expire(t.Context(), []string{agent}, step.retention)
		testkit.Must(t, err)
		events, more, err := f.Events(t.Context(), agent, "a", 0)
		testkit.Must(t, err)
		f.equal(events[0].GetSequence(), step.first)
		f.equal(more, true)
	}
}
