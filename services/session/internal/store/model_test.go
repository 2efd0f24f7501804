package store

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

// A model is what the store should do, with no Redis: for each session a list of turns.
type model struct {
	lanes map[string][]*modelTurn
	// The deliveries that each session is owed.
	owed   map[string]int
	closed map[string]bool
	paused bool
}

type modelTurn struct {
	id                     string
	awaited, begun, toStop bool
	// Its work while it is leased.
	work *sessionv1.Work
}

func (m *model) admit(key, id string, isAwaited bool) (joined string) {
	if lane := m.lanes[key]; len(lane) > 0 && !isAwaited && !lane[len(lane)-1].awaited && !lane[len(lane)-1].begun {
		return lane[len(lane)-1].id
	}
	m.lanes[key] = append(m.lanes[key], &modelTurn{id: id, awaited: isAwaited})
	return id
}

func (m *model) claimable() (ids []string, leased int) {
	for _, lane := range m.lanes {
		switch {
		case len(lane) == 0:
		case lane[0].work != nil:
			leased++
		case !m.paused || lane[0].toStop:
			ids = append(ids, lane[0].id)
		}
	}
	return ids, leased
}

func TestStoreFollowsASimpleModel(t *testing.T) {
	t.Parallel()
	const limit = 2
	f := open(t, "standalone", testkit.AnyRedis(t), Options{Lease: time.Hour})
	rapid.Check(t, func(t *rapid.T) {
		testkit.Must(f, f.redis.FlushAll(f.Context()).Err())
		m := &model{lanes: map[string][]*modelTurn{}, owed: map[string]int{}, closed: map[string]bool{}}
		var sent []*sessionv1.Admission
		var stale []*sessionv1.Work
		keys := rapid.SampledFrom([]string{"a", "b", "c"})
		expect := func(holds bool, what string) {
			if !holds {
				t.Fatal(what)
			}
		}
		leased := func(t *rapid.T) (string, *modelTurn) {
			key := keys.Draw(t, "key")
			if len(m.lanes[key]) == 0 || m.lanes[key][0].work == nil {
				t.Skip("it has no running turn")
			}
			return key, m.lanes[key][0]
		}
		t.Repeat(map[string]func(*rapid.T){
			"admit": func(t *rapid.T) {
				admission := about(routed(message(keys.Draw(t, "key"), turn, ""), "notes"), "triggered", int64(len(sent)))
				admission.OwnTurn, m.closed[admission.GetKey()] = rapid.Bool().Draw(t, "awaited"), false
				id := f.admit(admission)[0].GetWorkId()
				expect(m.admit(admission.GetKey(), id, admission.GetOwnTurn()) == id, "the message joined the wrong turn")
				sent = append(sent, admission)
			},
			"resolve": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				sent = append(sent, about(message(key, record, ""), "resolved", int64(len(sent))))
				f.admit(sent[len(sent)-1])
				m.lanes[key] = slices.DeleteFunc(m.lanes[key], func(turn *modelTurn) bool { return !m.closed[key] && !turn.awaited && !turn.begun })
				m.closed[key] = true
			},
			"repeat": func(t *rapid.T) {
				if len(sent) > 0 {
					expect(f.admit(rapid.SampledFrom(sent).Draw(t, "repeated"))[0].GetDuplicate(), "a repeat was stored")
				}
				if len(stale) > 0 {
					expect(!f.finish(stale[rapid.IntRange(0, len(stale)-1).Draw(t, "lease")], reply("")), "an old lease wrote")
				}
			},
			"claim": func(*rapid.T) {
				ready, running := m.claimable()
				claimed, err := f.Claim(f.Context(), Claim{Agents: []string{agent}, Queue: turnQueue, Max: 9, Limit: limit})
				expect(err == nil && len(claimed) == min(len(ready), limit-running), "a slot was left empty, or there were too many")
				for _, work := range claimed {
					expect(slices.Contains(ready, work.GetLease().GetWorkId()), "a turn was claimed out of order")
					first := m.lanes[work.GetSession().GetKey()][0]
					first.work, first.begun = work, true
				}
			},
			"finish": func(t *rapid.T) {
				key, first := leased(t)
				expect(f.finish(first.work, rapid.SampledFrom([]*sessionv1.Result{reply(""), fail("")}).Draw(t, "result")), "a lease was not held")
				m.lanes[key], stale = m.lanes[key][1:], append(stale, first.work)
				m.owed[key]++
			},
			"release": func(t *rapid.T) {
				_, first := leased(t)
				f.finish(first.work, &sessionv1.Result{Kind: &sessionv1.Result_Release{}})
				first.work, stale = nil, append(stale, first.work)
			},
			"stop": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				_, _ = f.Stop(f.Context(), agent, &sessionv1.StopRequest{Key: key}) // There may be no such session.
				m.lanes[key] = slices.DeleteFunc(m.lanes[key], func(turn *modelTurn) bool {
					if turn.toStop = turn.toStop || turn.work != nil; !turn.toStop {
						m.owed[key]++
					}
					return !turn.toStop
				})
			},
			"pause": func(*rapid.T) {
				m.paused = !m.paused
				testkit.Must(f, f.SetPaused(f.Context(), agent, m.paused))
			},
		})
		for notes := f.claimNow("notes"); len(notes) > 0; notes = f.claimNow("notes") {
			for _, note := range notes {
				m.owed[note.GetSession().GetKey()]--
				f.finish(note, reply(""))
			}
		}
		expect(!slices.ContainsFunc(slices.Collect(maps.Values(m.owed)), func(owed int) bool { return owed != 0 }), "a turn did not have exactly one delivery")
	})
}
