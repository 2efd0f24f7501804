package model

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent/model/tools"
)

const (
	// A model is told of this many calls that it got wrong before the turn fails.
	maxMistakes = 3
	// How many calls one answer may have, and how many of them run at once.
	maxCalls   = 64
	sideBySide = 8
	// A result is worth logging even when the turn has just been interrupted.
	resultGrace = 3 * time.Second
)

// A loop is one attempt at a turn.
type loop struct {
	*Agent
	turn    *agent.Turn
	system  string
	history *agent.History
	set     *tools.Set
	// This turn's usage, and that of the turns that led to it with no person's say.
	// The limits count both, so that a standing approval makes no endless loop.
	usage, before *sessionv1.Usage
	mistakes      int
}

func (l *loop) run(ctx context.Context) (ended *sessionv1.TurnEnded, err error) {
	l.history, err = agent.LoadHistory(ctx, l.sessions, l.env.Redactor, l.turn, agent.Intake{
		Attached: agent.Attached, Takes: func(*sessionv1.Attachment) bool { return false },
	})
	if err != nil {
		return nil, err
	}
	l.history.CarryOn(l.turn)
	l.set = l.tools.Open(ctx, l.turn.GetSession())
	if err = l.checkRoom(l.set); err == nil {
		err = l.runApproved(ctx)
	}
	for ended == nil && err == nil {
		ended, err = l.step(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, problem := range l.set.Unreachable {
		ended.Reply = strings.TrimSpace(ended.GetReply() + "\n\nNot checked: " + problem + ".")
	}
	return ended, nil
}

// runApproved gives a result to each call that the turn carries on from, in order.
// Each has its own start on record, so a resolve voids those that have not begun.
func (l *loop) runApproved(ctx context.Context) error {
	open := slices.DeleteFunc(slices.Clone(l.turn.GetResumes().GetApproval().GetCalls()), func(call *sessionv1.ToolCall) bool {
		return l.history.Result(call.GetId()) != nil
	})
	for i, call := range open {
		if _, err := l.set.Find(call); err != nil && len(l.set.Unreachable) > 0 && approval.Allows(l.turn.GetDecided(), call.GetId()) && !l.turn.GetCallsStarted() {
			return fault.New(fault.Unavailable, "%s has not run: %s", call.GetName(), strings.Join(l.set.Unreachable, "; "))
		}
		approved, err := l.turn.Approved(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", call.GetName(), err)
		}
		result := &sessionv1.ToolResult{CallId: call.GetId(), Failed: true, Content: approval.Denial(l.turn.GetDecided())}
		if slices.Contains(approved, call) {
			result = l.set.Run(ctx, call)
		}
		if result == nil {
			return ctx.Err()
		}
		progress := &sessionv1.Progress{}
		if i < len(open)-1 {
			progress.CallsStarted = new(false)
		}
		if err := cmp.Or(l.logResults(ctx, progress, result), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// step asks the model once, and acts on its answer. It returns nil if the turn goes on.
func (l *loop) step(ctx context.Context) (*sessionv1.TurnEnded, error) {
	limit := l.limitReached()
	answer, err := l.provider.ask(ctx, l.request(limit), func(piece string) error { return l.turn.Stream(ctx, piece) })
	if err != nil {
		return nil, err
	}
	l.usage.Requests++
	l.usage.InputTokens += answer.inputTokens
	l.usage.OutputTokens += answer.outputTokens
	reply := strings.TrimSpace(answer.text.String())
	switch {
	case len(answer.calls) > maxCalls:
		return nil, fault.New(fault.Refused, "the model made more than %d tool calls at once", maxCalls)
	case len(answer.calls) > 0 && answer.finish == "length":
		return nil, fault.New(fault.Refused, "the model ran out of output tokens in the middle of a tool call")
	case len(answer.calls) > 0 && limit != "":
		return nil, fault.New(fault.Refused, "the model reached %s, and called a tool in place of answering", limit)
	case len(answer.calls) > 0:
		return l.act(ctx, reply, answer.calls)
	case reply == "" || answer.finish == "content_filter":
		return nil, fault.New(fault.Refused, "the model gave no answer; its reason is %q", answer.finish)
	case answer.finish == "length":
		reply += "\n\n(The model ran out of output tokens here.)"
	case limit != "":
		reply += "\n\n(The investigation stopped at " + limit + ".)"
	}
	return &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_COMPLETED, Reply: reply}, nil
}

func (l *loop) spent() *sessionv1.Usage {
	return &sessionv1.Usage{
		Requests:     l.before.GetRequests() + l.usage.GetRequests(),
		InputTokens:  l.before.GetInputTokens() + l.usage.GetInputTokens(),
		OutputTokens: l.before.GetOutputTokens() + l.usage.GetOutputTokens(),
	}
}

// limitReached names the limit that makes the next request the last, if any does.
func (l *loop) limitReached() string {
	switch spent := l.spent(); {
	case spent.GetRequests()+1 >= l.config.GetMaxSteps():
		return fmt.Sprintf("its limit of %d steps", l.config.GetMaxSteps())
	case spent.GetInputTokens()+spent.GetOutputTokens() >= int64(l.config.GetMaxTokens()):
		return fmt.Sprintf("its limit of %d tokens", l.config.GetMaxTokens())
	default:
		return ""
	}
}

// act runs the calls that need no approval, and then ends the turn to ask for the others.
func (l *loop) act(ctx context.Context, said string, calls []*sessionv1.ToolCall) (*sessionv1.TurnEnded, error) {
	var free, gated []*sessionv1.ToolCall
	var mistake error
	for _, call := range calls {
		// Providers reuse ids, leave them out, and are strict about those that they are sent.
		call.Id, call.Arguments = "call_"+rand.Text(), cmp.Or(call.GetArguments(), "{}")
		if err := agent.CheckCall(l.env.Redactor, call); err != nil {
			return nil, err
		}
		tool, err := l.set.Find(call)
		if mistake = cmp.Or(err, mistake); err == nil && tool.Gated {
			gated, call.HighImpact = append(gated, call), tool.HighImpact
		} else {
			free = append(free, call)
		}
	}
	if mistake != nil {
		if l.mistakes++; l.mistakes > maxMistakes {
			return nil, fault.New(fault.Refused, "the model keeps making tool calls that cannot run: %w", mistake)
		}
	}
	l.history.Add(l.turn, &sessionv1.Event{Kind: &sessionv1.Event_AgentMessage{AgentMessage: &sessionv1.AgentMessage{Text: said}}})
	if err := l.runSideBySide(ctx, free); err != nil || len(gated) == 0 {
		return nil, err
	}
	continuation, _ := proto.Marshal(l.spent()) // Numbers always marshal.
	return &sessionv1.TurnEnded{
		Outcome: sessionv1.Outcome_OUTCOME_NEEDS_HUMAN, Reply: said, Approval: &sessionv1.ApprovalRequest{Calls: gated}, Continuation: continuation,
	}, l.logCalls(ctx, gated)
}

func (l *loop) runSideBySide(ctx context.Context, calls []*sessionv1.ToolCall) error {
	if err := l.logCalls(ctx, calls); err != nil {
		return err
	}
	results := make([]*sessionv1.ToolResult, len(calls))
	var running errgroup.Group
	running.SetLimit(sideBySide)
	for i, call := range calls {
		running.Go(func() error { results[i] = l.set.Run(ctx, call); return nil })
	}
	_ = running.Wait() // A failure is a result.
	return cmp.Or(l.logResults(ctx, &sessionv1.Progress{}, slices.DeleteFunc(results, func(r *sessionv1.ToolResult) bool { return r == nil })...), ctx.Err())
}

func (l *loop) logCalls(ctx context.Context, calls []*sessionv1.ToolCall) error {
	progress := &sessionv1.Progress{}
	for _, call := range calls {
		progress.Events = append(progress.Events, &sessionv1.Event{Kind: &sessionv1.Event_ToolCall{ToolCall: call}})
	}
	return l.log(ctx, progress)
}

func (l *loop) logResults(ctx context.Context, progress *sessionv1.Progress, results ...*sessionv1.ToolResult) error {
	for _, result := range results {
		progress.Events = append(progress.Events, agent.ResultEvent(l.env.Redactor, result))
		result.Content = text.Clip(result.GetContent(), int(l.config.GetMaxToolOutput()))
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(resultGrace, cancel) })()
	return l.log(lasting, progress)
}

func (l *loop) log(ctx context.Context, progress *sessionv1.Progress) (err error) {
	if len(progress.GetEvents()) == 0 {
		return nil
	}
	l.history.Add(l.turn, progress.GetEvents()...)
	if progress.Checkpoint, err = proto.Marshal(l.usage); err != nil {
		return err
	}
	return l.turn.Report(ctx, progress)
}
