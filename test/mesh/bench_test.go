package mesh_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/incidentmesh/incidentmesh/internal/agui"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
	"github.com/incidentmesh/incidentmesh/worker"
)

// startForBenchmark syncs every write to disk, and drops the sandbox's echoes.
func startForBenchmark(b *testing.B, agent string) (m *harness.Mesh, notes <-chan struct{}) {
	posted := make(chan struct{}, 1<<20)
	return harness.Start(b, withCallers(harness.Setup{
		Agent: agent, RedisURL: testkit.StartRedis(b, "--appendfsync", "always").URL(),
		Sandbox: sandbox.Options{AnyIncident: true, RateLimit: 1 << 30},
		Intercept: func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
			if !harness.IsNotePost(r) {
				pagerDuty.ServeHTTP(w, r)
				return
			}
			_, _ = io.WriteString(w, `{"note": {"id": "P1"}}`)
			posted <- struct{}{}
		},
	})), posted
}

// BenchmarkIncident goes from a signed trigger through its alerts and an A2A turn to the note.
func BenchmarkIncident(b *testing.B) {
	for _, senders := range []int{1, 64} {
		b.Run(fmt.Sprint("senders=", senders), func(b *testing.B) {
			url := a2aAgent(b, func(http.ResponseWriter, a2aCall) string { return taskIn("COMPLETED", "It is a lock.") })
			m, notes := startForBenchmark(b, polling(url)+postingNotes)
			var sent atomic.Int64
			var sending sync.WaitGroup
			b.ResetTimer()
			for range senders {
				sending.Go(func() {
					for i := sent.Add(1); i <= int64(b.N); i = sent.Add(1) {
						m.Send("triggered", sandbox.NewIncident(fmt.Sprint("Q", i)), "")
						<-notes
					}
				})
			}
			sending.Wait()
		})
	}
}

// BenchmarkAcknowledgement is the time to a 202, with a rule, as one session's log grows.
func BenchmarkAcknowledgement(b *testing.B) {
	const line = "2027-01-02T03:04:05Z ERROR worker@db-7 token refresh failed: pool exhausted\n"
	for _, size := range []int{100, 50_000, 900_000} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			m, _ := startForBenchmark(b, ownAgent+`channels: {pagerduty: {rules: [{when: 'incident.urgency != "low"', do: record, message: "{{ actor.name }}"}]}}`)
			incident, note := sandbox.NewIncident("Q1"), strings.Repeat(line, size/len(line))
			for b.Loop() {
				m.Send("annotated", incident, note)
			}
		})
	}
}

// BenchmarkReply goes from a trigger to the note, for a reply of a given size.
func BenchmarkReply(b *testing.B) {
	const line = "- **db-7** holds [a lock](https://g.example/d) on `orders`\n"
	for _, size := range []int{100, 500_000} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			m, notes := startForBenchmark(b, ownAgent+postingNotes)
			reply := strings.Repeat(line, size/len(line))
			m.Work(worker.Turns, func(_ context.Context, turn *worker.Work) error { return turn.Reply(reply) })
			for i := 0; b.Loop(); i++ {
				m.Send("triggered", sandbox.NewIncident(fmt.Sprint("Q", i)), "")
				<-notes
			}
		})
	}
}

// BenchmarkListSessions reads the first page over REST.
func BenchmarkListSessions(b *testing.B) {
	for _, stored := range []int{100, 20_000} {
		b.Run(fmt.Sprint("stored=", stored), func(b *testing.B) {
			m, _ := startForBenchmark(b, ownAgent+postingNotes)
			var filling sync.WaitGroup
			for sender := range 50 {
				filling.Go(func() {
					for i := sender; i < stored; i += 50 {
						m.Send("acknowledged", sandbox.NewIncident(fmt.Sprint("Q", i)), "")
					}
				})
			}
			filling.Wait()
			for b.Loop() {
				equal(b, m.Do(http.MethodGet, "/v1/sessions", nil, "X-Api-Key", harness.AdminToken).Status, http.StatusOK)
			}
		})
	}
}

// BenchmarkA2A is a caller's send, get and list, with a `worker` agent that echoes.
func BenchmarkA2A(b *testing.B) {
	for _, size := range []int{100, 200_000} {
		m, _ := startForBenchmark(b, ownAgent)
		m.Work(worker.Turns, func(_ context.Context, turn *worker.Work) error {
			return turn.Reply(turn.GetEvents()[0].GetMessage().GetText())
		})
		text := strings.Repeat("Why is db-7 slow? ", size/18)
		var task *a2a.Task
		for _, c := range []struct {
			name string
			call func()
		}{
			{"send", func() { task = callAs(m, "bot", rpc("SendMessage", saying(rand.Text(), text, ""))).task(b) }},
			{"get", func() { callAs(m, "bot", rpc("GetTask", byID(task.ID))) }},
			{"list", func() { callAs(m, "bot", rpc("ListTasks", `{"historyLength": 0}`)) }},
		} {
			b.Run(fmt.Sprint(c.name, "/bytes=", size), func(b *testing.B) {
				for b.Loop() {
					c.call()
				}
			})
		}
	}
}

// BenchmarkAGUI is a run in a new thread that brings its history, with an AG-UI agent behind.
func BenchmarkAGUI(b *testing.B) {
	for _, length := range []int{10, 1000} {
		b.Run(fmt.Sprint("messages=", length), func(b *testing.B) {
			m, _ := startForBenchmark(b, newOperator(b, false).yaml())
			body := thread("", slices.Repeat([]string{strings.Repeat("Why is db-7 slow? ", 10)}, length/2)...)
			for b.Loop() {
				runAs(m, "bot", bytes.Replace(body, []byte(`"t"`), agui.JSON(rand.Text()), 1))
			}
		})
	}
}

// BenchmarkApproval goes from a chat's message through a request and its approval to the reply.
func BenchmarkApproval(b *testing.B) {
	m, _ := startForBenchmark(b, newOperator(b, false).yaml())
	for b.Loop() {
		id := agui.JSON(rand.Text())
		asked := runAs(m, "responder", bytes.Replace(thread("", "restart"), []byte(`"t"`), id, 1))
		runAs(m, "responder", bytes.Replace(thread(asked.resume("true"), "restart"), []byte(`"t"`), id, 1))
	}
}

// BenchmarkInvestigation goes from a trigger through two requests to a model and an MCP
// call to the note. Every incident has the same alert, so each recalls three others.
func BenchmarkInvestigation(b *testing.B) {
	for _, size := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			k8s := mcpServer(b, map[string]func(context.Context) (string, error){"logs": answering(strings.Repeat("pool full\n", size/10))})
			m, notes := startForBenchmark(b, postingNotes+modelAgent(b, "mcp: {k8s: {url: "+k8s+", allow: logs}}", callingOnce("k8s__logs")))
			for i := 0; b.Loop(); i++ {
				m.Send("triggered", m.Pager.Open(fmt.Sprint("Q", i)), "")
				<-notes
			}
		})
	}
}

// BenchmarkMCP is an outside agent's look at earlier incidents, whose logs have a given length.
func BenchmarkMCP(b *testing.B) {
	for _, length := range []int{5, 1000} {
		b.Run(fmt.Sprint("events=", length), func(b *testing.B) {
			m, notes := startForBenchmark(b, "")
			for i := range 4 {
				incident := m.Pager.Open(fmt.Sprint("Q", i))
				m.Send("triggered", incident, "")
				<-notes
				for range length - 5 {
					m.Send("annotated", incident, "Still looking.")
				}
			}
			call := connectMCP(m, "viewer")
			for b.Loop() {
				call("find_earlier_incidents", `{"session": "pagerduty:Q3"}`)
			}
		})
	}
}
