package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/runbook"
	"github.com/incidentmesh/incidentmesh/internal/template"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// Send implements ChatService.
func (c *Chats) Send(ctx context.Context, req *ingressv1.SendRequest) (*ingressv1.SendResponse, error) {
	conversation, err := c.Join(ctx, req.GetAgent(), req.GetKey())
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(req.GetText()) == "" {
		return nil, fault.New(fault.Invalid, "the message is empty")
	}
	// As a message it would wait for the very approval that it names.
	if decision := approval.Parse(req.GetText(), conversation.Caller.Actor()); decision != nil {
		if decided, err := conversation.Decide(ctx, decision); !fault.Is(err, fault.NotFound) {
			return &ingressv1.SendResponse{Sequence: decided.GetSequence(), WorkId: decided.GetWorkId()}, err
		}
	}
	message := conversation.Message(conversation.Key, cmp.Or(req.GetRequestId(), rand.Text()), req.GetText())
	admitted, err := conversation.Admit(ctx, conversation.Ask(message))
	return &ingressv1.SendResponse{Sequence: admitted.GetSequence(), WorkId: admitted.GetWorkId()}, err
}

// initialPrompt is the message id of a task's prompt, which its session never forgets.
// A rehearsal has one of its own.
const initialPrompt = "initial prompt of "

// StartTask implements ChatService.
func (c *Chats) StartTask(ctx context.Context, req *ingressv1.StartTaskRequest) (*ingressv1.StartTaskResponse, error) {
	conversation, err := c.runbookTask(ctx, req)
	if err != nil {
		return nil, err
	}
	id := source.Digest(initialPrompt, conversation.Key, fmt.Sprint(req.GetTask().GetRehearsal()))
	found, err := conversation.Find(ctx, &sessionv1.FindEventRequest{MessageIds: []string{id}})
	if err != nil {
		return nil, err
	}
	settings, task := c.env.Config.GetAgents()[conversation.Agent], runbook.Merge(found.GetSession().GetRunbookTask(), req.GetTask())
	var prompt string
	if found.GetEvent() == nil && (!task.GetRehearsal() || settings.GetExecuteInRehearsal()) {
		if prompt, err = c.renderPrompt(ctx, req.GetPrompt(), task); err != nil {
			return nil, err
		}
	}
	c.env.Redactor.Message(task)
	opened, err := Call(ctx, c, c.runbooks.OpenTask, &sessionv1.OpenTaskRequest{Agent: conversation.Agent, Task: task, Actor: conversation.Caller.Actor()})
	resp := &ingressv1.StartTaskResponse{Session: opened.GetSession()}
	if err != nil || prompt == "" {
		return resp, err
	}

	message := conversation.Message("", "", prompt)
	// A task whose session has expired gets its prompt again, so the id is this session's.
	message.Source, message.Id = fmt.Sprint("runbook ", opened.GetSession().GetCreatedAt().AsTime().UnixMicro()), id
	admission := conversation.Ask(message)
	if admission.Findable = true; !task.GetRehearsal() {
		admission.Route.Queues = config.ReplyQueues(settings, "")
	}
	admitted, err := conversation.Admit(ctx, admission)
	resp.Prompt = &ingressv1.SendResponse{Sequence: admitted.GetSequence(), WorkId: admitted.GetWorkId()}
	return resp, err
}

// runbookTask returns the task's session, with the agent that has it unless one is named.
func (c *Chats) runbookTask(ctx context.Context, req *ingressv1.StartTaskRequest) (Conversation, error) {
	caller, id, agent := access.From(ctx), req.GetTask().GetRunbook().GetId(), req.GetAgent()
	key := runbook.Key(id, req.GetTask().GetNumber())
	if c.env.Redactor.String(id) != id {
		return Conversation{}, fault.New(fault.Invalid, "the runbook's id looks like a secret")
	}
	for _, name := range c.env.Config.AgentNames() {
		found, err := Conversation{c, caller, name, key}.Find(ctx, &sessionv1.FindEventRequest{})
		if err != nil {
			return Conversation{}, err
		}
		agent = cmp.Or(agent, found.GetSession().GetAgent())
	}
	agent, err := caller.Agent(agent)
	return Conversation{c, caller, agent, key}, err
}

func (c *Chats) renderPrompt(ctx context.Context, source string, task *sessionv1.RunbookTask) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, intake.AnswerWithin)
	defer cancel()
	parsed, err := template.ParseUntrusted(source)
	if err = cmp.Or(err, runbook.Check(parsed)); err != nil {
		return "", fault.New(fault.Invalid, "Initial prompt could not be resolved: %w", err)
	}
	prompt, err := runbook.Variables{Client: c.runbooks, Task: task, Among: access.From(ctx).GetAgents()}.Render(ctx, parsed, nil)
	if fault.Is(err, fault.Invalid) {
		return "", fmt.Errorf("Initial prompt could not be resolved: %w", err)
	}
	return strings.TrimSpace(prompt), c.Explain(ctx, err)
}
