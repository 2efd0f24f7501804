//go:build chaos

// Package chaos_test sends a storm of incidents to two replicas of each service, as
// real processes on real Redis, breaks something midway, and counts what went wrong.
package chaos_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

var (
	incidents = flag.Int("incidents", 2000, "how many incidents each case sends")
	seed      = flag.Uint64("seed", 1, "decides when and where the faults strike")
)

const (
	senders  = 16
	replicas = 2
	// How long a mesh has to work through everything.
	settleWithin = 5 * time.Minute
)

var services = []string{"session", "writeback", "agentproxy", "ingress"}

// A world is a mesh with all that is around it.
type world struct {
	t     *testing.T
	pager *harness.Pager
	agent *agent
	// One for each ingress.
	clients   []*harness.Client
	env       []string
	addresses map[string][]string
	processes map[string][]*testkit.Process

	mu     sync.Mutex
	random *rand.Rand
	// The ids of each incident's acknowledged events, in order.
	acknowledged map[string][]string
	// How many incidents have been begun, and how many posts had to be sent again.
	begun, retried atomic.Int64
}

// newWorld starts a mesh. Extra is top-level YAML, and env says where Redis is.
func newWorld(t *testing.T, extra string, env ...string) *world {
	w := &world{
		t: t, env: env, addresses: map[string][]string{}, processes: map[string][]*testkit.Process{}, acknowledged: map[string][]string{},
		random: rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(t.Name()))))),
	}
	for _, name := range append(services, "http", "ops") {
		for range replicas {
			w.addresses[name] = append(w.addresses[name], testkit.FreeAddress(t))
		}
	}
	w.agent = startAgent(t)
	w.pager = harness.StartPager(t, "http://"+w.addresses["http"][0], sandbox.Options{AnyIncident: true, RateLimit: 1 << 30})
	setup := harness.Setup{Extra: extra, Agent: "agui: {url: " + w.agent.url + ", idle_timeout: 5s}\nchannels: {pagerduty: {deliver_replies: true, rules: [{do: turn}]}}"}
	config := filepath.Join(t.TempDir(), "incidentmesh.yaml")
	testkit.Must(t, os.WriteFile(config, []byte(setup.Config(w.pager.URL)), 0o600))
	w.env = append(w.env, "INCIDENTMESH_CONFIG="+config,
		"INCIDENTMESH_SESSION_ADDR="+strings.Join(w.addresses["session"], ","), "INCIDENTMESH_WRITEBACK_ADDR="+strings.Join(w.addresses["writeback"], ","))
	for name, value := range setup.Variables(w.pager.URL) {
		w.env = append(w.env, name+"="+value)
	}
	for _, service := range services {
		w.processes[service] = make([]*testkit.Process, replicas)
		for replica := range replicas {
			w.start(service, replica)
		}
	}
	for replica, address := range w.addresses["http"] {
		w.clients = append(w.clients, harness.Connect(t, "http://"+address, w.addresses["session"][replica]))
		w.clients[replica].AwaitReady()
	}
	return w
}

func onRedis(t *testing.T, extra string) (*world, *testkit.Redis) {
	redis := testkit.StartRedis(t, "--appendfsync", "always")
	return newWorld(t, extra, "REDIS_URL="+redis.URL()), redis
}

func (w *world) start(service string, replica int) {
	program, err := filepath.Abs("../../bin/incidentmesh-" + service)
	testkit.Must(w.t, err)
	env := append(slices.Clone(w.env), "INCIDENTMESH_GRPC_LISTEN="+w.addresses[service][replica], "INCIDENTMESH_LISTEN="+w.addresses["http"][replica])
	if service == "session" {
		env = append(env, "INCIDENTMESH_OPS_LISTEN="+w.addresses["ops"][replica])
	}
	w.processes[service][replica] = testkit.Start(w.t, env, program)
	w.processes[service][replica].Await(w.t, "serving gRPC")
}

// pick returns a seeded number below n.
func (w *world) pick(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.random.IntN(n)
}

// storm sends count more incidents, each a trigger and two notes, strikes at a seeded
// point among them, and returns when all is done. The last fifth waits for the strike.
func (w *world) storm(count int, strike func()) {
	first := int(w.begun.Load())
	point, reached, struck := first+count/5+w.pick(count*2/5), make(chan struct{}), make(chan struct{})
	ctx, stop := context.WithTimeout(w.t.Context(), settleWithin)
	var sending, approving sync.WaitGroup
	defer func() { stop(); sending.Wait(); approving.Wait() }()
	approving.Go(func() { w.approveAll(ctx) })
	for range senders {
		sending.Go(func() {
			for n := int(w.begun.Add(1)); n <= first+count; n = int(w.begun.Add(1)) {
				if n == point {
					close(reached)
				}
				if n > first+count*4/5 {
					select {
					case <-struck:
					case <-ctx.Done():
					}
				}
				w.sendIncident(ctx, n)
			}
			w.begun.Add(-1)
		})
	}
	<-reached
	strike()
	close(struck)
	sending.Wait()
	for !w.idle(ctx) {
		if time.Sleep(100 * time.Millisecond); ctx.Err() != nil {
			w.t.Fatal("the mesh did not settle")
		}
	}
}

func (w *world) sendIncident(ctx context.Context, n int) {
	incident := sandbox.NewIncident(fmt.Sprint("Q", n))
	if n%10 == 0 {
		incident.Title = needsRestart
	}
	for _, event := range [][2]string{{"triggered", ""}, {"annotated", "step 1"}, {"annotated", "step 2"}} {
		var webhook pagerduty.Webhook
		body := harness.Delivery(w.t, event[0], incident, event[1])
		if err := errors.Join(json.Unmarshal(body, &webhook), w.deliver(ctx, n, body)); err != nil {
			w.t.Errorf("%s of %s: %v", event[0], incident.ID, err)
			return
		}
		w.mu.Lock()
		w.acknowledged[incident.ID] = append(w.acknowledged[incident.ID], webhook.Event.ID)
		w.mu.Unlock()
	}
}

// deliver waits five seconds for an answer, and retries all but a 4xx, as PagerDuty does.
func (w *world) deliver(ctx context.Context, n int, body []byte) error {
	for try := n; ctx.Err() == nil; try++ {
		req, err := sandbox.NewWebhookRequest(ctx, w.clients[try%replicas].URL+"/v1/channels/pagerduty", harness.SigningSecret, body)
		if err != nil {
			return err
		}
		switch answer, _ := egress.Exchange(w.clients[0].Within(5*time.Second), req); {
		case answer.Status == http.StatusAccepted:
			return nil
		case answer.Status/100 == 4:
			return fmt.Errorf("PagerDuty would drop it, since it got %d: %s", answer.Status, answer.Body)
		}
		w.retried.Add(1)
		time.Sleep(100 * time.Millisecond)
	}
	return ctx.Err()
}

// approveAll has a person at each replica of session approve whatever is asked.
func (w *world) approveAll(ctx context.Context) {
	for turn := 0; ctx.Err() == nil; turn++ {
		approvals := sessionv1.NewApprovalServiceClient(w.clients[turn%replicas].Conn)
		bounded, cancel := context.WithTimeout(ctx, time.Second)
		open, _ := approvals.ListApprovals(bounded, &sessionv1.ListApprovalsRequest{})
		for _, a := range open.GetApprovals() {
			// One that fails is listed again.
			_, _ = approvals.Decide(bounded, &sessionv1.DecideRequest{Decision: &sessionv1.Decision{Code: a.GetRequest().GetCode(), Choice: sessionv1.Choice_CHOICE_ALLOW_ONCE}})
		}
		cancel()
		time.Sleep(50 * time.Millisecond)
	}
}

func (w *world) idle(ctx context.Context) bool {
	status, err := sessionv1.NewQueueServiceClient(w.clients[0].Conn).GetStatus(ctx, &sessionv1.GetStatusRequest{})
	return err == nil && !slices.ContainsFunc(status.GetAgents()[0].GetQueues(), func(q *sessionv1.QueueStatus) bool {
		return q.GetReady()+q.GetDelayed()+q.GetRunning() > 0
	})
}
