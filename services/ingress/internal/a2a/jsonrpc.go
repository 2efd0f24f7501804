package a2a

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"google.golang.org/genproto/googleapis/api/httpbody"

	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

const (
	current = string(a2a.Version)
	legacy  = string(a2av0.Version)
)

type rpcRequest struct {
	JSONRPC, Method string
	ID, Params      json.RawMessage
}

type rpcResponse struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  any             `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int         `json:"code"`
	Message string      `json:"message"`
	Data    []errorInfo `json:"data,omitempty"`
}

type errorInfo struct {
	Type   string `json:"@type"`
	Reason string `json:"reason"`
	Domain string `json:"domain"`
}

func (r *rpcRequest) parse(body []byte) error {
	if err := wire.Unmarshal(text.Decode(body), r); err != nil {
		return a2a.NewError(a2a.ErrParseError, "the body is not JSON: "+err.Error())
	}
	if len(r.ID) > 0 && strings.ContainsRune("{[tf", rune(r.ID[0])) {
		r.ID = nil
		return a2a.NewError(a2a.ErrInvalidRequest, "the id must be a string or a number")
	}
	if r.JSONRPC != "2.0" || r.Method == "" {
		return a2a.NewError(a2a.ErrInvalidRequest, `the body must be one object with "jsonrpc": "2.0" and a method`)
	}
	return nil
}

// params decodes the request's parameters. Missing ones leave the target empty.
func (c *call) params(target any) error {
	if len(c.request.Params) == 0 {
		return nil
	}
	if err := json.Unmarshal(camelCased(c.request.Params), target); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return invalid("%s cannot be a JSON %s", cmp.Or(wrong.Field, "params"), wrong.Value)
		}
		return invalid("%v", err)
	}
	return nil
}

var (
	snakeKey  = regexp.MustCompile(`_[a-z]+"\s*:`)
	snakeHump = regexp.MustCompile(`_[a-z]`)
)

// camelCased takes field names as the proto spells them, which ProtoJSON allows and
// the SDK would drop. Data and metadata are the caller's own, and stay as they are.
func camelCased(value json.RawMessage) json.RawMessage {
	var object map[string]json.RawMessage
	if !snakeKey.Match(value) || json.Unmarshal(value, &object) != nil {
		return value
	}
	renamed := map[string]json.RawMessage{}
	for key, member := range object {
		if key == "message" || key == "configuration" {
			member = camelCased(member)
		}
		renamed[snakeHump.ReplaceAllStringFunc(key, func(hump string) string { return strings.ToUpper(hump[1:]) })] = member
	}
	value, _ = json.Marshal(renamed) // Its members are JSON.
	return value
}

func invalid(format string, args ...any) error {
	return a2a.NewError(a2a.ErrInvalidParams, fmt.Sprintf(format, args...))
}

// encode gives an event the form that it has as a send's result, or in a stream.
func (c *call) encode(event a2a.Event) any {
	if !c.legacy {
		return a2a.StreamResponse{Event: event}
	}
	converted, _ := a2av0.FromV1Event(event) // It knows every kind.
	return converted
}

func (c *call) answerTask(task *a2a.Task) error {
	if c.legacy {
		return c.answer(rpcResponse{Result: a2av0.FromV1Task(task)})
	}
	return c.answer(rpcResponse{Result: task})
}

func (c *call) answer(response rpcResponse) error {
	response.JSONRPC, response.ID = "2.0", c.request.ID
	if c.events.Begun() {
		return c.events.Send("", response)
	}
	data, err := json.Marshal(response)
	if err != nil {
		return err
	}
	return c.out.Send(&httpbody.HttpBody{ContentType: "application/json", Data: data})
}

func (c *call) emit(event a2a.Event) error {
	return c.events.Send("", rpcResponse{JSONRPC: "2.0", ID: c.request.ID, Result: c.encode(event)})
}

// fail answers with a JSON-RPC error if the caller is at fault. Anything else is
// left to become an HTTP status, while there is still time for one.
func (c *call) fail(err error) error {
	switch {
	case err == nil:
		return nil
	case fault.Is(err, fault.Invalid), fault.Is(err, fault.NotFound):
		err = invalid("%v", err)
	case fault.Is(err, fault.Refused):
		err = a2a.NewError(a2a.ErrUnsupportedOperation, err.Error())
	}
	failure := &rpcError{Code: codeOf(err), Message: c.env.Redactor.String(err.Error())}
	if failure.Code == internalError {
		if !c.events.Begun() {
			return err
		}
		failure.Message = "the stream broke off; the task goes on, so get it or subscribe again"
	}
	if !c.legacy {
		failure.Data = []errorInfo{{"type.googleapis.com/google.rpc.ErrorInfo", a2a.ErrorReason(err), a2a.ProtocolDomain}}
	}
	return c.answer(rpcResponse{Error: failure})
}

const internalError = -32603

func codeOf(err error) int {
	for cause, code := range map[error]int{
		a2a.ErrParseError: -32700, a2a.ErrInvalidRequest: -32600, a2a.ErrMethodNotFound: -32601, a2a.ErrInvalidParams: -32602,
		a2a.ErrTaskNotFound: -32001, a2a.ErrTaskNotCancelable: -32002, a2a.ErrPushNotificationNotSupported: -32003,
		a2a.ErrUnsupportedOperation: -32004, a2a.ErrUnsupportedContentType: -32005,
		a2a.ErrExtendedCardNotConfigured: -32007, a2a.ErrVersionNotSupported: -32009,
	} {
		if errors.Is(err, cause) {
			return code
		}
	}
	return internalError
}
