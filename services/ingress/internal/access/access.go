// Package access decides who may make which call over HTTP.
package access

import (
	"context"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
)

type scope int

const (
	denied scope = iota
	// The call verifies a signature or token of its own.
	signed
	admin
)

// scopeOf is the one table of what each RPC needs. An RPC that it lacks is denied.
func scopeOf(method string) scope {
	switch method {
	case ingressv1.WebhookService_Receive_FullMethodName:
		return signed
	case sessionv1.SessionService_GetSession_FullMethodName,
		sessionv1.SessionService_ListSessions_FullMethodName,
		sessionv1.SessionService_ListEvents_FullMethodName,
		sessionv1.SessionService_Watch_FullMethodName,
		sessionv1.SessionService_ListIgnoredEvents_FullMethodName,
		sessionv1.SessionService_ListDeadLetters_FullMethodName,
		sessionv1.SessionService_Redrive_FullMethodName:
		return admin
	default:
		return denied
	}
}

// Guard returns the check for calls from the gateway. In dev, local callers need no token.
func Guard(store secrets.Store, dev bool) host.Guard {
	return func(ctx context.Context, method string) error {
		switch scope := scopeOf(method); {
		case scope == denied:
			return fault.New(fault.Denied, "this call is not offered over HTTP")
		case scope == signed, dev && request.IsLocal(ctx):
			return nil
		default:
			return host.RequireToken(store, secrets.AdminToken, request.Token(request.Header(ctx)))
		}
	}
}
