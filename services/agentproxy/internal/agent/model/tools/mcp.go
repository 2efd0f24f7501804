package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/tracectx"
)

const (
	// listWithin is the most that a server which is down delays a turn.
	listWithin = 15 * time.Second
	// A program that is slow to start goes on starting for later turns.
	connectWithin  = 2 * time.Minute
	maxReasonBytes = 200
)

// A server is one MCP server. Its turns share one session, which is made again when it fails.
type server struct {
	name   string
	config *configv1.McpServer
	env    *host.Env
	http   *http.Client

	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup
	mu       sync.Mutex
	current  *connection
}

// A connection has its session or its error once ready is closed.
type connection struct {
	ready   chan struct{}
	session *mcp.ClientSession
	err     error
	// The calls under way, and what ends the session after them.
	users sync.WaitGroup
	drop  context.CancelFunc
}

func newServer(env *host.Env, name string, config *configv1.McpServer) *server {
	s := &server{name: name, config: config, env: env, http: env.Credentials().Client(config.GetAuth(), config.GetUrl())}
	s.lifetime, s.end = context.WithCancel(context.Background())
	return s
}

func (s *server) close() {
	s.end()
	s.running.Wait()
}

// use runs a call on the session. If the server gave no answer, the next call gets a new one.
func (s *server) use(ctx context.Context, call func(*mcp.ClientSession) error) error {
	c := s.join()
	defer c.users.Done()
	select {
	case <-c.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.err != nil {
		return c.err
	}
	err := call(c.session)
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) && !answered(err) {
		s.forget(c)
	}
	return err
}

// answered is true for an error that the server sent. The SDK makes others of the same type.
func answered(err error) bool {
	sent, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && sent.Code <= jsonrpc.CodeInvalidRequest
}

func (s *server) join() *connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		ctx, drop := context.WithCancel(s.lifetime)
		c := &connection{ready: make(chan struct{}), drop: drop}
		s.current = c
		s.running.Go(func() { s.keep(ctx, c) })
	}
	s.current.users.Add(1)
	return s.current
}

func (s *server) forget(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.drop(); s.current == c {
		s.current = nil
	}
}

// keep makes a connection's session, and closes it when it has been dropped and is idle.
func (s *server) keep(ctx context.Context, c *connection) {
	if c.session, c.err = s.connect(ctx); c.err != nil {
		s.forget(c)
		close(c.ready)
		return
	}
	close(c.ready)
	<-ctx.Done()
	c.users.Wait()
	_ = c.session.Close() // It may be broken already.
}

func (s *server) connect(ctx context.Context) (*mcp.ClientSession, error) {
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: s.config.GetUrl(), HTTPClient: s.http, DisableStandaloneSSE: true}
	if command := s.config.GetCommand(); len(command) > 0 {
		program := exec.CommandContext(context.WithoutCancel(ctx), command[0], command[1:]...)
		program.Env, program.Stderr, program.WaitDelay = []string{}, logWriter{s.env.Logger.With("mcp", s.name)}, time.Second
		for name, variable := range s.config.GetEnv() {
			value, err := s.valueOf(variable)
			if err != nil {
				return nil, err
			}
			program.Env = append(program.Env, name+"="+value)
		}
		transport = &mcp.CommandTransport{Command: program, TerminateDuration: time.Second}
	}
	ctx, cancel := context.WithTimeout(ctx, connectWithin)
	defer cancel()
	return mcp.NewClient(&mcp.Implementation{Name: "incidentmesh", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}).Connect(ctx, transport, nil)
}

func (s *server) valueOf(variable *configv1.Variable) (string, error) {
	if variable.GetSecret() == "" {
		return variable.GetValue(), nil
	}
	value, err := s.env.Secrets.Require(variable.GetSecret())
	s.env.Redactor.Hold(value)
	return value, err
}

type logWriter struct{ *slog.Logger }

func (w logWriter) Write(data []byte) (int, error) {
	w.Info("an MCP server wrote to its standard error", "text", strings.TrimSpace(string(data)))
	return len(data), nil
}

// tools asks at each turn, which also shows whether the session still works.
func (s *server) tools(ctx context.Context) (tools []Tool, err error) {
	ctx, cancel := context.WithTimeout(ctx, listWithin)
	defer cancel()
	var connected bool
	list := func(session *mcp.ClientSession) error {
		tools, connected = nil, true
		for tool, err := range session.Tools(ctx, nil) {
			if err != nil {
				return err
			}
			tools = append(tools, s.toolOf(tool))
		}
		return nil
	}
	if err = s.use(ctx, list); err != nil && connected && ctx.Err() == nil {
		err = s.use(ctx, list) // The server may have restarted since the last turn.
	}
	if err != nil {
		return nil, errors.New(s.reason(err))
	}
	return tools, nil
}

func (s *server) reason(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "it did not answer in time"
	}
	return text.Clip(s.env.Redactor.String(egress.Explain(err).Error()), maxReasonBytes)
}

// toolOf goes by the config alone: a server's own read-only hint is not trusted.
func (s *server) toolOf(tool *mcp.Tool) Tool {
	schema, _ := json.Marshal(tool.InputSchema) // It came from JSON.
	parameters := map[string]any{"type": "object", "properties": struct{}{}}
	given, _ := tool.InputSchema.(map[string]any)
	maps.Copy(parameters, given)
	return Tool{
		Name: SafeName(s.name + "__" + tool.Name), Description: tool.Description, Parameters: parameters, Size: len(tool.Name) + len(tool.Description) + len(schema),
		Gated: !approval.Matches(s.config.GetAllow(), tool.Name), HighImpact: approval.Matches(s.config.GetHighImpact(), tool.Name),
		aliases: []string{tool.Name, s.name + "__" + tool.Name},
		run: func(ctx context.Context, arguments json.RawMessage) (string, error) {
			return s.call(ctx, tool.Name, arguments)
		},
	}
}

// call never sends a call twice.
func (s *server) call(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.GetTimeout().AsDuration())
	defer cancel()
	params := &mcp.CallToolParams{Name: name, Arguments: arguments}
	if trace := tracectx.From(ctx); trace != nil {
		params.Meta = mcp.Meta{"traceparent": trace.GetTraceparent()}
	}
	var result *mcp.CallToolResult
	err := s.use(ctx, func(session *mcp.ClientSession) (err error) {
		result, err = session.CallTool(ctx, params)
		return err
	})
	switch {
	case answered(err):
		return "", err
	case err != nil:
		return "", fmt.Errorf("the MCP server %s gave no result (%s), so the outcome is unknown", s.name, s.reason(err))
	case result.IsError:
		return "", errors.New(textOf(result))
	default:
		return textOf(result), nil
	}
}

func textOf(result *mcp.CallToolResult) string {
	var texts []string
	for _, content := range result.Content {
		switch c := content.(type) {
		case *mcp.TextContent:
			texts = append(texts, c.Text)
		case *mcp.ResourceLink:
			texts = append(texts, c.URI)
		case *mcp.EmbeddedResource:
			texts = append(texts, cmp.Or(cmp.Or(c.Resource, &mcp.ResourceContents{}).Text, "(a file, left out)"))
		default:
			texts = append(texts, "(an image or a sound, left out)")
		}
	}
	if len(texts) == 0 && result.StructuredContent != nil {
		encoded, _ := json.Marshal(result.StructuredContent) // It came from JSON.
		return string(encoded)
	}
	return strings.Join(texts, "\n")
}
