package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/incidentmesh/incidentmesh/internal/telemetry"
)

// stopTimeout bounds each step of a shutdown that waits for others.
const stopTimeout = 5 * time.Second

// A process is the services that run together.
type process struct {
	options Options
	members []*member
	// Run last to first.
	cleanups []func() error
	// Takes the first error that should stop the process.
	fail context.CancelCauseFunc
}

type member struct {
	name    string
	env     *Env
	service Service
	// How the other members reach it.
	pipe *bufconn.Listener
}

// Run runs the services until ctx ends or one fails. List a service after those
// that it calls: they stop last to first, so each can finish what it began.
func Run(ctx context.Context, options Options, specs ...Spec) (err error) {
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	p := &process{options: options, fail: fail}
	defer func() { err = errors.Join(err, p.stop()) }()

	name := "incidentmesh"
	if len(specs) == 1 {
		name += "-" + specs[0].Name
	}
	tracing, tracingErr := telemetry.StartTracing(ctx)
	metrics, metricsErr := telemetry.StartMetrics(ctx, name)
	if err := errors.Join(tracingErr, metricsErr); err != nil {
		return fmt.Errorf("OTEL_* settings: %w", err)
	}
	buildErr := p.build(specs, tracing, metrics)
	// After build, so that the gauges are read a last time before their services are closed.
	p.onStop(func() error {
		flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		_ = errors.Join(tracing.Stop(flush), metrics.Stop(flush)) // A collector that is down is no reason to fail.
		return nil
	})
	if buildErr != nil {
		return buildErr
	}
	if err := errors.Join(p.serveGRPC(ctx), p.serveOps(ctx)); err != nil {
		return err
	}
	for _, m := range p.members {
		m.warn(ctx)
		// Each is stopped in its turn, not all at once when ctx ends.
		own, cancel := context.WithCancel(context.WithoutCancel(ctx))
		p.spawn(m.name, func() error { return m.service.Run(own) }, cancel)
	}
	<-running.Done()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

// build makes every service, and reports the problems of all of them at once.
func (p *process) build(specs []Spec, tracing *telemetry.Tracing, metrics *telemetry.Metrics) error {
	for _, spec := range specs {
		p.members = append(p.members, &member{name: spec.Name, env: newEnv(p.options, spec.Name, tracing, metrics), pipe: NewPipe()})
	}
	var problems []error
	for i, m := range p.members {
		p.onStop(func() error { m.env.Egress.Close(); return nil })
		var err error
		if m.env.SessionConn, err = p.connect(m.env, Session, p.options.SessionAddr); err != nil {
			return err
		}
		if m.env.WritebackConn, err = p.connect(m.env, Writeback, p.options.WritebackAddr); err != nil {
			return err
		}
		if m.env.AgentProxyConn, err = p.connect(m.env, AgentProxy, p.options.AgentProxyAddr); err != nil {
			return err
		}
		if m.service, err = specs[i].New(m.env); err != nil {
			// Services that share a setting find the same mistake in it.
			if !slices.ContainsFunc(problems, func(seen error) bool { return seen.Error() == err.Error() }) {
				problems = append(problems, err)
			}
			continue
		}
		p.onStop(m.service.Close)
	}
	return errors.Join(problems...)
}

// connect returns a connection to the named service: in memory if it is a
// member, and otherwise at its address.
func (p *process) connect(env *Env, name, addr string) (conn *grpc.ClientConn, err error) {
	if i := slices.IndexFunc(p.members, func(m *member) bool { return m.name == name }); i >= 0 {
		conn, err = env.DialPipe(p.members[i].pipe)
	} else {
		conn, err = env.dial(addr)
	}
	if err != nil {
		return nil, fmt.Errorf("the connection to %s: %w", name, err)
	}
	p.onStop(conn.Close)
	return conn, nil
}

// spawn runs a goroutine that the process interrupts and waits for when it stops.
func (p *process) spawn(name string, run func() error, interrupt func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(); err != nil {
			p.fail(fmt.Errorf("%s: %w", name, err))
		}
	}()
	p.onStop(func() error {
		interrupt()
		<-done
		return nil
	})
}

func (p *process) onStop(cleanup func() error) { p.cleanups = append(p.cleanups, cleanup) }

func (p *process) stop() error {
	var problems []error
	for _, cleanup := range slices.Backward(p.cleanups) {
		problems = append(problems, cleanup())
	}
	return errors.Join(problems...)
}

// ready reports why one of the services could not serve a call now.
func (p *process) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, m := range p.members {
		if err := m.service.Ready(ctx); err != nil {
			return err
		}
	}
	return nil
}
