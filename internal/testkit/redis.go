package testkit

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/alicebob/miniredis/v2"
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
