//go:build e2e

package e2e_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

func TestOneTriggerOneNote(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	trigger := harness.Delivery(t, "triggered", f.pager.Open("Q1"), "")
	taken := f.Post(trigger)
	f.exactlyOnce(taken)
	if again := f.Post(trigger); again.GetDecision() != "duplicate" {
		t.Errorf("the same delivery again: %v", again)
	}
	f.exactlyOnce(taken)
	testkit.Contains(t, f.agent.String(), "POST /rpc traceparent=undefined")

	for name, service := range f.services {
		if service.Signal(syscall.SIGTERM); service.Wait() != 0 {
			t.Errorf("%s did not stop cleanly", name)
		}
	}
}

// heldTurn returns once the agent is working on a turn that it will not finish yet.
func (f *fleet) heldTurn() *ingressv1.ReceiveResponse {
	incident := f.pager.Open("Q1")
	incident.Title = "HOLD"
	taken := f.Send("triggered", incident, "")
	f.agent.Await(f.t, "message ")
	return taken
}

func TestKillInMidTurn(t *testing.T) {
	t.Parallel()
	for _, service := range []string{"ingress", "session", "agentproxy", "writeback"} {
		t.Run(service, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t)
			taken := f.heldTurn()
			f.services[service].Kill()
			killed := time.Now()
			f.releaseAgent()
			f.start(service)
			f.exactlyOnce(taken)
			if took := time.Since(killed); took > 15*time.Second {
				t.Errorf("the note came %s after the kill", took)
			}
		})
	}
}

func TestSessionDownForLongerThanALease(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	taken := f.heldTurn()
	f.services["session"].Kill()
	if answer := f.Signed(harness.SigningSecret, harness.Delivery(t, "triggered", f.pager.Open("Q2"), "")); answer.Status != http.StatusServiceUnavailable {
		t.Errorf("with session down: %v", answer)
	}
	time.Sleep(9 * time.Second) // The outage itself: with the refusal above, it outlasts the lease.
	f.start("session")
	f.releaseAgent()
	f.exactlyOnce(taken)
}

func TestKillBetweenPostingAndRecording(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	saved := make(chan struct{}, 2)
	f.pager.Intercept(func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
		if !harness.IsNotePost(r) {
			pagerDuty.ServeHTTP(w, r)
			return
		}
		pagerDuty.ServeHTTP(httptest.NewRecorder(), r)
		saved <- struct{}{}
		<-r.Context().Done()
	})
	taken := f.Send("triggered", f.pager.Open("Q1"), "")
	testkit.Receive(t, saved)
	f.services["writeback"].Kill()
	f.start("writeback")
	f.exactlyOnce(taken)
}

func TestFrozenSenderDeletesItsCopy(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	var intercepted atomic.Bool
	inFlight := make(chan func(), 1)
	f.pager.Intercept(func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
		if !harness.IsNotePost(r) || intercepted.Swap(true) {
			pagerDuty.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		late := r.Clone(t.Context())
		late.Body = io.NopCloser(bytes.NewReader(body))
		inFlight <- func() { pagerDuty.ServeHTTP(httptest.NewRecorder(), late) }
		<-r.Context().Done()
	})
	taken := f.Send("triggered", f.pager.Open("Q1"), "")
	land, frozen := testkit.Receive(t, inFlight), f.services["writeback"]
	frozen.Signal(syscall.SIGSTOP)

	f.addresses["writeback"] = testkit.FreeAddress(t)
	f.start("writeback")
	f.Await(taken, "delivered")
	if land(); len(f.pager.Notes("Q1")) != 2 {
		t.Fatalf("the late post did not land: %q", f.pager.Notes("Q1"))
	}
	frozen.Signal(syscall.SIGCONT)
	frozen.Await(t, "deleted a second copy")
	f.exactlyOnce(taken)
}

func TestRefusalsAtTheStart(t *testing.T) {
	t.Parallel()
	f := prepare(t)
	for want, c := range map[string]struct {
		binary    string
		env, args []string
	}{
		"appendonly yes":          {"incidentmesh", []string{"REDIS_URL=" + testkit.StartRedis(t, "--appendonly", "no").URL()}, []string{"serve"}},
		"refused the credentials": {"incidentmesh-session", []string{"REDIS_URL=" + testkit.StartRedis(t, "--requirepass", "x").URL()}, nil},
		"INCIDENTMESH_MESH_TOKEN": {"incidentmesh-writeback", []string{"INCIDENTMESH_MESH_TOKEN="}, nil},
	} {
		env := slices.Concat(f.env, c.env, []string{"INCIDENTMESH_GRPC_LISTEN=" + testkit.FreeAddress(t)})
		process := testkit.Start(t, env, binary(t, c.binary), c.args...)
		if process.Wait() == 0 {
			t.Errorf("%s started", c.binary)
		}
		testkit.Contains(t, process.String(), want)
	}
}

func TestServeWithoutAMeshTokenOpensNoGRPCPort(t *testing.T) {
	t.Parallel()
	ops := testkit.FreeAddress(t)
	f := prepare(t)
	serve := testkit.Start(t, append(f.env, "INCIDENTMESH_MESH_TOKEN=", "INCIDENTMESH_OPS_LISTEN="+ops), binary(t, "incidentmesh"), "serve")
	harness.Connect(t, "http://"+ops, ops).AwaitReady()
	f.AwaitReady()
	f.Send("triggered", f.pager.Open("Q1"), "")
	testkit.Eventually(t, "the note is posted", func() bool { return len(f.pager.Notes("Q1")) == 1 })
	testkit.Contains(t, serve.String(), "no gRPC port is open")
	testkit.Lacks(t, serve.String(), "serving gRPC")
}

func TestEchoIsSkippedWhileWritebackIsDown(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	incident, bot := f.pager.Open("Q1"), &pagerduty.Reference{ID: sandbox.BotID, Type: "user_reference"}
	f.services["ingress"].Await(t, "knows the mesh's own user")
	f.services["writeback"].Kill()
	if taken := f.Post(harness.DeliveryBy(t, bot, "acknowledged", incident, "")); taken.GetDecision() != "skip" {
		t.Errorf("the echo was not skipped: %v", taken)
	}
}
