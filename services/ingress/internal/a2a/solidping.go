package a2a

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/a2aparts"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

func forSolidPing(task *sessionv1.Task) bool {
	return slices.ContainsFunc(task.GetEvents(), func(e *sessionv1.Event) bool { return e.GetMessage().GetSource() == config.SolidPing })
}

// fitSolidPing leaves only what SolidPing posts. It gives up on an answer above 1 MiB.
func (c *call) fitSolidPing(task *sessionv1.Task, view *a2a.Task) {
	if status := view.Status.Message; status != nil {
		status.Parts = c.asComment(task, status.Parts)
	}
	view.Artifacts = slices.DeleteFunc(view.Artifacts, func(artifact *a2a.Artifact) bool { return a2aparts.Text(artifact.Parts, "") == "" })
	for _, artifact := range view.Artifacts {
		artifact.Parts = c.asComment(task, artifact.Parts)
	}
}

// asComment cuts the text where SolidPing would, and links to the rest.
func (c *call) asComment(task *sessionv1.Task, parts a2a.ContentParts) a2a.ContentParts {
	link := c.env.Config.ConsoleLink(c.agent, task.GetKey())
	return a2aparts.Parts(text.ClipWithLink(a2aparts.Text(parts, ""), config.SolidPingCommentBytes, link), nil)
}
