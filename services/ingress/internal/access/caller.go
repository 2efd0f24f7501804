package access

import (
	"context"
	"slices"
	"strings"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// Scope is something that a caller may do.
type Scope string

// Admin includes the others.
const (
	Read    Scope = "read"
	Chat    Scope = "chat"
	Approve Scope = "approve"
	Admin   Scope = "admin"
)

// Caller is who makes a call.
type Caller struct {
	*configv1.Caller
	Name string
	// Person is who has signed in as it. Empty for a token.
	Person string
	config *config.File
}

type callerKey struct{}

// From returns the caller of a call that needed one.
func From(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Has reports whether the caller has a scope.
func (c Caller) Has(scope Scope) bool {
	return slices.Contains(c.GetScopes(), string(scope)) || slices.Contains(c.GetScopes(), string(Admin))
}

// Require refuses a caller that lacks the scope.
func (c Caller) Require(scope Scope) error {
	if !c.Has(scope) {
		return fault.New(fault.Denied, "the caller %s lacks the scope %s", c.Name, scope)
	}
	return nil
}

// Agent returns the name of an agent that the caller may use; "" means the default one.
func (c Caller) Agent(name string) (string, error) {
	name, err := c.config.ResolveAgent(name)
	if err == nil && len(c.GetAgents()) > 0 && !slices.Contains(c.GetAgents(), name) {
		return "", fault.New(fault.Denied, "the caller %s may not use the agent %s", c.Name, name)
	}
	return name, err
}

// Actor is the caller as a session's log names it.
func (c Caller) Actor() *sessionv1.Actor {
	return &sessionv1.Actor{Type: "caller", Id: c.Name, Name: c.Person}
}

// OwnPrefix starts the key of every session that is one caller's own.
const OwnPrefix = "caller:"

// Owns reports whether a session is the caller's own, and not one that it has joined.
func (c Caller) Owns(key string) bool { return strings.HasPrefix(key, OwnPrefix+c.Name+":") }

// RequireRead refuses a caller that may not read the session.
func (c Caller) RequireRead(key string) error {
	if c.Owns(key) && c.Has(Chat) {
		return nil
	}
	return c.Require(Read)
}
