package store

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// arguments are a script's ARGV. The first encoding error is kept for the end.
type arguments struct {
	values []any
	err    error
}

// with returns arguments that start with the values.
func with(values ...any) *arguments {
	args := &arguments{}
	args.add(values...)
	return args
}

// add appends values. A message goes as protobuf, and a duration in ms.
func (a *arguments) add(values ...any) {
	for _, value := range values {
		switch v := value.(type) {
		case proto.Message:
			encoded, err := proto.Marshal(v)
			value, a.err = encoded, cmp.Or(a.err, err)
		case time.Duration:
			value = v.Milliseconds()
		}
		a.values = append(a.values, value)
	}
}

// addUpdate appends what take_update reads.
func (a *arguments) addUpdate(update *sessionv1.IncidentUpdate) {
	incident, alerts := update.GetIncident(), update.GetAlerts()
	closed := isClosed(incident)
	var openOn string
	if !closed {
		openOn = incident.GetService().GetId()
	}
	alertKey := incident.GetAlertKey()
	if len(alerts) > 0 {
		alertKey = cmp.Or(alertKey, alerts[0].GetKey())
	}
	a.add(incident, update.GetAsOf().AsTime().UnixMilli(), incident.GetPartial(),
		closed, openOn, &sessionv1.IncidentUpdate{Alerts: alerts}, alertKey)
}

func isClosed(incident *sessionv1.Incident) bool {
	return incident.GetStatus() == "resolved" || incident.GetStatus() == "merged"
}

// reader takes a script's reply apart, value by value. Nested readers share the
// first error, so it is checked once, at the end.
type reader struct {
	values []any
	failed *error
}

func newReader(values []any) *reader { return &reader{values: values, failed: new(error)} }

func (r *reader) err() error { return *r.failed }
func (r *reader) more() bool { return len(r.values) > 0 }

func (r *reader) fail(err error) { *r.failed = cmp.Or(*r.failed, err) }

func (r *reader) next() any {
	if !r.more() {
		r.fail(errors.New("the reply of a script is too short"))
		return nil
	}
	value := r.values[0]
	r.values = r.values[1:]
	return value
}

func (r *reader) list() *reader {
	values, _ := r.next().([]any)
	return &reader{values: values, failed: r.failed}
}

func (r *reader) string() string {
	value, _ := r.next().(string)
	return value
}

func (r *reader) int() int64 {
	value := r.next()
	if number, isNumber := value.(int64); isNumber {
		return number
	}
	text, _ := value.(string)
	return r.parse(text)
}

func (r *reader) parse(text string) int64 {
	number, err := strconv.ParseInt(text, 10, 64)
	r.fail(err)
	return number
}

func (r *reader) flag() bool { return r.int() == 1 }

func (r *reader) milliseconds() time.Duration { return time.Duration(r.int()) * time.Millisecond }

// message decodes the next value into m, and reports whether there was one.
func (r *reader) message(m proto.Message) bool {
	encoded := r.string()
	r.fail(proto.Unmarshal([]byte(encoded), m))
	return encoded != ""
}

// entry reads what add_entry wrote, and returns the two numbers of its id.
func (r *reader) entry() (event *sessionv1.Event, major, minor int64) {
	entry := r.list()
	majorText, minorText, _ := strings.Cut(entry.string(), "-")
	stored := entry.list()
	value := func() *reader { stored.next(); return stored } // Skips the field's name.
	event = &sessionv1.Event{}
	value().message(event)
	event.Time = timestamppb.New(time.UnixMilli(value().int()))
	event.WorkId, event.Queue, event.Attempt = value().string(), value().string(), int32(value().int())
	value().next() // The role is for the scripts alone.
	// The first release wrote no task.
	if stored.more() {
		event.TaskId = value().string()
	}
	return event, r.parse(majorText), r.parse(minorText)
}

// event reads an entry of a session's log.
func (r *reader) event() *sessionv1.Event {
	event, sequence, _ := r.entry()
	event.Sequence = sequence
	return event
}

// events reads a list of entries that has the last first.
func (r *reader) events() (events []*sessionv1.Event) {
	for entries := r.list(); entries.more(); {
		events = append(events, entries.event())
	}
	slices.Reverse(events)
	return events
}

// session reads the values that view returned.
func (r *reader) session(agent string) *sessionv1.Session {
	session := &sessionv1.Session{
		Agent:        agent,
		Key:          r.string(),
		CreatedAt:    timestamppb.New(time.UnixMicro(r.int())),
		UpdatedAt:    timestamppb.New(time.UnixMilli(r.int())),
		LastSequence: r.int(),
		TurnState:    wire.Enum[sessionv1.TurnState](r.string()),
		Turns:        int32(r.int()),
		DeadLetters:  int32(r.int()),
		OpenQuestion: r.int(),
	}
	incident, alerts, lastTurn := &sessionv1.Incident{}, &sessionv1.IncidentUpdate{}, &sessionv1.Event{}
	if r.message(incident) {
		session.Incident = incident
	}
	incident.AlertKey = r.string()
	r.message(alerts)
	r.message(lastTurn)
	session.Alerts, session.LastTurn = alerts.GetAlerts(), lastTurn.GetTurnEnded()
	session.OpenApproval = r.string()
	task := &sessionv1.RunbookTask{}
	if r.message(task) {
		session.RunbookTask = task
	}
	task.State = wire.Enum[sessionv1.RunbookTaskState](r.string())
	session.EarlierOccurrences = int32(r.int())
	session.LastOutcome = wire.Enum[sessionv1.Outcome](r.string())
	return session
}
