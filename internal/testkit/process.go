// Package testkit starts the real things that tests run against: Redis, other
// programs, and servers on loopback. Each ends with its test.
package testkit

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen.
const Patience = 45 * time.Second

// Require returns a program's path. Without it the test is skipped, or in CI fails.
func Require(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	switch {
	case err == nil:
	case os.Getenv("CI") == "true":
		t.Fatalf("%s is needed in CI: %v", program, err)
	default:
		t.Skipf("%s is not on PATH", program)
	}
	return path
}

// FreeAddress returns an unused loopback address. Its port is below those that
// the system hands out, so that no outgoing connection takes it meanwhile.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 10_000+rand.IntN(22_000))
		// The UDP port of the same number reserves it against other tests, in any process.
		reservation, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = reservation.Close() })
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); err == nil {
			Must(t, listener.Close())
			return address
		}
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains fails the test for each part that the text lacks.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// Lacks fails the test for each part that the text has.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

// Receive returns the next value from a channel, or ends the test.
func Receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(Patience):
		t.Fatal("nothing came in time")
		panic("unreachable")
	}
}

// Eventually waits for a state that announces itself in no other way.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Output collects what is written to it, from any goroutine.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

// NewOutput returns an Output that is shown if the test fails.
func NewOutput(t testing.TB, name string) *Output {
	out := &Output{}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("output of %s:\n%s", name, out)
		}
	})
	return out
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// Await waits until the text has been written.
func (o *Output) Await(t testing.TB, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("the output has %q", text), func() bool { return strings.Contains(o.String(), text) })
}

// Process is a running program.
type Process struct {
	*Output
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a program with only the given variables, and kills it when the test ends.
func Start(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	// It outlives the test's context, so that what depends on it can stop first.
	ctx := context.WithoutCancel(t.Context())
	p := &Process{Output: NewOutput(t, program), t: t, cmd: exec.CommandContext(ctx, program, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = t.TempDir(), append([]string{"PATH=" + os.Getenv("PATH")}, env...), p.Output, p.Output
	Must(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // Wait returns the exit code.
	}()
	t.Cleanup(p.Kill)
	return p
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) { Must(p.t, p.cmd.Process.Signal(signal)) }

// Kill is kill -9. It returns when the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may be gone already.
	<-p.exited
}

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	Receive(p.t, p.exited)
	return p.cmd.ProcessState.ExitCode()
}
