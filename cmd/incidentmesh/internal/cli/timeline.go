package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/incidentmesh/incidentmesh/cmd/incidentmesh/internal/terminal"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
)

// timeline prints a session's events for a person.
type timeline struct {
	out *output
	// streaming is true while the last thing printed is an unfinished reply.
	streaming bool
}

func (t *timeline) print(event *sessionv1.Event) {
	if delta := event.GetTextDelta(); delta != nil {
		if !t.streaming {
			t.out.printf("    ")
		}
		t.streaming = true
		t.out.printf("%s", strings.ReplaceAll(terminal.Text(delta.GetText()), "\n", "\n    "))
		return
	}
	if t.streaming {
		t.out.printf("\n")
	}
	t.streaming = false
	headline, body := describe(event)
	t.out.printf("%s  %s\n", clock(event.GetTime()), terminal.Line(headline))
	if body = strings.TrimSpace(body); body != "" {
		t.out.printf("%s\n", terminal.Block(body))
	}
}

func describe(event *sessionv1.Event) (headline, body string) {
	switch kind := event.GetKind().(type) {
	case *sessionv1.Event_Message:
		m := kind.Message
		return withReason(cmp.Or(m.GetType(), "message")+labelled(" by ", actorName(m.GetActor()))+" -> "+word(m.GetAction(), "ACTION_"), m.GetReason()),
			cmp.Or(m.GetPrompt(), m.GetText())
	case *sessionv1.Event_TurnStarted:
		headline = "turn started" + labelled(" for ", actorName(kind.TurnStarted.GetActor()))
		if event.GetAttempt() > 1 {
			headline += fmt.Sprintf(", attempt %d", event.GetAttempt())
		}
		return headline, ""
	case *sessionv1.Event_DetailsFetched:
		return fmt.Sprintf("alerts fetched: %d", kind.DetailsFetched.GetAlerts()) + labelled("; not available: ", kind.DetailsFetched.GetProblem()), ""
	case *sessionv1.Event_AgentMessage:
		return "the agent said", kind.AgentMessage.GetText()
	case *sessionv1.Event_ToolCall:
		return "tool call " + kind.ToolCall.GetName(), kind.ToolCall.GetArguments()
	case *sessionv1.Event_ToolResult:
		if kind.ToolResult.GetFailed() {
			return "tool failed", kind.ToolResult.GetContent()
		}
		return "tool result", kind.ToolResult.GetContent()
	case *sessionv1.Event_ApprovalDecided:
		return "approval " + kind.ApprovalDecided.GetCode() + " was " + approval.Outcome(kind.ApprovalDecided), ""
	case *sessionv1.Event_DecisionRefused:
		return withReason("nothing was decided", kind.DecisionRefused.GetReason()), ""
	case *sessionv1.Event_Prompted:
		return fmt.Sprintf("the agent was sent a message of %d bytes", len(kind.Prompted.GetText())), ""
	case *sessionv1.Event_HighImpactTools:
		return "high-impact tools: " + strings.Join(kind.HighImpactTools.GetNames(), ", "), ""
	case *sessionv1.Event_RunbookTaskChanged:
		return "task " + word(kind.RunbookTaskChanged.GetState(), "RUNBOOK_TASK_STATE_") + labelled(", by ", actorName(kind.RunbookTaskChanged.GetActor())), ""
	case *sessionv1.Event_TurnEnded:
		if request := kind.TurnEnded.GetApproval(); request != nil {
			return "turn asks for approval " + request.GetCode() + tokens(kind.TurnEnded.GetUsage()), strings.Join(callLines(request), "\n") + "\n\n" + kind.TurnEnded.GetReply()
		}
		return withReason("turn "+word(kind.TurnEnded.GetOutcome(), "OUTCOME_")+tokens(kind.TurnEnded.GetUsage()), kind.TurnEnded.GetReason()), kind.TurnEnded.GetReply()
	case *sessionv1.Event_Delivered:
		return "delivered to " + event.GetQueue() + labelled(" as ", kind.Delivered.GetReceipt()), ""
	case *sessionv1.Event_JobDone:
		return "job done on " + event.GetQueue(), ""
	case *sessionv1.Event_Postponed:
		return withReason("will try again on "+event.GetQueue(), kind.Postponed.GetReason()), ""
	case *sessionv1.Event_DeadLettered:
		return withReason("dead letter "+event.GetWorkId()+" on "+event.GetQueue(), kind.DeadLettered.GetReason()), ""
	case *sessionv1.Event_StopRequested:
		return "stop requested" + labelled(" by ", actorName(kind.StopRequested.GetActor())), ""
	case *sessionv1.Event_Redriven:
		return "redriven on " + event.GetQueue(), ""
	default:
		return "an event that this version cannot show", ""
	}
}

func tokens(usage *sessionv1.Usage) string {
	if usage.GetInputTokens() == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d tokens in, %d out)", usage.GetInputTokens(), usage.GetOutputTokens())
}

func callLines(request *sessionv1.ApprovalRequest) (lines []string) {
	for _, call := range request.GetCalls() {
		lines = append(lines, approval.Call(call))
	}
	return lines
}

// actorName keeps the caller beside a name, since that is only the caller's word.
func actorName(actor *sessionv1.Actor) string {
	if actor.GetType() == "caller" && actor.GetName() != "" {
		return actor.GetName() + " via " + actor.GetId()
	}
	return cmp.Or(actor.GetName(), actor.GetId())
}

func withReason(headline, reason string) string { return headline + labelled(": ", reason) }

// labelled returns nothing for an empty value.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

// word returns an enum's value in plain words.
func word(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(value.String(), prefix), "_", " "))
}

func clock(t *timestamppb.Timestamp) string { return t.AsTime().Local().Format(time.DateTime) }
