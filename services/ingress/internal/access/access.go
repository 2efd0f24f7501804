// Package access decides who may make which call over HTTP.
package access

import (
	"context"
	"maps"
	"net/http"
	"slices"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
)

// open is the scope of a call that needs no caller: it is public, or verifies a
// signature of its own.
const open Scope = "open"

// readOrOwn is the scope of a call about one session: [Read], or [Chat] for the caller's own.
const readOrOwn Scope = "read or own"

// scopeOf is the one table of what each RPC needs. An RPC that it lacks is denied.
func scopeOf(method string) Scope {
	switch method {
	case ingressv1.WebhookService_Receive_FullMethodName,
		ingressv1.A2AService_GetCard_FullMethodName:
		return open
	case sessionv1.SessionService_GetSession_FullMethodName,
		sessionv1.SessionService_ListEvents_FullMethodName,
		sessionv1.SessionService_Watch_FullMethodName:
		return readOrOwn
	case sessionv1.SessionService_ListSessions_FullMethodName,
		sessionv1.SessionService_Recall_FullMethodName,
		sessionv1.SessionService_ListIgnoredEvents_FullMethodName,
		sessionv1.SessionService_ListDeadLetters_FullMethodName,
		sessionv1.ApprovalService_ListApprovals_FullMethodName,
		sessionv1.ApprovalService_GetApproval_FullMethodName,
		sessionv1.RunbookService_GetRunbook_FullMethodName,
		sessionv1.RunbookService_GetReply_FullMethodName,
		sessionv1.QueueService_GetStatus_FullMethodName,
		agentproxyv1.AgentService_DescribeAgent_FullMethodName:
		return Read
	case ingressv1.A2AService_Call_FullMethodName,
		ingressv1.AguiService_Run_FullMethodName,
		ingressv1.ChatService_Send_FullMethodName,
		ingressv1.ChatService_StartTask_FullMethodName,
		sessionv1.RunbookService_ChangeTasks_FullMethodName,
		sessionv1.SessionService_Stop_FullMethodName:
		return Chat
	case sessionv1.ApprovalService_Decide_FullMethodName:
		return Approve
	case sessionv1.SessionService_Redrive_FullMethodName,
		sessionv1.QueueService_PauseAgent_FullMethodName,
		sessionv1.QueueService_ResumeAgent_FullMethodName:
		return Admin
	default:
		return ""
	}
}

// Gate knows the callers.
type Gate struct {
	env *host.Env
	// The admin is first.
	callers []Caller
	issuers map[string]*issuer
	// Where people sign in. Nil if they cannot.
	signIn *issuer
}

// NewGate returns the gate for the config's callers.
func NewGate(env *host.Env) *Gate {
	admin := &configv1.Caller{Token: &configv1.Secret{Secret: secrets.AdminToken}, Scopes: []string{string(Admin)}}
	g := &Gate{env: env, callers: []Caller{{Caller: admin, Name: "admin", config: env.Config}}, issuers: map[string]*issuer{}}
	for _, name := range slices.Sorted(maps.Keys(env.Config.GetCallers())) {
		g.callers = append(g.callers, Caller{Caller: env.Config.GetCallers()[name], Name: name, config: env.Config})
		if url := env.Config.GetCallers()[name].GetOidc().GetIssuer(); url != "" {
			g.issuers[url] = &issuer{url: url, http: env.Egress.Client(nil, url)}
		}
	}
	if url := env.Config.GetSignIn().GetIssuer(); url != "" {
		g.signIn = &issuer{url: url, http: env.Egress.Client(nil, url)}
	}
	return g
}

// Guard is the [host.Guard] for calls from the gateway.
func (g *Gate) Guard(ctx context.Context, method string) (context.Context, error) {
	scope := scopeOf(method)
	switch scope {
	case "":
		return nil, fault.New(fault.Denied, "this call is not offered over HTTP")
	case open:
		return ctx, nil
	default:
		return g.admit(ctx, scope)
	}
}

// Require guards a plain handler, which finds its caller in the request's context.
func (g *Gate) Require(scope Scope, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, err := g.admit(request.Context(r), scope)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, err.Error(), host.HTTPStatus(err))
			return
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (g *Gate) admit(ctx context.Context, scope Scope) (context.Context, error) {
	header := request.Header(ctx)
	token := request.Token(header)
	caller, err := g.identify(token)
	if token == "" {
		caller, err = g.identifyByCookie(header, err)
	} else if fault.Is(err, fault.Unauthenticated) {
		caller, err = g.identifyByIssuer(ctx, token, err)
	}
	if err != nil && g.env.Dev && request.IsLocal(ctx) {
		caller, err = g.callers[0], nil
	}
	if err != nil {
		return nil, err
	}
	if scope != readOrOwn {
		err = caller.Require(scope)
	}
	return context.WithValue(ctx, callerKey{}, caller), err
}

func (g *Gate) withTokens() []Caller {
	return slices.DeleteFunc(slices.Clone(g.callers), func(c Caller) bool { return c.GetToken() == nil })
}

// identify refuses a token that several callers have, since the wrong one's rights
// and sessions might go with it.
func (g *Gate) identify(token string) (Caller, error) {
	var found []Caller
	problem := fault.New(fault.Unauthenticated, "this call needs a caller's token, or %s", secrets.AdminToken)
	for _, caller := range g.withTokens() {
		want, err := g.env.Secrets.Get(caller.GetToken().GetSecret())
		if err != nil {
			problem = fault.New(fault.Unavailable, "a caller's token cannot be read")
		} else if want != "" && host.SameToken(want, token) {
			found = append(found, caller)
		}
	}
	switch len(found) {
	case 0:
		return Caller{}, problem
	case 1:
		return found[0], nil
	default:
		return Caller{}, fault.New(fault.Unavailable, "the callers %s and %s have the same token; give each its own", found[0].Name, found[1].Name)
	}
}

// Check reports the callers that could not get in.
func (g *Gate) Check() []host.Finding {
	var findings []host.Finding
	for _, caller := range g.withTokens() {
		token, err := g.env.Secrets.Require(caller.GetToken().GetSecret())
		if err != nil {
			findings = append(findings, host.Warning.Findingf("callers", "%v, so outside `dev` %s cannot use the CLI, REST or a chat", err, caller.Name))
		} else if _, err := g.identify(token); err != nil {
			findings = append(findings, host.Failure.Findingf("callers", "%v", err))
		}
	}
	if g.signIn != nil {
		if _, err := g.clientSecret(); err != nil {
			findings = append(findings, host.Warning.Findingf("sign_in", "%v, so nobody can sign in", err))
		}
	}
	return slices.Compact(findings)
}
