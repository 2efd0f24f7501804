// Package agentproxy is the service that runs turns: it builds a turn's input,
// runs it against one agent and stores the outcome. It knows no incident tool's API.
package agentproxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os/exec"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent/a2a"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent/agui"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent/brief"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent/model"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/turns"
)

// Run runs the service on its own until ctx ends.
func Run(ctx context.Context, options host.Options) error { return host.Run(ctx, options, Spec()) }

// Spec lets the service share a process with others.
func Spec() host.Spec { return host.Spec{Name: host.AgentProxy, New: newService} }

// Describe asks an agent what it is, with no service running.
func Describe(ctx context.Context, options host.Options, name string) (description *agentproxyv1.DescribeAgentResponse, err error) {
	err = host.Inspect(options, []host.Spec{Spec()}, func(env *host.Env, built host.Service) error {
		description, err = built.(*service).DescribeAgent(ctx, &agentproxyv1.DescribeAgentRequest{Agent: name})
		return env.Redactor.Error(err)
	})
	return description, err
}

type service struct {
	agentproxyv1.UnimplementedAgentServiceServer
	env *host.Env
	// A worker agent is not here, since its own service claims its turns.
	agents map[string]agent.Agent
}

// newService builds the agents. A new kind is added here.
func newService(env *host.Env) (host.Service, error) {
	s := &service{env: env, agents: map[string]agent.Agent{}}
	var problems []error
	for _, name := range env.Config.AgentNames() {
		switch kind := env.Config.GetAgents()[name].GetKind().(type) {
		case *configv1.Agent_Agui:
			built, err := agui.New(env, name, kind.Agui)
			s.agents[name], problems = built, append(problems, err)
		case *configv1.Agent_Model:
			built, err := model.New(env, env.Config.GetAgents()[name])
			s.agents[name], problems = built, append(problems, err)
		case *configv1.Agent_A2A:
			s.agents[name] = a2a.New(env, kind.A2A)
		case *configv1.Agent_Brief:
			s.agents[name] = brief.Agent{Sessions: sessionv1.NewSessionServiceClient(env.SessionConn)}
		}
	}
	return s, errors.Join(problems...)
}

func (s *service) Register(registrar grpc.ServiceRegistrar) {
	agentproxyv1.RegisterAgentServiceServer(registrar, s)
}

func (s *service) Ready(ctx context.Context) error { return s.env.SessionReady(ctx) }

func (s *service) Close() (err error) {
	for _, runs := range s.agents {
		if closer, ok := runs.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

func (s *service) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for name, runs := range s.agents {
		group.Go(func() error { return turns.Run(ctx, s.env, name, runs) })
	}
	return group.Wait()
}

// DescribeAgent implements AgentService.
func (s *service) DescribeAgent(ctx context.Context, req *agentproxyv1.DescribeAgentRequest) (*agentproxyv1.DescribeAgentResponse, error) {
	name, err := s.env.Config.ResolveAgent(req.GetAgent())
	if err != nil {
		return nil, err
	}
	if s.agents[name] == nil {
		return &agentproxyv1.DescribeAgentResponse{Name: name, Protocol: "worker", Description: "A service of your own claims its turns."}, nil
	}
	description, err := s.agents[name].Describe(ctx)
	s.env.Redactor.Message(description)
	return description, err
}

func (s *service) Check(ctx context.Context, live bool) []host.Finding {
	var findings []host.Finding
	for _, name := range s.env.Config.AgentNames() {
		settings := s.env.Config.GetAgents()[name]
		err := s.env.Credentials().Check(cmp.Or(settings.GetA2A().GetAuth(), settings.GetAgui().GetAuth(), settings.GetModel().GetAuth()))
		for _, parameter := range settings.GetAgui().GetSystemParameters() {
			_, unset := s.env.Secrets.Require(parameter)
			err = cmp.Or(err, unset)
		}
		if err != nil {
			findings = append(findings, host.Warning.Findingf(name, "%v, so every turn will fail", err))
		}
		for _, server := range slices.Sorted(maps.Keys(settings.GetModel().GetMcp())) {
			if err := s.checkMCP(settings.GetModel().GetMcp()[server]); err != nil {
				findings = append(findings, host.Warning.Findingf(name+"/"+server, "%v, so its tools will be missing", err))
			}
		}
		if !live || s.agents[name] == nil {
			continue
		}
		if description, err := s.agents[name].Describe(ctx); err != nil {
			findings = append(findings, host.Failure.Findingf(name, "%v", err))
		} else {
			findings = append(findings, host.OK.Findingf(name, "the agent is %q (%s)", description.GetName(), description.GetProtocol()))
		}
	}
	return findings
}

func (s *service) checkMCP(server *configv1.McpServer) error {
	err := s.env.Credentials().Check(server.GetAuth())
	for _, variable := range server.GetEnv() {
		if name := variable.GetSecret(); name != "" && err == nil {
			_, err = s.env.Secrets.Require(name)
		}
	}
	if command := server.GetCommand(); len(command) > 0 && err == nil {
		_, err = exec.LookPath(command[0])
	}
	return err
}
