package intake

import (
	"cmp"
	"context"
	"slices"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// attempt returns what a person's note says about an approval, or nil if it is not about one.
func (in *Intake) attempt(ctx context.Context, c Channel, key string, event *source.Event) (*sessionv1.Attempt, error) {
	if !event.MayAnswer || event.Skip != "" {
		return nil, nil
	}
	actor := event.Message.GetActor()
	decision := approval.Parse(event.Message.GetText(), actor)
	if decision == nil {
		return nil, nil
	}
	// Only PagerDuty has notes.
	settings, attempt := in.env.Config.GetAgents()[c.Agent].GetChannels().GetPagerduty(), &sessionv1.Attempt{Decision: decision}
	if settings.GetDeliverReplies() {
		attempt.AnswerTo = &sessionv1.Route{Queues: []string{config.PagerDutyQueue}}
	}
	approvers := slices.Clone(settings.GetApprovers())
	if i := slices.Index(approvers, "assignees"); i >= 0 {
		incident, err := in.Incident(ctx, c.Agent, key)
		if err != nil {
			return nil, err
		}
		approvers = slices.Delete(approvers, i, i+1)
		for _, assignee := range incident.GetAssignees() {
			approvers = append(approvers, assignee.GetId())
		}
	}
	if actor.GetId() == "" || !slices.Contains(approvers, actor.GetId()) {
		attempt.Forbidden = cmp.Or(actor.GetName(), actor.GetId()) + " is not an approver"
	}
	return attempt, nil
}
