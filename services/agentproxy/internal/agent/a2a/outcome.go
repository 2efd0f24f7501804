package a2a

import (
	"cmp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// outcomeOf returns how a task ended. While it has not, the result has only the
// text so far, and ended is false.
func outcomeOf(task *a2a.Task) (turn *sessionv1.TurnEnded, ended bool) {
	var artifacts []string
	for _, artifact := range task.Artifacts {
		if artifact != nil {
			// A streaming agent leaves one part for each chunk, cut anywhere.
			artifacts = append(artifacts, textOf(artifact.Parts, ""))
		}
	}
	reply, said := paragraphs(artifacts...), messageText(task.Status.Message)
	switch task.Status.State {
	case a2a.TaskStateCompleted:
		return completed(cmp.Or(reply, said)), true
	case a2a.TaskStateInputRequired:
		return &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_NEEDS_HUMAN, Reply: paragraphs(said, reply)}, true
	case a2a.TaskStateAuthRequired:
		return &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_NEEDS_HUMAN, Reason: "it needs authorization", Reply: paragraphs(said, reply)}, true
	case a2a.TaskStateCanceled:
		return &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_CANCELED, Reason: said, Reply: reply}, true
	case a2a.TaskStateFailed:
		return &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_FAILED, Reason: cmp.Or(said, "its task failed"), Reply: reply}, true
	case a2a.TaskStateRejected:
		return &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_FAILED, Reason: strings.TrimSpace("it rejected the task. " + said), Reply: reply}, true
	default:
		return &sessionv1.TurnEnded{Reply: reply}, false
	}
}

func completed(reply string) *sessionv1.TurnEnded {
	return &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_COMPLETED, Reply: reply}
}

func messageText(message *a2a.Message) string {
	if message == nil {
		return ""
	}
	return textOf(message.Parts, "\n\n")
}

// textOf joins the text parts, and ignores data and files.
func textOf(parts a2a.ContentParts, separator string) string {
	var texts []string
	for _, part := range parts {
		if part != nil && part.Text() != "" {
			texts = append(texts, part.Text())
		}
	}
	return strings.TrimSpace(strings.Join(texts, separator))
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}
