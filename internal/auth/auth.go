// Package auth adds the credentials that the config names to outbound calls.
package auth

import (
	"cmp"
	"net/http"
	"strings"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

// Credentials reads secrets that are about to leave the process.
type Credentials struct {
	Secrets  secrets.Store
	Redactor *redact.Redactor
}

// Read returns a secret that fits in a header. From here on it is masked, in
// case the other side quotes it.
func (c Credentials) Read(name string) (string, error) {
	value, err := c.Secrets.Require(name)
	if err != nil {
		return "", err
	}
	c.Redactor.Hold(value)
	if strings.ContainsAny(value, "\r\n") {
		return "", fault.New(fault.Refused, "the secret %s has several lines, which only signing secrets may have", name)
	}
	return value, nil
}

// Authorizer returns what sends the configured credential, or nil if there is none.
func (c Credentials) Authorizer(config *configv1.Auth) egress.Authorizer {
	switch kind := config.GetKind().(type) {
	case *configv1.Auth_Bearer:
		return c.header("Authorization", "Bearer ", kind.Bearer)
	case *configv1.Auth_ApiKey:
		return c.header(cmp.Or(kind.ApiKey.GetHeader(), "X-Api-Key"), "", kind.ApiKey.GetValue())
	default:
		return nil
	}
}

func (c Credentials) header(name, prefix string, secret *configv1.Secret) egress.Authorizer {
	return func(req *http.Request) error {
		value, err := c.Read(secret.GetSecret())
		if err != nil {
			return err
		}
		req.Header.Set(name, prefix+strings.TrimPrefix(value, prefix))
		return nil
	}
}

// Check reports why the configured credential could not be sent.
func (c Credentials) Check(config *configv1.Auth) error {
	if authorize := c.Authorizer(config); authorize != nil {
		return authorize(&http.Request{Header: http.Header{}})
	}
	return nil
}
