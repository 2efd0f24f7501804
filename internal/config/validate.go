package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
)

// validate checks what the rules in the proto cannot, or could only word badly.
func (f *File) validate() error {
	if len(f.GetAgents()) == 0 {
		return f.At("agents").Errorf("name at least one agent")
	}
	problems := []error{optionalURL(f.At("public_url"), f.GetPublicUrl())}
	if signIn := f.GetSignIn(); signIn != nil {
		problems = append(problems, requireURL(f.At("sign_in", "issuer"), signIn.GetIssuer()))
	}
	if f.GetAgents()[f.GetDefaultAgent()] == nil {
		problems = append(problems, f.At("default_agent").Errorf("set it to one of: %s", strings.Join(f.AgentNames(), ", ")))
	}
	for _, name := range f.AgentNames() {
		agent, at := f.GetAgents()[name], f.At("agents", name)
		problems = append(problems,
			validateKind(at, agent),
			validatePagerDuty(at.At("channels", PagerDuty), agent.GetChannels().GetPagerduty()),
			f.validateSolidPing(at, agent),
			validateSinks(at.At("notify"), agent.GetNotify()))
	}
	for _, name := range slices.Sorted(maps.Keys(f.GetCallers())) {
		problems = append(problems, f.validateCaller(f.At("callers", name), f.GetCallers()[name]))
	}
	return errors.Join(problems...)
}

func (f *File) validateCaller(at Place, caller *configv1.Caller) error {
	people := len(caller.GetUsers())+len(caller.GetGroups()) > 0
	if caller.GetToken() == nil && caller.GetOidc() == nil && !people {
		return at.Errorf("say how it gets in: `token: {secret: NAME}`, `oidc`, `users` or `groups`")
	}
	if people && f.GetSignIn() == nil {
		return at.Errorf("`users` and `groups` need `sign_in`")
	}
	if oidc := caller.GetOidc(); oidc != nil && CheckURL(oidc.GetIssuer()) != nil {
		return requireURL(at.At("oidc", "issuer"), oidc.GetIssuer())
	}
	if len(caller.GetScopes()) == 0 {
		return at.Errorf("say what it may do, such as `scopes: [chat]`")
	}
	for i, agent := range caller.GetAgents() {
		if f.GetAgents()[agent] == nil {
			return at.At("agents").Index(i).Errorf("no agent is named %q; use one of: %s", agent, strings.Join(f.AgentNames(), ", "))
		}
	}
	return nil
}

func (f *File) validateSolidPing(at Place, agent *configv1.Agent) error {
	for i, name := range agent.GetChannels().GetSolidping().GetCallers() {
		if f.GetCallers()[name] == nil && name != "admin" {
			return at.At("channels", SolidPing, "callers").Index(i).Errorf("no caller is named %q", name)
		}
	}
	return nil
}

func validateKind(at Place, agent *configv1.Agent) error {
	if agent.GetKind() == nil {
		return at.Errorf("say what runs it: one of `a2a: {url: ...}`, `agui: {url: ...}`, `model: {name: ...}`, `brief: {}` or `worker: {}`")
	}
	if a2a := agent.GetA2A(); a2a != nil {
		return errors.Join(requireURL(at.At("a2a", "url"), a2a.GetUrl()), optionalURL(at.At("a2a", "endpoint"), a2a.GetEndpoint()),
			validateAuth(at.At("a2a", "auth"), a2a.GetAuth()))
	}
	if agui := agent.GetAgui(); agui != nil {
		return errors.Join(requireURL(at.At("agui", "url"), agui.GetUrl()), validateAuth(at.At("agui", "auth"), agui.GetAuth()))
	}
	return validateModel(at.At("model"), agent.GetModel())
}

func validateModel(at Place, model *configv1.Model) error {
	problems := []error{optionalURL(at.At("base_url"), model.GetBaseUrl()), validateAuth(at.At("auth"), model.GetAuth())}
	for _, name := range slices.Sorted(maps.Keys(model.GetMcp())) {
		server, at := model.GetMcp()[name], at.At("mcp", name)
		switch remote := server.GetUrl() != ""; {
		case remote == (len(server.GetCommand()) > 0):
			problems = append(problems, at.Errorf("give it one of `url` and `command: [PROGRAM, ARGUMENT...]`"))
		case remote && len(server.GetEnv()) > 0, !remote && server.GetAuth() != nil:
			problems = append(problems, at.Errorf("`auth` goes with `url`, and `env` with `command`"))
		}
		problems = append(problems, optionalURL(at.At("url"), server.GetUrl()), validateAuth(at.At("auth"), server.GetAuth()))
	}
	return errors.Join(problems...)
}

func validateAuth(at Place, auth *configv1.Auth) error {
	if oauth := auth.GetOauth(); oauth != nil {
		return requireURL(at.At("oauth", "token_url"), oauth.GetTokenUrl())
	}
	if aws := auth.GetAws(); (aws.GetAccessKeyId() == "") != (aws.GetSecretAccessKey() == nil) {
		return at.At("aws").Errorf("access_key_id and secret_access_key go together")
	}
	return optionalURL(at.At("aws", "sts_url"), auth.GetAws().GetStsUrl())
}

func validatePagerDuty(at Place, pd *configv1.PagerDuty) error {
	if pd.GetToken() != nil && pd.GetClientCredentials() != nil {
		return at.At("token").Errorf("use either token or client_credentials")
	}
	if len(pd.GetApprovers()) > 0 && !pd.GetDeliverReplies() {
		return at.At("approvers").Errorf("set `deliver_replies: true`, or no approver would see a request")
	}
	if err := CheckApprovers(pd, pd.GetSelfUserIds().GetIds()); err != nil {
		return at.At("approvers").Errorf("%w", err)
	}
	return errors.Join(
		optionalURL(at.At("api_base_url"), pd.GetApiBaseUrl()),
		optionalURL(at.At("client_credentials", "token_url"), pd.GetClientCredentials().GetTokenUrl()))
}

// CheckApprovers refuses an approver that the mesh itself acts as.
func CheckApprovers(pd *configv1.PagerDuty, selfUsers []string) error {
	for _, id := range selfUsers {
		if slices.Contains(pd.GetApprovers(), id) {
			return fmt.Errorf("the approver %s is the mesh's own user, whose notes are echoes; give the mesh a bot user", id)
		}
	}
	return nil
}

func validateSinks(at Place, sinks []*configv1.Sink) error {
	var problems []error
	queues := map[string]bool{}
	for i, sink := range sinks {
		if queues[SinkQueue(sink)] {
			problems = append(problems, at.Index(i).Errorf("this sink is listed twice; remove one"))
		}
		queues[SinkQueue(sink)] = true
		if webhook := sink.GetWebhook(); webhook != nil {
			problems = append(problems, requireURL(at.Index(i).At("webhook", "url"), webhook.GetUrl()), validateAuth(at.Index(i).At("webhook", "auth"), webhook.GetAuth()))
		}
		if solidPing := sink.GetSolidping(); solidPing != nil {
			problems = append(problems, requireURL(at.Index(i).At("solidping", "url"), solidPing.GetUrl()))
		}
		problems = append(problems, optionalURL(at.Index(i).At("slack", "api_base_url"), sink.GetSlack().GetApiBaseUrl()))
	}
	return errors.Join(problems...)
}

func optionalURL(at Place, raw string) error {
	if raw == "" {
		return nil
	}
	return requireURL(at, raw)
}

func requireURL(at Place, raw string) error {
	if err := CheckURL(raw); err != nil {
		return at.Errorf("%w", err)
	}
	return nil
}

// CheckURL accepts an absolute HTTP address that holds no credential.
func CheckURL(raw string) error {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("must be a URL that starts with https:// or http://")
	}
	if u.User != nil {
		return errors.New("must not contain a user or password; name a secret instead")
	}
	return nil
}
