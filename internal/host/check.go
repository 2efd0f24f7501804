package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/incidentmesh/incidentmesh/internal/telemetry"
)

// Severity says how much a finding matters.
type Severity string

// Only a Failure makes a check fail.
const (
	OK      Severity = "ok"
	Warning Severity = "warning"
	Failure Severity = "error"
)

// Finding is one result of a check.
type Finding struct {
	Severity Severity `json:"severity"`
	// Subject is what was looked at, such as "responder/pagerduty".
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// Findingf formats a finding of this severity.
func (s Severity) Findingf(subject, format string, args ...any) Finding {
	return Finding{Severity: s, Subject: subject, Message: fmt.Sprintf(format, args...)}
}

// Inspect builds the services as Run would, starts none, and passes each to look.
func Inspect(options Options, specs []Spec, look func(*Env, Service) error) (err error) {
	p := &process{options: options}
	defer func() { err = errors.Join(err, p.stop()) }()
	if err := p.build(specs, &telemetry.Tracing{}, telemetry.NoMetrics()); err != nil {
		return err
	}
	for _, m := range p.members {
		err = errors.Join(err, look(m.env, m.service))
	}
	return err
}

// Check asks each service for its findings. The error is what would have stopped the start.
func Check(ctx context.Context, options Options, live bool, specs ...Spec) (findings []Finding, err error) {
	err = Inspect(options, specs, func(env *Env, service Service) error {
		for _, finding := range service.Check(ctx, live) {
			finding.Message = env.Redactor.String(finding.Message)
			findings = append(findings, finding)
		}
		return nil
	})
	return findings, err
}

// warn logs what a check would find without the network, such as a secret that is not set.
func (m *member) warn(ctx context.Context) {
	if m.env.Dev {
		return // It runs without secrets.
	}
	for _, finding := range m.service.Check(ctx, false) {
		if finding.Severity != OK {
			m.env.Logger.WarnContext(ctx, "a setting needs attention", "subject", finding.Subject, "problem", finding.Message)
		}
	}
}
