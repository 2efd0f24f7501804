package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

const (
	// PagerDuty retries for 48 hours.
	rememberFor     = 72 * time.Hour
	defaultPriority = 3

	turnQueue = "turns"
	// A work id tells its kind, so that a result can be encoded without a read.
	turnPrefix = "turn_"
	jobPrefix  = "job_"
	taskPrefix = "task_"
)

// Admit stores messages and queues the work that they start, in one write. Limits may be nil.
func (s *Store) Admit(ctx context.Context, agent string, limits *configv1.Limits, admissions []*sessionv1.Admission) ([]*sessionv1.Admitted, error) {
	args := with(rememberFor, limits.GetBacklog(), limits.GetTurnsPerSessionPerHour(),
		postponed("the session has reached turns_per_session_per_hour, so this turn waits for the hour to pass, or for a caller's message"),
		&sessionv1.Event{Kind: &sessionv1.Event_TurnEnded{TurnEnded: &sessionv1.TurnEnded{
			Outcome: sessionv1.Outcome_OUTCOME_CANCELED, Reason: "dropped, since the incident was resolved before it began",
		}}})
	for _, admission := range admissions {
		args.addAdmission(admission)
	}
	reply, err := s.runDurably(ctx, s.scripts.admit, agent, args)
	if err != nil {
		return nil, err
	}
	var results []*sessionv1.Admitted
	for reply.more() {
		results = append(results, reply.list().admitted())
	}
	return results, reply.err()
}

// admitted reads what admit_once returned.
func (r *reader) admitted() *sessionv1.Admitted {
	verdict, outcome := r.string(), r.string()
	if verdict == "refused" {
		return &sessionv1.Admitted{Refusal: refusal(outcome), BacklogFull: strings.HasSuffix(outcome, "_full")}
	}
	result := &sessionv1.Admitted{Duplicate: verdict == "duplicate", Answer: verdict == "answer"}
	sequence, rest, _ := strings.Cut(outcome, " ")
	result.Sequence = r.parse(sequence)
	result.WorkId, rest, _ = strings.Cut(rest, " ")
	result.Key, result.TaskId, _ = strings.Cut(rest, " ")
	return result
}

// refusal words why a message was not stored.
func refusal(why string) string {
	switch why {
	case "backlog_full":
		return "the agent's backlog is full; send it again later"
	case "session_full":
		return "too many messages are waiting in this session; send it again later"
	case "no_task":
		return "there is no such task"
	case "task_ended":
		return "the task has ended"
	case "paused":
		return "new messages are unavailable while the task is paused"
	case "skipped_in_rehearsal":
		return "the agent is unavailable in rehearsal"
	default:
		return "the task has been " + why + ", so its conversation is read-only"
	}
}

// addAdmission appends what take_admission reads.
func (a *arguments) addAdmission(admission *sessionv1.Admission) {
	message := admission.GetMessage()
	digest := sha256.Sum256([]byte(message.GetSource() + "\x00" + message.GetId()))
	event := &sessionv1.Event{Trace: admission.GetTrace(), Kind: &sessionv1.Event_Message{Message: message}}
	action := wire.Word(message.GetAction())
	workID, queue := turnPrefix+randomID(), turnQueue
	if message.GetAction() == sessionv1.Action_ACTION_JOB {
		workID, queue = jobPrefix+randomID(), admission.GetQueue()
	}
	priority := admission.GetPriority()
	if !admission.GetOwnTurn() {
		priority = cmp.Or(priority, defaultPriority)
	}
	a.add(base64.RawURLEncoding.EncodeToString(digest[:18]), admission.GetKey(), event, action,
		workID, queue, priority-defaultPriority, message.GetAction() == sessionv1.Action_ACTION_TURN || admission.GetPriority() != 0,
		!admission.GetOwnTurn() && admission.GetTask() == nil, started(message.GetActor()), admission.GetTrace(),
		admission.GetRoute() != nil, strings.Join(admission.GetRoute().GetQueues(), " "))
	a.addTask(admission)
	a.addAnswer(admission, event)
	if admission.GetFindable() {
		a.add(messageName + message.GetId())
	} else {
		a.add("")
	}
	a.addAttempt(admission.GetAttempt())
	a.addUpdate(admission.GetUpdate())
}

func (a *arguments) addTask(admission *sessionv1.Admission) {
	task := admission.GetTask()
	if task == nil || admission.GetMessage().GetAction() != sessionv1.Action_ACTION_TURN {
		a.add("", false, "", "")
		return
	}
	a.add(cmp.Or(task.GetId(), taskPrefix+randomID()), task.GetId() == "", task.GetCaller(), task.GetConversation())
}

// addAnswer adds the event as it is stored if a recorded message turns out to be
// an answer. Only the script knows, and it cannot change an event.
func (a *arguments) addAnswer(admission *sessionv1.Admission, event *sessionv1.Event) {
	action := admission.GetMessage().GetAction()
	if !admission.GetMayAnswer() || action != sessionv1.Action_ACTION_RECORD {
		a.add(admission.GetMayAnswer() && action == sessionv1.Action_ACTION_TURN, "")
		return
	}
	answer := proto.CloneOf(event)
	answer.GetMessage().Action, answer.GetMessage().Reason = sessionv1.Action_ACTION_TURN, "it answers the agent's question"
	a.add(true, answer)
}

func started(actor *sessionv1.Actor) *sessionv1.Event {
	return &sessionv1.Event{Kind: &sessionv1.Event_TurnStarted{TurnStarted: &sessionv1.TurnStarted{Actor: actor}}}
}
