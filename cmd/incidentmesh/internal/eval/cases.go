// Package eval plays saved incidents through the real rules and agent, in a mesh of
// its own that posts nothing and approves nothing, and checks what came of them.
package eval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

const alertsFile = "alerts.json"

// Case is a folder of saved events, with what is expected of them.
type Case struct {
	Name string

	steps  []step
	alerts []pagerduty.Alert
	expect []expectation
}

// A step is one event: a PagerDuty delivery with its incident, or one from an export.
type step struct {
	at       time.Time
	delivery []byte
	incident pagerduty.Incident
	exported *ingressv1.ReplayRequest
}

// Export is a session with its log, as `sessions export` writes it.
type Export struct {
	Session json.RawMessage   `json:"session"`
	Events  []json.RawMessage `json:"events"`
}

// Load returns a case for each folder at or below dir that has saved events.
func Load(dir string) (cases []*Case, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case path != dir && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		}
		c, err := loadCase(path)
		if c != nil {
			cases = append(cases, c)
		}
		return err
	})
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("%s has no folder with saved events; `pagerduty replay --out` and `sessions export` write them", dir)
	}
	return cases, err
}

func loadCase(dir string) (*Case, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	c := &Case{Name: filepath.ToSlash(dir)}
	for _, entry := range entries {
		name := strings.TrimSuffix(strings.ToLower(entry.Name()), ".txt") // Some editors add it unasked.
		if entry.IsDir() || strings.HasPrefix(name, ".") || !slices.Contains([]string{".json", ".cel"}, filepath.Ext(name)) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err == nil {
			err = c.addFile(name, text.Decode(data))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, entry.Name()), err)
		}
	}
	switch {
	case len(c.steps) == 0 && len(c.expect) > 0:
		return nil, fmt.Errorf("%s has expectations, but no saved events", dir)
	case len(c.steps) == 0:
		return nil, nil
	case len(c.expect) == 0:
		c.expect, err = parseExpectations(defaultExpectation)
	}
	slices.SortStableFunc(c.steps, func(a, b step) int { return a.at.Compare(b.at) })
	return c, err
}

func (c *Case) addFile(name string, data []byte) error {
	if filepath.Ext(name) == ".cel" {
		more, err := parseExpectations(string(data))
		c.expect = append(c.expect, more...)
		return err
	}
	var file struct {
		Export
		pagerduty.Webhook
		Alerts []pagerduty.Alert
	}
	err := wire.Unmarshal(data, &file)
	switch malformed, isMalformed := errors.AsType[*json.SyntaxError](err); {
	case isMalformed:
		return fmt.Errorf("line %d: %w", bytes.Count(data[:max(malformed.Offset-1, 0)], []byte("\n"))+1, err)
	case err != nil:
		return err
	case name == alertsFile && file.Alerts != nil:
		c.alerts = file.Alerts
	case file.Session != nil:
		return c.addExport(file.Export)
	case file.Event.EventType != "":
		at := wire.Time(file.Event.OccurredAt)
		if at == nil {
			return fmt.Errorf("event.occurred_at is %q, and the order of events needs a time such as 2027-01-02T03:04:05Z", file.Event.OccurredAt)
		}
		s := step{at: at.AsTime(), delivery: data}
		if kind, _ := pagerduty.LookUp(file.Event.EventType); kind.Family == pagerduty.FamilyIncident {
			_ = wire.Unmarshal(file.Event.Data, &s.incident) // The mesh says what is wrong with it.
		}
		c.steps = append(c.steps, s)
	default:
		return fmt.Errorf("it is not a PagerDuty v3 delivery, an exported session, or %s with a list of alerts", alertsFile)
	}
	return nil
}

// addExport takes the events that came from the incident's source and met its rules.
func (c *Case) addExport(export Export) error {
	decoder, session := protojson.UnmarshalOptions{DiscardUnknown: true}, &sessionv1.Session{}
	if err := decoder.Unmarshal(export.Session, session); err != nil {
		return err
	}
	if session.GetIncident() == nil {
		return errors.New("the session has no incident, so nothing in it would meet a rule")
	}
	status := "triggered"
	for _, raw := range export.Events {
		event := &sessionv1.Event{}
		if err := decoder.Unmarshal(raw, event); err != nil {
			return err
		}
		message := event.GetMessage()
		skippedUnseen := message.GetAction() == sessionv1.Action_ACTION_SKIP && !strings.HasPrefix(message.GetReason(), "rule ")
		if message.GetSource() != session.GetIncident().GetChannel() || skippedUnseen {
			continue
		}
		switch kind := strings.TrimPrefix(message.GetType(), "incident."); kind {
		case "acknowledged", "resolved", "merged":
			status = kind
		case "triggered", "reopened", "unacknowledged":
			status = "triggered"
		}
		// Only the last state of the incident is kept.
		incident := proto.CloneOf(session.GetIncident())
		incident.Status = status
		c.steps = append(c.steps, step{at: event.GetTime().AsTime(), exported: &ingressv1.ReplayRequest{
			Message: message, Update: &sessionv1.IncidentUpdate{Incident: incident, Alerts: session.GetAlerts(), AsOf: event.GetTime()},
		}})
	}
	return nil
}
