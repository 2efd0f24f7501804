// Package tools is what the built-in investigator can call: its own tools, bound to
// the session, and those of MCP servers. It says which of them need approval.
package tools

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/status"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

// Tool is one thing that a model can call.
type Tool struct {
	Name, Description string
	// Parameters is a JSON Schema.
	Parameters map[string]any
	// Size is about how many bytes it takes of a request.
	Size int
	// Gated is true if it needs approval, and HighImpact if it does every time.
	Gated, HighImpact bool

	// The names that it has on its server, without and with the server's.
	aliases []string
	run     func(ctx context.Context, arguments json.RawMessage) (string, error)
}

// Box has an agent's tools, and keeps its MCP sessions from turn to turn.
type Box struct {
	builtIn    builtIn
	servers    []*server
	highImpact []string
	tracer     trace.Tracer
}

// NewBox returns the tools of a model agent.
func NewBox(env *host.Env, settings *configv1.Agent) *Box {
	b := &Box{builtIn: newBuiltIn(env), highImpact: settings.GetApprovals().GetHighImpact(), tracer: env.Tracing.Tracer("incidentmesh/tools")}
	servers := settings.GetModel().GetMcp()
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		b.servers = append(b.servers, newServer(env, name, servers[name]))
	}
	return b
}

// Close ends the MCP sessions and programs.
func (b *Box) Close() {
	var closing sync.WaitGroup
	for _, s := range b.servers {
		closing.Go(s.close)
	}
	closing.Wait()
}

// Set is the tools of one attempt at a turn.
type Set struct {
	Tools []Tool
	// Unreachable tells of each server whose tools are missing.
	Unreachable []string

	tracer trace.Tracer
}

// Open returns the tools for a session, which may be nil.
func (b *Box) Open(ctx context.Context, session *sessionv1.Session) *Set {
	set := &Set{Tools: b.builtIn.toolsFor(session), tracer: b.tracer}
	listed, problems := make([][]Tool, len(b.servers)), make([]error, len(b.servers))
	var listing sync.WaitGroup
	for i, s := range b.servers {
		listing.Go(func() { listed[i], problems[i] = s.tools(ctx) })
	}
	listing.Wait()
	for i, s := range b.servers {
		if set.Tools = append(set.Tools, listed[i]...); problems[i] != nil {
			set.Unreachable = append(set.Unreachable, fmt.Sprintf("the MCP server %s could not be reached (%v)", s.name, problems[i]))
		}
	}
	for i := range set.Tools {
		tool := &set.Tools[i]
		tool.HighImpact = tool.HighImpact || slices.ContainsFunc(append(tool.aliases, tool.Name), func(name string) bool { return approval.Matches(b.highImpact, name) })
		tool.Gated = tool.Gated || tool.HighImpact
	}
	return set
}

// Find returns a call's tool, or why the call cannot run.
func (s *Set) Find(call *sessionv1.ToolCall) (Tool, error) {
	i := slices.IndexFunc(s.Tools, func(tool Tool) bool { return tool.Name == call.GetName() })
	if i < 0 {
		return Tool{}, fmt.Errorf("no tool named %q is available", text.Clip(call.GetName(), 100))
	}
	var arguments map[string]json.RawMessage
	if json.Unmarshal([]byte(call.GetArguments()), &arguments) != nil || arguments == nil {
		return Tool{}, fmt.Errorf("the arguments of %s are not a JSON object", call.GetName())
	}
	return s.Tools[i], nil
}

// Run runs a call, whether or not it is gated. It returns nil if ctx ended first.
func (s *Set) Run(ctx context.Context, call *sessionv1.ToolCall) *sessionv1.ToolResult {
	var content string
	tool, err := s.Find(call)
	if err == nil {
		traced, span := s.tracer.Start(ctx, "execute_tool "+tool.Name, trace.WithAttributes(
			attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", tool.Name), attribute.String("gen_ai.tool.call.id", call.GetId())))
		defer span.End()
		if content, err = tool.run(traced, json.RawMessage(call.GetArguments())); err != nil {
			span.SetStatus(codes.Error, "the tool failed")
		}
	}
	switch {
	case err == nil:
		return &sessionv1.ToolResult{CallId: call.GetId(), Content: content}
	case ctx.Err() != nil:
		return nil
	default:
		return &sessionv1.ToolResult{CallId: call.GetId(), Content: strings.ToValidUTF8(status.Convert(err).Message(), "\uFFFD"), Failed: true}
	}
}

var unsafe = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// SafeName returns a name that providers accept. Names that differ stay different.
func SafeName(name string) string {
	const longest = 64
	safe := unsafe.ReplaceAllString(name, "_")
	if safe == name && name != "" && len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.55s_%x", safe, sum[:4])
}
