package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

const (
	// requestTimeout bounds every call but the send: an agent may ignore
	// returnImmediately, and giving up on it would start the task a second time.
	requestTimeout = 30 * time.Second
	cancelTimeout  = 2 * time.Second
	// How much of a task's history is searched for a message.
	searchedHistory = 100

	current = string(a2a.Version)
	legacy  = string(a2av0.Version)
)

var errStreamEnded = errors.New("its stream ended before it named a task")

// A peer is an agent as its card describes it, and makes the calls to it.
type peer struct {
	card            card
	fetched         time.Time
	version, tenant string
	transport       a2aclient.Transport
	redactor        *redact.Redactor
}

func (p *peer) send(ctx context.Context, message *a2a.Message) (a2a.SendMessageResult, error) {
	var result a2a.SendMessageResult
	err := p.call(func(params a2aclient.ServiceParams) (err error) {
		result, err = p.transport.SendMessage(ctx, params, &a2a.SendMessageRequest{
			Tenant: p.tenant, Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true},
		})
		return err
	})
	return result, err
}

// stream passes on events until the stream ends, which is always an error.
func (p *peer) stream(ctx context.Context, message *a2a.Message, events chan<- a2a.Event) error {
	return p.call(func(params a2aclient.ServiceParams) error {
		for event, err := range p.transport.SendStreamingMessage(ctx, params, &a2a.SendMessageRequest{Tenant: p.tenant, Message: message}) {
			if err != nil {
				return err
			}
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
		return fault.New(fault.Unavailable, "%w", errStreamEnded)
	})
}

func (p *peer) getTask(ctx context.Context, id a2a.TaskID, history int) (*a2a.Task, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var task *a2a.Task
	err := p.call(func(params a2aclient.ServiceParams) (err error) {
		task, err = p.transport.GetTask(ctx, params, &a2a.GetTaskRequest{Tenant: p.tenant, ID: id, HistoryLength: &history})
		return err
	})
	return task, err
}

// findTask looks for a message among a context's newest tasks, if the version can list.
func (p *peer) findTask(ctx context.Context, contextID, messageID string) (*a2a.Task, error) {
	if p.version == legacy {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var tasks []*a2a.Task
	err := p.call(func(params a2aclient.ServiceParams) error {
		listed, err := p.transport.ListTasks(ctx, params, &a2a.ListTasksRequest{
			Tenant: p.tenant, ContextID: contextID, PageSize: 10, HistoryLength: new(searchedHistory), IncludeArtifacts: true,
		})
		if err == nil {
			tasks = listed.Tasks
		}
		return err
	})
	if i := slices.IndexFunc(tasks, func(task *a2a.Task) bool { return task != nil && hasMessage(task, messageID) }); i >= 0 {
		return tasks[i], nil
	}
	return nil, err
}

// cancel asks the agent to stop a task whose result nobody will read, so that it
// does not run beside the session's next turn. The agent may refuse.
func (p *peer) cancel(ctx context.Context, turn *agent.Turn, id a2a.TaskID) {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer done()
	if id = cmp.Or(id, questionOf(turn).Task); id == "" {
		found, _ := p.findTask(ctx, turn.ConversationID(), messageID(turn))
		if found == nil {
			return
		}
		id = found.ID
	}
	_ = p.call(func(params a2aclient.ServiceParams) error {
		_, err := p.transport.CancelTask(ctx, params, &a2a.CancelTaskRequest{Tenant: p.tenant, ID: id})
		return err
	})
}

// call makes one JSON-RPC call through the SDK and sorts its error: what kept
// the call from arriving may pass, and what the agent answered is final.
func (p *peer) call(do func(a2aclient.ServiceParams) error) (err error) {
	// The SDK panics on some malformed errors.
	defer func() {
		if recover() != nil {
			err = fault.New(fault.Refused, "the agent's answer is not valid A2A")
		}
	}()
	params := a2aclient.ServiceParams{a2a.SvcParamExtensions: {hitlURI}}
	if p.version == current {
		params[a2a.SvcParamVersion] = []string{current}
	}
	err = do(params)
	_, neverArrived := errors.AsType[*url.Error](err)
	_, timedOut := errors.AsType[net.Error](err)
	_, sorted := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
		return nil
	case neverArrived || timedOut || sorted:
		return fmt.Errorf("cannot call the agent: %w", egress.Explain(err))
	case errors.Is(err, a2a.ErrTaskNotFound):
		return fault.New(fault.NotFound, "%w", a2a.ErrTaskNotFound)
	default:
		return fault.New(fault.Refused, "the agent refused, or its answer is not valid A2A: %w", a2a.NewError(err, text.Clip(p.redactor.String(err.Error()), 300)))
	}
}
