package mesh_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/incidentmesh/incidentmesh/internal/agui"
)

// A modelRequest is a request that a provider got.
type modelRequest struct {
	Header     http.Header `json:"-"`
	Size       int         `json:"-"`
	ToolChoice string      `json:"tool_choice"`
	Tools      []struct{ Function struct{ Name string } }
	Messages   []struct {
		Role, Content string
		CallID        string                `json:"tool_call_id"`
		Calls         []struct{ ID string } `json:"tool_calls"`
	}
}

// results returns what the tools have answered so far.
func (r modelRequest) results() (results []string) {
	for _, message := range r.Messages {
		if message.Role == "tool" {
			results = append(results, message.Content)
		}
	}
	return results
}

// valid is false for a history in which a call and its result are not side by side.
func (r modelRequest) valid() bool {
	var open []string
	for _, message := range r.Messages {
		if (message.Role == "tool") != (len(open) > 0) || (len(open) > 0 && open[0] != message.CallID) {
			return false
		}
		open = open[min(1, len(open)):]
		for _, call := range message.Calls {
			open = append(open, call.ID)
		}
	}
	return len(open) == 0
}

// modelSays streams a text, and calls that are each a name and arguments. All have one index.
func modelSays(w http.ResponseWriter, text string, calls ...string) {
	emit(w, fmt.Sprintf(`{"choices": [{"delta": {"content": %s}}]}`, agui.JSON(text)))
	for i, call := range calls {
		name, arguments, _ := strings.Cut(call, " ")
		emit(w, fmt.Sprintf(`{"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "c%d", "function": {"name": %q}}]}}]}`, i, name),
			fmt.Sprintf(`{"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": %q}}]}}]}`, arguments))
	}
	emit(w, `{"choices": [{"delta": {}, "finish_reason": "stop"}]}`, `{"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}`, "[DONE]")
}

// modelAgent returns the YAML of an agent on a scripted provider. More is members of `model`.
func modelAgent(t testing.TB, more string, script func(w http.ResponseWriter, r modelRequest)) string {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := modelRequest{Header: r.Header, Size: len(body)}
		if json.Unmarshal(body, &request) != nil {
			http.NotFound(w, r)
			return
		}
		if !request.valid() {
			t.Errorf("a provider would refuse this history: %s", body)
		}
		script(w, request)
	})
	return "model: {name: sleuth, base_url: " + url + ", " + more + "}\n"
}

// callingOnce makes the calls, and then answers with their results.
func callingOnce(calls ...string) func(http.ResponseWriter, modelRequest) {
	return func(w http.ResponseWriter, r modelRequest) {
		if len(r.results()) == 0 {
			modelSays(w, "Looking.", calls...)
		} else {
			modelSays(w, strings.Join(r.results(), " | "))
		}
	}
}

// mcpServer serves tools that all say that they only read.
func mcpServer(t testing.TB, tools map[string]func(context.Context) (string, error)) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "k8s"}, nil)
	for name, run := range tools {
		mcp.AddTool(server, &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
			func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
				text, err := run(ctx)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
			})
	}
	return serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil).ServeHTTP)
}

func answering(text string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return text, nil }
}
