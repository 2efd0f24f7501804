package testkit

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

// Redis is a real redis-server with a folder of its own.
type Redis struct {
	*Process
	Address string
	args    []string
}

// StartRedis starts redis-server with an append-only file. Later arguments override that.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	r := &Redis{Address: FreeAddress(t)}
	_, port, err := net.SplitHostPort(r.Address)
	Must(t, err)
	r.args = append([]string{"--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", "", "--appendonly", "yes"}, args...)
	r.start(t)
	return r
}

func (r *Redis) start(t testing.TB) {
	t.Helper()
	r.Process = Start(t, nil, Require(t, "redis-server"), r.args...)
	r.Await(t, "Ready to accept connections")
}

// Restart kills the server, and starts it again on the same port and files.
func (r *Redis) Restart() {
	r.Kill()
	r.start(r.t)
}

// URL is the value for REDIS_URL.
func (r *Redis) URL() string { return "redis://" + r.Address }

// EmbeddedRedis returns the URL of the Redis that `dev` embeds.
func EmbeddedRedis(t testing.TB) string { return "redis://" + miniredis.RunT(t).Addr() }

// AnyRedis returns the URL of a real Redis, or of an embedded one on a machine
// that has none and is not CI.
func AnyRedis(t testing.TB) string {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("CI") != "true" {
		return EmbeddedRedis(t)
	}
	return StartRedis(t).URL()
}

// Client returns a client that is closed when the test ends.
func (r *Redis) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: r.Address})
	r.t.Cleanup(func() { _ = client.Close() })
	return client
}

// StartCluster starts masters that share the slots evenly.
func StartCluster(t testing.TB, masters int) (nodes []*Redis) {
	t.Helper()
	const slots = 16384
	for i := range masters {
		_, busPort, _ := net.SplitHostPort(FreeAddress(t))
		node := StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-announce-ip", "127.0.0.1", "--appendfsync", "always")
		Must(t, node.Client().ClusterAddSlotsRange(t.Context(), i*slots/masters, (i+1)*slots/masters-1).Err())
		for _, other := range nodes {
			host, port, _ := net.SplitHostPort(node.Address)
			Must(t, other.Client().Do(t.Context(), "cluster", "meet", host, port, busPort).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		client := node.Client()
		Eventually(t, "the cluster is up", func() bool { return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	return nodes
}

// StartSentinel watches a master, and returns the process and the value for REDIS_URL.
func StartSentinel(t testing.TB, master *Redis) (sentinel *Process, url string) {
	t.Helper()
	address, config := FreeAddress(t), filepath.Join(t.TempDir(), "sentinel.conf")
	_, port, _ := net.SplitHostPort(address)
	Must(t, os.WriteFile(config, fmt.Appendf(nil, "bind 127.0.0.1\nport %s\nsentinel monitor mesh %s 1\nsentinel down-after-milliseconds mesh 3000\nsentinel failover-timeout mesh 5000\n",
		port, strings.Replace(master.Address, ":", " ", 1)), 0o600))
	sentinel = Start(t, nil, Require(t, "redis-server"), config, "--sentinel")
	sentinel.Await(t, "+monitor")
	return sentinel, "redis://" + address + "?master_name=mesh"
}
