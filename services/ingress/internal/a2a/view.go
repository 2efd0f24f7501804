package a2a

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/a2aparts"
	"github.com/incidentmesh/incidentmesh/internal/approval"
)

// states has A2A's name for each of session's, in their order.
func states() []a2a.TaskState {
	return []a2a.TaskState{
		a2a.TaskStateUnspecified, a2a.TaskStateSubmitted, a2a.TaskStateWorking, a2a.TaskStateInputRequired,
		a2a.TaskStateCompleted, a2a.TaskStateFailed, a2a.TaskStateCanceled,
	}
}

func stateOf(task *sessionv1.Task) a2a.TaskState { return states()[task.GetState()] }

// settled is true once the task has ended, or waits for an answer.
func settled(task *sessionv1.Task) bool {
	return task.GetState() >= sessionv1.TaskState_TASK_STATE_WAITING
}

func lastEvent(task *sessionv1.Task) *sessionv1.Event {
	return task.GetEvents()[len(task.GetEvents())-1]
}

func infoOf(task *sessionv1.Task) a2a.TaskInfo {
	return a2a.TaskInfo{TaskID: a2a.TaskID(task.GetId()), ContextID: task.GetConversation()}
}

// viewOf returns a task as A2A has it, with at most so much history if a length is given.
func (c *call) viewOf(task *sessionv1.Task, historyLength *int) *a2a.Task {
	info := infoOf(task)
	view := &a2a.Task{ID: info.TaskID, ContextID: info.ContextID, Status: statusOf(task)}
	for _, event := range task.GetEvents() {
		switch message := event.GetMessage(); {
		case message != nil:
			view.History = append(view.History, &a2a.Message{
				ID: cmp.Or(message.GetCallerId(), message.GetId()), TaskID: info.TaskID, ContextID: info.ContextID, Role: a2a.MessageRoleUser,
				Parts: a2aparts.Parts(message.GetText(), message.GetAttachments()),
			})
		case asks(event):
			view.History = append(view.History, statusMessage(task, event))
		default:
			view.Artifacts = append(view.Artifacts, artifactsOf(event)...)
		}
	}
	if forSolidPing(task) {
		historyLength = cmp.Or(historyLength, new(0))
		c.fitSolidPing(task, view)
	}
	if historyLength != nil {
		view.History = view.History[max(0, len(view.History)-*historyLength):]
	}
	return view
}

func asks(end *sessionv1.Event) bool {
	return end.GetTurnEnded().GetOutcome() == sessionv1.Outcome_OUTCOME_NEEDS_HUMAN
}

func statusOf(task *sessionv1.Task) a2a.TaskStatus {
	status := a2a.TaskStatus{State: stateOf(task), Timestamp: new(task.GetUpdatedAt().AsTime())}
	if end := lastEvent(task); settled(task) && (asks(end) || end.GetTurnEnded().GetReason() != "") {
		status.Message = statusMessage(task, end)
	}
	return status
}

// statusMessage is a turn's question, or why it did not finish.
func statusMessage(task *sessionv1.Task, end *sessionv1.Event) *a2a.Message {
	info, ended := infoOf(task), end.GetTurnEnded()
	if request := ended.GetApproval(); request != nil {
		how := approval.ByCommand(request.GetCode())
		if !forSolidPing(task) { // It shows a comment, and sends no answer back.
			how = approval.ByText("message on this task", request.GetCode()) + " " + how
		}
		return agentMessage(info, end, strings.TrimSpace(approval.Request(request, how)+"\n\n"+ended.GetReply()), nil)
	}
	if asks(end) {
		return agentMessage(info, end, cmp.Or(ended.GetReply(), ended.GetReason(), "The agent is waiting for an answer."), ended.GetAttachments())
	}
	return agentMessage(info, end, ended.GetReason(), nil)
}

func agentMessage(info a2a.TaskInfo, event *sessionv1.Event, text string, attachments []*sessionv1.Attachment) *a2a.Message {
	return &a2a.Message{
		ID: fmt.Sprint(event.GetWorkId(), "-", event.GetSequence()), TaskID: info.TaskID, ContextID: info.ContextID,
		Role: a2a.MessageRoleAgent, Parts: a2aparts.Parts(text, attachments),
	}
}

// directReply is the answer of an agent that made no task.
func (c *call) directReply(task *sessionv1.Task) *a2a.Message {
	end := lastEvent(task)
	reply := agentMessage(a2a.TaskInfo{ContextID: task.GetConversation()}, end, end.GetTurnEnded().GetReply(), end.GetTurnEnded().GetAttachments())
	if forSolidPing(task) {
		reply.Parts = c.asComment(task, reply.Parts)
	}
	return reply
}

// artifactsOf has a turn's reply as one part, under the turn's id, and then its attachments.
func artifactsOf(end *sessionv1.Event) []*a2a.Artifact {
	var artifacts []*a2a.Artifact
	if reply := end.GetTurnEnded().GetReply(); reply != "" {
		artifacts = append(artifacts, replyArtifact(end, reply))
	}
	for i, attachment := range end.GetTurnEnded().GetAttachments() {
		artifacts = append(artifacts, &a2a.Artifact{
			ID: a2a.ArtifactID(fmt.Sprint(end.GetWorkId(), "-", i+1)), Name: attachment.GetName(), Parts: a2a.ContentParts{a2aparts.Part(attachment)},
		})
	}
	return artifacts
}

func replyArtifact(event *sessionv1.Event, text string) *a2a.Artifact {
	return &a2a.Artifact{ID: a2a.ArtifactID(event.GetWorkId()), Name: "reply", Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
}
