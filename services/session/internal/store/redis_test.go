package store

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"testing"

	"go.uber.org/goleak"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func TestMain(m *testing.M) {
	// A flag on the command line overrides these.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func TestRefusesARedisThatCouldLoseData(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"":                            {"--rename-command", "CONFIG", ""},
		"appendonly yes":              {"--appendonly", "no"},
		"maxmemory-policy noeviction": {"--maxmemory-policy", "allkeys-lru"},
	} {
		err := open(t, "standalone", testkit.StartRedis(t, args...).URL(), Options{}).CheckDurable(t.Context())
		if (want == "") != (err == nil) || fault.Final(err) != (want != "") {
			t.Fatalf("with %v: %v", args, err)
		}
		testkit.Contains(t, fmt.Sprint(err), want)
	}
}

func TestAShortLogTakesLittleMemory(t *testing.T) {
	t.Parallel()
	for disabled, most := range map[string]int64{"FLUSHALL": 2000, "COPY": 6000, "RENAME": 6000} {
		f := open(t, "standalone", testkit.StartRedis(t, "--rename-command", disabled, "").URL(), Options{})
		f.admit(message("a", turn, "first"), message("a", turn, "second"))
		f.equal(f.kinds("a"), []string{"message", "message"})
		used, err := f.redis.MemoryUsage(t.Context(), scriptKeys(agent)[0]+"log:a").Result()
		if testkit.Must(t, err); used > most {
			t.Errorf("without %s the log takes %d bytes", disabled, used)
		}
		f.equal(f.redis.Exists(t.Context(), scriptKeys(agent)[0]+"spare").Val(), int64(0))
	}
}

func TestRefusesAnotherFormat(t *testing.T) {
	onEachRedis(t, Options{}, func(f fixture) {
		f.equal(f.redis.GetSet(f.Context(), formatKey, "99").Val(), format)
		err := New(f.redis, Options{}).Open(f.Context(), []string{agent})
		f.equal(fault.Final(err), true)
		testkit.Contains(f, err.Error(), "format 99")
	})
}

func TestMinReplicasHoldsForADuplicateToo(t *testing.T) {
	t.Parallel()
	master := testkit.StartRedis(t, "--appendonly", "no", "--repl-diskless-sync-delay", "0")
	f := open(t, "standalone", master.URL(), Options{MinReplicas: 1})
	trigger := []*sessionv1.Admission{message("a", turn, "")}
	for range 2 {
		_, err := f.Admit(t.Context(), agent, nil, trigger)
		f.equal(fault.Is(err, fault.Unavailable), true)
	}

	host, port, _ := net.SplitHostPort(master.Address)
	testkit.StartRedis(t, "--replicaof", host, port).Await(t, "Finished with success")
	testkit.Eventually(t, "the replica confirms", func() bool {
		results, err := f.Admit(t.Context(), agent, nil, trigger)
		return err == nil && results[0].GetDuplicate()
	})
	testkit.Must(t, f.CheckDurable(t.Context()))
}

func TestAcknowledgedWorkSurvivesAKilledRedis(t *testing.T) {
	t.Parallel()
	server := testkit.StartRedis(t, "--appendfsync", "always")
	f := open(t, "standalone", server.URL(), Options{})
	f.admit(message("a", turn, "kept"))
	server.Restart()
	testkit.Eventually(t, "Redis is back", func() bool { return f.Ping(t.Context()) == nil })
	f.equal(texts(f.claim(turnQueue)), []string{"kept"})
}

// lifecycle takes a turn from its message to its delivery and its expiry.
func (f fixture) lifecycle() {
	f.admit(about(routed(message("a", turn, "hello"), "notes"), "triggered", 1))
	events := f.watch("a", 3)
	f.finish(f.claim(turnQueue), reply("done"))
	f.finish(f.claim("notes"), reply(""))
	f.equal(kindOf(testkit.Receive(f, events)), "delivered")
	testkit.Must(f, f.CheckDurable(f.Context()))
	_, err := f.Expire(f.Context(), []string{agent}, 0)
	testkit.Must(f, err)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	open(t, "cluster", testkit.StartCluster(t, 1)[0].URL(), Options{}).lifecycle()
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	_, url := testkit.StartSentinel(t, testkit.StartRedis(t))
	open(t, "sentinel", url, Options{}).lifecycle()
}

func TestDevKeepsOutOfProductionsRedis(t *testing.T) {
	onEachRedis(t, Options{Dev: true}, func(f fixture) {
		testkit.Must(f, New(f.redis, Options{Dev: true}).Open(f.Context(), []string{agent}))
		testkit.Must(f, New(f.redis, Options{}).Open(f.Context(), []string{agent}))
		err := New(f.redis, Options{Dev: true}).Open(f.Context(), []string{agent})
		f.equal(fault.Final(err), true)
		testkit.Contains(f, err.Error(), "unset REDIS_URL")
	})
}
