package a2a

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/a2aparts"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

// For this long after an answer, a task that shows the same question has not read it yet.
const staleFor = 15 * time.Second

// A question is the continuation of a turn that ended by asking.
type question struct {
	Task a2a.TaskID `json:"task"`
	// Status is the fingerprint of the status that asked.
	Status string       `json:"status"`
	HITL   hitlQuestion `json:"hitl,omitzero"`
}

func questionOf(turn *agent.Turn) (q question) {
	_ = json.Unmarshal(turn.GetResumes().GetContinuation(), &q) // With none, the turn starts a task.
	return q
}

func fingerprint(status a2a.TaskStatus) string {
	encoded, _ := json.Marshal(status) // It came from JSON.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
}

func (r *run) ended() bool { return r.direct != nil || r.settled(r.task.Status) }

func (r *run) settled(status a2a.TaskStatus) bool {
	if status.State == a2a.TaskStateInputRequired || status.State == a2a.TaskStateAuthRequired {
		return fingerprint(status) != r.question.Status || time.Since(r.sent) > staleFor
	}
	return status.State.Terminal()
}

// reply is the text of the artifacts so far.
func (r *run) reply() string {
	var texts []string
	for _, artifact := range r.task.Artifacts {
		// A streaming agent leaves one part for each chunk, cut anywhere.
		texts = append(texts, a2aparts.Text(artifact.Parts, ""))
	}
	return agent.Paragraphs(texts...)
}

// outcome returns how the task ended.
func (r *run) outcome() *sessionv1.TurnEnded {
	reply, message := strings.TrimSpace(r.reply()), cmp.Or(r.direct, r.task.Status.Message)
	said := messageText(message)
	ended := &sessionv1.TurnEnded{Reply: reply, Direct: r.task.ID == "" && r.direct != nil}
	for _, artifact := range r.task.Artifacts {
		ended.Attachments = append(ended.Attachments, a2aparts.Attachments(artifact.Parts)...)
	}
	if message != nil {
		ended.Attachments = append(ended.Attachments, a2aparts.Attachments(message.Parts)...)
	}
	switch state := r.task.Status.State; {
	case r.direct != nil, state == a2a.TaskStateCompleted:
		ended.Outcome, ended.Reply = sessionv1.Outcome_OUTCOME_COMPLETED, cmp.Or(reply, said)
	case state == a2a.TaskStateCanceled:
		ended.Outcome, ended.Reason = sessionv1.Outcome_OUTCOME_CANCELED, said
	case state == a2a.TaskStateFailed:
		ended.Outcome, ended.Reason = sessionv1.Outcome_OUTCOME_FAILED, cmp.Or(said, "its task failed")
	case state == a2a.TaskStateRejected:
		ended.Outcome, ended.Reason = sessionv1.Outcome_OUTCOME_FAILED, strings.TrimSpace("it rejected the task. "+said)
	default:
		// The question comes first, so that no cut can lose it.
		ended.Outcome, ended.Reply = sessionv1.Outcome_OUTCOME_NEEDS_HUMAN, agent.Paragraphs(said, reply)
		asked := question{Task: r.task.ID, Status: fingerprint(r.task.Status)}
		asked.HITL, ended.Approval = readHITL(message, r.turn)
		ended.Continuation, _ = json.Marshal(asked)
		if state == a2a.TaskStateAuthRequired {
			ended.Reason = "it needs authorization"
		}
	}
	return ended
}

func messageText(message *a2a.Message) string {
	if message == nil {
		return ""
	}
	return strings.TrimSpace(a2aparts.Text(message.Parts, "\n\n"))
}
