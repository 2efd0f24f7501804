package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/redis/go-redis/v9"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

const (
	signingSecret = "signing-secret-of-the-benchmark"
	token         = "token-of-the-benchmark"
	senders       = 64
)

// The pipelines that can stand between the senders and the upstreams.
const (
	peer  = "BullMQ"
	limit = "no storage"
	serve = "serve"
	apart = "four processes"
)

func services() []string { return []string{"session", "writeback", "agentproxy", "ingress"} }

// A stack is one pipeline, with a Redis and upstreams of its own.
type stack struct {
	*upstream
	dir, url  string
	redis     *redis.Client
	client    *http.Client
	server    *exec.Cmd
	processes []*exec.Cmd
	readyIn   time.Duration
	// How many incidents have been triggered.
	sent int
}

// freeAddresses returns loopback addresses that differ, since all are held until the last is found.
func freeAddresses(names ...string) map[string]string {
	addresses := map[string]string{}
	for _, name := range names {
		listener := get(new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0"))
		defer func() { must(listener.Close()) }()
		addresses[name] = listener.Addr().String()
	}
	return addresses
}

// start runs a pipeline. Agent is the mesh's agent in YAML, in which $UPSTREAM is the mocks' URL.
func start(pipeline, agent string) *stack {
	mocks, addresses := startUpstream(), freeAddresses(append(services(), "http", "redis")...)
	listen, redisAddress := addresses["http"], addresses["redis"]
	s := &stack{
		upstream: mocks, dir: get(os.MkdirTemp("", "incidentmesh-bench")), url: "http://" + listen,
		redis:  redis.NewClient(&redis.Options{Addr: redisAddress}),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}},
	}
	_, port, _ := net.SplitHostPort(redisAddress)
	s.server = s.spawn(nil, "redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", s.dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always")
	await("Redis is up", func() bool {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", redisAddress)
		return err == nil && conn.Close() == nil
	})

	config := filepath.Join(s.dir, "incidentmesh.yaml")
	must(os.WriteFile(config, fmt.Appendf(nil, "public_url: %s\nagents: {responder: {%s, channels: {pagerduty: {deliver_replies: true, self_user_ids: [PBOT]}}}}",
		s.url, strings.ReplaceAll(agent, "$UPSTREAM", s.URL)), 0o600))
	env := []string{
		"LISTEN=" + listen, "UPSTREAM=" + s.URL, "REDIS_URL=redis://" + redisAddress,
		"PAGERDUTY_WEBHOOK_SECRET=" + signingSecret, "PAGERDUTY_TOKEN=key-of-the-benchmark", "PAGERDUTY_API_BASE_URL=" + s.URL,
		"INCIDENTMESH_CONFIG=" + config, "INCIDENTMESH_SECRETS_DIR=" + s.dir, "INCIDENTMESH_LISTEN=" + listen, "INCIDENTMESH_TOKEN=" + token, "INCIDENTMESH_LOG_LEVEL=error",
	}
	began := time.Now()
	switch pipeline {
	case peer:
		s.processes = append(s.processes, s.spawn(env, "node", "bench/peer/peer.js"))
	case limit:
		s.processes = append(s.processes, s.spawn(env, "bin/bench/limit"))
	case serve:
		s.processes = append(s.processes, s.spawn(env, "bin/incidentmesh", "serve"))
	case apart:
		env = append(env, "INCIDENTMESH_MESH_TOKEN=mesh-"+token, "INCIDENTMESH_SESSION_ADDR="+addresses["session"], "INCIDENTMESH_WRITEBACK_ADDR="+addresses["writeback"])
		for _, service := range services() {
			s.processes = append(s.processes, s.spawn(env, "bin/incidentmesh-"+service, "--grpc-listen", addresses[service]))
		}
	}
	await("it is ready", func() bool {
		answer, _ := egress.Exchange(s.client, s.request(http.MethodGet, "/readyz", nil))
		return answer.Status == http.StatusOK
	})
	s.readyIn = time.Since(began)
	return s
}

func (s *stack) spawn(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = append([]string{}, env...), os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(cmd.Start())
	return cmd
}

func (s *stack) stop() {
	for _, cmd := range append(s.processes, s.server) {
		must(cmd.Process.Kill())
		_ = cmd.Wait() // It was killed.
	}
	s.client.CloseIdleConnections()
	s.CloseClientConnections()
	s.Close()
	must(errors.Join(s.redis.Close(), os.RemoveAll(s.dir)))
}

func (s *stack) request(method, path string, body []byte) *http.Request {
	req := get(http.NewRequestWithContext(context.Background(), method, s.url+path, bytes.NewReader(body)))
	if strings.Contains(path, "/channels/") {
		req.Header.Set(pagerduty.SignatureHeader, pagerduty.Sign(signingSecret, body))
	} else {
		req.Header.Set("X-Api-Key", token)
	}
	return req
}

// call makes a request that must succeed.
func (s *stack) call(method, path string, body []byte) []byte {
	answer := get(egress.Exchange(s.client, s.request(method, path, body)))
	if answer.Status >= 300 {
		panic(fmt.Sprintf("%s %s got %d: %s", method, path, answer.Status, answer.Body))
	}
	return answer.Body
}

// chat makes a request whose answer must have the finding, since both chat protocols fail with a 200.
func (s *stack) chat(path string, body []byte) {
	if answer := s.call(http.MethodPost, path, body); !bytes.Contains(answer, []byte("nightly backup")) {
		panic(string(answer))
	}
}

func (s *stack) post(eventType string, incident int) {
	s.call(http.MethodPost, "/v1/channels/pagerduty", webhook(eventType, incident))
}

// trigger sends more incidents, as fast as they are taken.
func (s *stack) trigger(count int) {
	inParallel(senders, count, func(i int) { s.post("triggered", s.sent+i) })
	s.sent += count
}

// storm returns how long it takes until each of some more incidents has its note.
func (s *stack) storm(count int) time.Duration {
	began := time.Now()
	s.trigger(count)
	await("all have a note", func() bool { return s.noted() >= s.sent })
	return time.Since(began)
}

// usage returns the processes' resident MiB and the processor time that they have taken.
func usage(processes ...*exec.Cmd) (mib float64, busy time.Duration) {
	for _, cmd := range processes {
		stat := get(get(procfs.NewProc(cmd.Process.Pid)).Stat())
		mib, busy = mib+float64(stat.ResidentMemory())/(1<<20), busy+time.Duration(stat.CPUTime()*float64(time.Second))
	}
	return mib, busy
}
