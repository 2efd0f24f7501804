package a2a

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/incidentmesh/incidentmesh/internal/a2aparts"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

// Some agents send a status message for every word.
const (
	maxProgressMessages = 100
	maxProgressBytes    = 4 << 10
)

// take folds what the agent sent into the task, and passes on what is new. The
// SDK's own fold refuses updates that real agents send.
func (r *run) take(ctx context.Context, event a2a.Event) error {
	var appended string
	r.aside = nil
	switch e := event.(type) {
	case *a2a.Message:
		if r.task.ID == "" {
			r.direct = e
			return nil
		}
		r.aside = e
		return r.logProgress(ctx, e)
	case *a2a.Task:
		r.task.Status, r.task.Artifacts = e.Status, slices.DeleteFunc(e.Artifacts, func(a *a2a.Artifact) bool { return a == nil })
	case *a2a.TaskStatusUpdateEvent:
		r.task.Status, r.question.Status = e.Status, "" // An update is never stale.
	case *a2a.TaskArtifactUpdateEvent:
		appended = r.addArtifact(e)
	default:
		return fault.New(fault.Refused, "the agent's answer is not valid A2A")
	}
	if r.task.ID = cmp.Or(r.task.ID, event.TaskInfo().TaskID); r.ended() {
		return nil
	}
	if err := r.saveID(ctx); err != nil {
		return err
	}
	if appended == "" {
		// Text that replaces what was shown has to wait for the end of the turn.
		if rest, continues := strings.CutPrefix(r.reply(), r.turn.Streamed()); continues {
			appended = rest
		}
	}
	if err := r.turn.Stream(ctx, appended); err != nil || r.task.Status.State != a2a.TaskStateWorking {
		return err
	}
	return r.logProgress(ctx, r.task.Status.Message)
}

// addArtifact returns the text that it adds to the end of the last artifact, if any.
func (r *run) addArtifact(update *a2a.TaskArtifactUpdateEvent) string {
	if update.Artifact == nil {
		return ""
	}
	artifacts := r.task.Artifacts
	switch i := slices.IndexFunc(artifacts, func(a *a2a.Artifact) bool { return a.ID == update.Artifact.ID }); {
	case i < 0:
		r.task.Artifacts = append(r.task.Artifacts, update.Artifact)
	case !update.Append:
		artifacts[i] = update.Artifact
	default:
		hadText := slices.ContainsFunc(artifacts[i].Parts, func(part *a2a.Part) bool { return part != nil && part.Text() != "" })
		artifacts[i].Parts = append(artifacts[i].Parts, update.Artifact.Parts...)
		if hadText && i == len(artifacts)-1 {
			return a2aparts.Text(update.Artifact.Parts, "")
		}
	}
	return ""
}

func (r *run) saveID(ctx context.Context) error {
	switch {
	case r.saved:
		return nil
	case r.task.ID == "":
		return fault.New(fault.Refused, "the agent answered with a task that has no id")
	}
	err := r.turn.SaveCheckpoint(ctx, []byte(r.task.ID))
	r.saved = err == nil
	return err
}

func (r *run) logProgress(ctx context.Context, message *a2a.Message) error {
	said := messageText(message)
	if said == "" || len(r.logged) >= maxProgressMessages || slices.Contains(r.logged, said) {
		return nil
	}
	r.logged = append(r.logged, said)
	return r.turn.Say(ctx, text.Clip(r.peer.redactor.String(said), maxProgressBytes))
}
