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
	Egress   *egress.Policy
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

// Client returns a client that sends the credential, which may be nil, to the configured addresses.
func (c Credentials) Client(config *configv1.Auth, addresses ...string) *http.Client {
	switch kind := config.GetKind().(type) {
	case *configv1.Auth_Bearer:
		return c.Egress.Client(c.header("Authorization", "Bearer ", kind.Bearer), addresses...)
	case *configv1.Auth_ApiKey:
		return c.Egress.Client(c.header(cmp.Or(kind.ApiKey.GetHeader(), "X-Api-Key"), "", kind.ApiKey.GetValue()), addresses...)
	case *configv1.Auth_Basic:
		return c.Egress.Client(c.basic(kind.Basic), addresses...)
	case *configv1.Auth_Oauth:
		return c.oauthClient(kind.Oauth, addresses)
	case *configv1.Auth_Aws:
		return c.Egress.Client(c.sigV4(kind.Aws), addresses...)
	default:
		return c.Egress.Client(nil, addresses...)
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

func (c Credentials) basic(config *configv1.BasicAuth) egress.Authorizer {
	return func(req *http.Request) error {
		password, err := c.Read(config.GetPassword().GetSecret())
		if err != nil {
			return err
		}
		req.SetBasicAuth(config.GetUsername(), password)
		c.Redactor.Hold(strings.TrimPrefix(req.Header.Get("Authorization"), "Basic "))
		return nil
	}
}

// Check reports why the credential's secret could not be read. It calls nobody.
func (c Credentials) Check(config *configv1.Auth) error {
	secret := cmp.Or(config.GetBearer(), config.GetApiKey().GetValue(), config.GetBasic().GetPassword(),
		config.GetOauth().GetClientSecret(), config.GetAws().GetSecretAccessKey())
	if secret == nil {
		return nil
	}
	_, err := c.Read(secret.GetSecret())
	return err
}
