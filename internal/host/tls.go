package host

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"google.golang.org/grpc/credentials"
)

// Certificate names the PEM files of a key pair. They are read at each handshake, so a
// renewal needs no restart.
type Certificate struct{ Cert, Key string }

func (c Certificate) load() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	if err != nil {
		return nil, fmt.Errorf("the certificate %q with the key %q: %w", c.Cert, c.Key, err)
	}
	return &pair, nil
}

func (c Certificate) config(minVersion uint16) (*tls.Config, error) {
	_, err := c.load()
	return &tls.Config{
		MinVersion:           minVersion,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.load() },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.load() },
	}, err
}

// ForHTTP returns nil if no file is named. It accepts TLS 1.2, which is all that PagerDuty speaks.
func (c Certificate) ForHTTP() (*tls.Config, error) {
	if c == (Certificate{}) {
		return nil, nil
	}
	config, err := c.config(tls.VersionTLS12)
	config.NextProtos = []string{"h2", "http/1.1"}
	return config, err
}

// MutualTLS is a service's certificate, and the authority whose certificates it trusts.
type MutualTLS struct {
	Certificate
	CA string
}

// credentials returns nil if no file is named.
func (m MutualTLS) credentials() (credentials.TransportCredentials, error) {
	if m == (MutualTLS{}) {
		return nil, nil
	}
	if m.Cert == "" || m.Key == "" || m.CA == "" {
		return nil, errors.New("--mesh-tls-cert, --mesh-tls-key and --mesh-tls-ca go together")
	}
	authority, err := os.ReadFile(m.CA)
	if err != nil {
		return nil, err
	}
	config, err := m.config(tls.VersionTLS13)
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s has no PEM certificate", m.CA)
	}
	config.ClientCAs, config.ClientAuth = config.RootCAs, tls.RequireAndVerifyClientCert
	return credentials.NewTLS(config), err
}
