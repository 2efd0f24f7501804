//go:build chaos

package chaos_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

// outage is how long a frozen process stays so: longer than a lease.
const outage = 12 * time.Second

func TestEachService(t *testing.T) {
	t.Parallel()
	for fault, strike := range map[string]func(w *world, service string, replica int){
		"killed": func(w *world, service string, replica int) {
			w.processes[service][replica].Kill()
			w.start(service, replica)
		},
		"frozen": func(w *world, service string, replica int) {
			w.processes[service][replica].Signal(syscall.SIGSTOP)
			time.Sleep(outage)
			w.processes[service][replica].Signal(syscall.SIGCONT)
		},
	} {
		for _, service := range services {
			t.Run(service+" "+fault, func(t *testing.T) {
				t.Parallel()
				w, _ := onRedis(t, "")
				w.storm(*incidents, func() { strike(w, service, w.pick(replicas)) })
				w.audit(1)
			})
		}
	}
}

func TestRollingRestart(t *testing.T) {
	t.Parallel()
	w, _ := onRedis(t, "")
	w.storm(*incidents, func() {
		for replica := range replicas {
			for _, service := range services {
				if w.processes[service][replica].Signal(syscall.SIGTERM); w.processes[service][replica].Wait() != 0 {
					t.Errorf("%s did not stop cleanly", service)
				}
				w.start(service, replica)
			}
		}
	})
	w.audit(1)
}

func TestRedisRestarted(t *testing.T) {
	t.Parallel()
	w, redis := onRedis(t, "")
	w.storm(*incidents, redis.Restart)
	w.audit(1)
}

func TestRedisOutOfMemory(t *testing.T) {
	t.Parallel()
	w, redis := onRedis(t, "")
	w.storm(*incidents, func() {
		testkit.Must(t, redis.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
		testkit.Eventually(t, "a webhook gets 503", func() bool {
			return w.clients[0].Signed(harness.SigningSecret, []byte("{}")).Status == http.StatusServiceUnavailable
		})
		time.Sleep(outage)
		testkit.Must(t, redis.Client().ConfigSet(t.Context(), "maxmemory", "0").Err())
	})
	w.audit(1)
}

func TestRedisEmptied(t *testing.T) {
	t.Parallel()
	w, redis := onRedis(t, "")
	var firstAfter int
	w.storm(*incidents, func() {
		testkit.Must(t, errors.Join(redis.Client().FlushAll(t.Context()).Err(), redis.Client().ScriptFlush(t.Context()).Err()))
		firstAfter = min(int(w.begun.Load()), *incidents*4/5) + 1
	})
	w.agent.outOfOrder = nil // An incident whose first note was lost has only its second.
	w.audit(firstAfter)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	master := testkit.StartRedis(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(master.Address)
	for range 2 {
		testkit.StartRedis(t, "--replicaof", host, port, "--repl-diskless-sync-delay", "0").Await(t, "Finished with success")
	}
	sentinel, url := testkit.StartSentinel(t, master)
	testkit.Eventually(t, "it knows both replicas", func() bool { return strings.Count(sentinel.String(), "+slave") == 2 })
	w := newWorld(t, "min_replicas: 1", "REDIS_MODE=sentinel", "REDIS_URL="+url)
	w.storm(*incidents, func() {
		master.Kill()
		sentinel.Await(t, "+switch-master")
	})
	w.audit(1)
}

func TestClusterMovesTheSlotAndRestartsItsMaster(t *testing.T) {
	t.Parallel()
	ctx, nodes := t.Context(), testkit.StartCluster(t, 3)
	w := newWorld(t, "", "REDIS_MODE=cluster", "REDIS_URL="+nodes[0].URL())
	w.storm(*incidents, func() {
		slot := int(nodes[0].Client().ClusterKeySlot(ctx, "{responder}").Val())
		owner := slot * len(nodes) / 16384
		heir := nodes[(owner+1)%len(nodes)]
		from, to := nodes[owner].Client(), heir.Client()
		testkit.Must(t, to.Do(ctx, "cluster", "setslot", slot, "importing", from.ClusterMyID(ctx).Val()).Err())
		testkit.Must(t, from.Do(ctx, "cluster", "setslot", slot, "migrating", to.ClusterMyID(ctx).Val()).Err())
		host, port, _ := net.SplitHostPort(heir.Address)
		for keys := []string{""}; len(keys) > 0; keys = from.ClusterGetKeysInSlot(ctx, slot, 100).Val() {
			command := []any{"migrate", host, port, "", 0, 5000, "keys"}
			for _, key := range from.ClusterGetKeysInSlot(ctx, slot, 100).Val() {
				command = append(command, key)
			}
			testkit.Must(t, from.Do(ctx, command...).Err())
		}
		for _, node := range []*redis.Client{to, from} {
			testkit.Must(t, node.Do(ctx, "cluster", "setslot", slot, "node", to.ClusterMyID(ctx).Val()).Err())
		}
		heir.Restart()
	})
	w.audit(1)
}

func TestAgentMisbehaves(t *testing.T) {
	t.Parallel()
	w, _ := onRedis(t, "")
	w.storm(*incidents, func() {
		w.agent.mu.Lock()
		defer w.agent.mu.Unlock()
		w.agent.misbehave = func(out http.ResponseWriter, r *http.Request) bool {
			switch w.pick(30) {
			case 0:
				<-r.Context().Done()
			case 1:
				fmt.Fprint(out, "data: {\"type\": \"TEXT_MESSAGE_CHUNK\", \"delta\": \"A l\"}\n\ndata: {\"ty")
				_ = http.NewResponseController(out).Flush()
				panic(http.ErrAbortHandler)
			case 2:
				fmt.Fprint(out, "<html>\xff\x00\n\ndata: {]\n\n")
			case 3:
				out.WriteHeader(http.StatusBadGateway)
			default:
				return false
			}
			return true
		}
	})
	w.audit(1)
}

func TestPagerDutyMisbehaves(t *testing.T) {
	t.Parallel()
	w, _ := onRedis(t, "")
	w.storm(*incidents, func() {
		w.pager.Intercept(func(out http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
			switch fault := w.pick(200); {
			case fault == 0:
				out.Header().Set("ratelimit-reset", "1")
				out.WriteHeader(http.StatusTooManyRequests)
			case fault < 6:
				out.WriteHeader(http.StatusInternalServerError)
			case fault < 12:
				pagerDuty.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			default:
				pagerDuty.ServeHTTP(out, r)
			}
		})
	})
	w.audit(1)
}

func TestSoakStaysFlat(t *testing.T) {
	t.Parallel()
	const rounds = 5
	w, server := onRedis(t, "retention: 4s")
	ctx, client, goroutines := t.Context(), server.Client(), regexp.MustCompile(`(?m)^go_goroutines (\d+)`)
	scraped := append(slices.Clone(w.clients), harness.Connect(t, "http://"+w.addresses["ops"][0], w.addresses["session"][0]))
	var bytes, running []int
	for range rounds {
		w.storm(*incidents/2, func() {})
		// The notes' echoes come one at a time, and each opens its session again.
		for deadline := time.Now().Add(settleWithin); len(w.clients[0].Keys()) > 0; time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("gave up waiting until the sessions have expired")
			}
		}
		bytes, running = append(bytes, 0), append(running, 0)
		for _, key := range client.Keys(ctx, "*").Val() {
			// An event's id is remembered for 72 hours, whatever the retention.
			if !strings.Contains(key, ":seen:") {
				bytes[len(bytes)-1] += int(client.MemoryUsage(ctx, key).Val())
			}
		}
		for _, c := range scraped {
			count, _ := strconv.Atoi(goroutines.FindStringSubmatch(c.Do(http.MethodGet, "/metrics", nil, "X-Api-Key", harness.AdminToken).Body)[1])
			running[len(running)-1] += count
		}
	}
	t.Logf("bytes in Redis after each round: %v; goroutines of both ingresses and a session: %v", bytes, running)
	if bytes[rounds-1] > bytes[1]*3/2 || running[rounds-1] > running[1]+2*senders {
		t.Fail()
	}
}
