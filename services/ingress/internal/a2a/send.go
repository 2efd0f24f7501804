package a2a

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	a2alegacy "github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/google/uuid"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/a2aparts"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/chat"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/intake"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source/solidping"
)

const maxIDBytes = 1024

// A receipt is what became of a message.
type receipt struct {
	chat.Conversation
	*sessionv1.Admitted
	contextID string
	// The code of the approval that the message's task last asked for, if any.
	awaited string
	config  a2a.SendMessageConfig
}

func (c *call) send(ctx context.Context) error {
	r, err := c.admit(ctx)
	if err != nil {
		return err
	}
	if r.GetTaskId() == "" {
		return c.answer(rpcResponse{Result: c.encode(r.acknowledgement())})
	}
	var task *sessionv1.Task
	if r.config.ReturnImmediately {
		task, err = c.task(ctx, r.GetTaskId())
	} else {
		task, err = c.follow(ctx, r.Conversation, r.GetTaskId(), r.GetSequence(), nil)
	}
	if err != nil {
		return err
	}
	if events := task.GetEvents(); !r.config.ReturnImmediately && len(events) == 2 && events[1].GetTurnEnded().GetDirect() {
		return c.answer(rpcResponse{Result: c.encode(c.directReply(task))})
	}
	return c.answer(rpcResponse{Result: c.encode(c.viewOf(task, r.config.HistoryLength))})
}

// acknowledgement has no text, which is the one answer that SolidPing does not post.
func (r *receipt) acknowledgement() *a2a.Message {
	return &a2a.Message{
		ID: source.Digest(r.GetKey(), fmt.Sprint(r.GetSequence())), ContextID: r.contextID, Role: a2a.MessageRoleAgent,
		Parts: a2a.ContentParts{a2a.NewDataPart(map[string]any{"session": r.GetKey(), "sequence": r.GetSequence()})},
	}
}

// admit stores the message of a send.
func (c *call) admit(ctx context.Context) (*receipt, error) {
	req, err := c.sendRequest()
	if err != nil {
		return nil, err
	}
	sent, r := req.Message, &receipt{config: *cmp.Or(req.Config, &a2a.SendMessageConfig{})}
	ctx, cancel := context.WithTimeout(ctx, intake.AnswerWithin)
	defer cancel()
	if err := c.locate(ctx, sent, r); err != nil {
		return nil, err
	}
	if decision := approval.Parse(a2aparts.Text(sent.Parts, " "), r.Caller.Actor()); decision != nil && decision.GetCode() == r.awaited {
		decided, err := r.Decide(ctx, decision)
		r.Admitted = &sessionv1.Admitted{TaskId: string(sent.TaskID), Sequence: decided.GetSequence()}
		return r, err
	}
	message := r.Message(sent.ContextID+"\x00"+string(sent.TaskID), sent.ID, a2aparts.Text(sent.Parts, "\n\n"))
	message.Attachments = a2aparts.Attachments(sent.Parts)

	var admission *sessionv1.Admission
	if data := solidping.Find(message); data == nil || !r.Caller.Owns(r.Conversation.Key) || sent.TaskID != "" {
		admission = r.Ask(message)
	} else if admission, err = c.decide(ctx, r.Conversation.Key, data, message); err != nil {
		return nil, c.chats.Explain(ctx, err)
	}
	admission.Task = &sessionv1.TaskRef{Id: string(sent.TaskID), Caller: r.Caller.Name, Conversation: c.env.Redactor.String(r.contextID)}
	r.Admitted, err = r.Admit(ctx, admission)
	return r, err
}

// decide applies the rules to one of SolidPing's incidents.
func (c *call) decide(ctx context.Context, key string, data *solidping.Data, message *sessionv1.Message) (*sessionv1.Admission, error) {
	known, err := c.intake.Incident(ctx, c.agent, key)
	if err != nil {
		return nil, err
	}
	event := data.Event(message, known)
	event.Key = key
	admission, err := c.intake.Decide(ctx, c.solidPing[c.agent], event, data.JSON)
	trusted := c.env.Config.GetAgents()[c.agent].GetChannels().GetSolidping().GetCallers()
	if caller := access.From(ctx); err == nil && !caller.Has(access.Admin) && !slices.Contains(trusted, caller.Name) && (len(trusted) > 0 || caller.Name != config.SolidPing) {
		// Anyone can shape a message like this, and so must not reach sinks or other incidents by it.
		incident := event.Update.GetIncident()
		admission.Route, incident.Service.Id, incident.AlertKey = &sessionv1.Route{}, "", ""
		for _, alert := range event.Update.GetAlerts() {
			alert.Key = ""
		}
		message.Reason += "; its caller is not in channels.solidping.callers, so no sink is told"
	}
	return admission, err
}

// locate finds the message's session.
func (c *call) locate(ctx context.Context, sent *a2a.Message, r *receipt) (err error) {
	if sent.TaskID == "" {
		// A repeat must find the same new context.
		r.contextID = cmp.Or(sent.ContextID, uuid.NewSHA1(uuid.NameSpaceURL, []byte("incidentmesh:context:"+sent.ID)).String())
		r.Conversation, err = c.chats.Named(ctx, c.agent, r.contextID)
		return err
	}
	// Only looking, since the caller is not given the task as it is now.
	task, err := c.getTask(ctx, &sessionv1.GetTaskRequest{Id: string(sent.TaskID)})
	if err != nil {
		return err
	}
	if sent.ContextID != "" && sent.ContextID != task.GetConversation() {
		return invalid("the task belongs to another context")
	}
	r.Conversation, r.contextID = c.chats.OfTask(ctx, c.agent, task), task.GetConversation()
	r.awaited = lastEvent(task).GetTurnEnded().GetApproval().GetCode()
	return nil
}

func (c *call) sendRequest() (*a2a.SendMessageRequest, error) {
	req := &a2a.SendMessageRequest{}
	if !c.legacy {
		if err := c.params(req); err != nil {
			return nil, err
		}
		return req, check(req)
	}
	var params a2alegacy.MessageSendParams
	if err := c.params(&params); err != nil {
		return nil, err
	}
	if params.Message == nil {
		return nil, check(req)
	}
	req, err := a2av0.ToV1SendMessageRequest(&params)
	if err != nil {
		return nil, invalid("%v", err)
	}
	return req, check(req)
}

// check refuses what the SDK's decoding lets through.
func check(req *a2a.SendMessageRequest) error {
	switch m := req.Message; {
	case m == nil:
		return invalid("params.message is missing")
	case m.ID == "":
		return invalid("message.messageId is missing")
	case len(m.ID) > maxIDBytes || len(m.ContextID) > maxIDBytes:
		return invalid("a messageId or contextId may have at most %d bytes", maxIDBytes)
	case m.Role != a2a.MessageRoleUser:
		return invalid("message.role must be ROLE_USER, or in 0.3 user")
	case len(m.Parts) == 0 || slices.Contains(m.Parts, nil):
		return invalid("message.parts must have at least one part, and no null")
	case !slices.ContainsFunc(m.Parts, func(p *a2a.Part) bool { text, isText := p.Content.(a2a.Text); return !isText || text != "" }):
		return invalid("the message is empty")
	case len(m.Parts) > a2aparts.MaxAttachments:
		return invalid("a message may have at most %d parts", a2aparts.MaxAttachments)
	case req.Config == nil:
		return nil
	case req.Config.PushConfig != nil:
		return a2a.ErrPushNotificationNotSupported
	default:
		return checkHistoryLength(req.Config.HistoryLength)
	}
}
