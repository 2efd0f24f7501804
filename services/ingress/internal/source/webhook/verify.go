package webhook

import (
	"cmp"
	"net/http"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/source"
)

// Secret implements [source.Source].
func (s *Source) Secret() string {
	return cmp.Or(s.config.GetHmac(), s.config.GetStandardWebhooks(), s.config.GetSharedSecret()).GetSecret()
}

// Verify implements [source.Source].
func (s *Source) Verify(header http.Header, body []byte) error {
	switch name := s.config.GetHeader(); {
	case s.config.GetHmac() != nil:
		return s.verifyHMAC(header, body)
	case s.config.GetStandardWebhooks() != nil:
		return s.verifyStandard(header, body)
	case name != "":
		return source.VerifyToken(s.secrets, s.Secret(), header.Get(name))
	default:
		return source.VerifyToken(s.secrets, s.Secret(), request.Token(header))
	}
}

func (s *Source) verifyHMAC(header http.Header, body []byte) error {
	names := []string{"X-Hub-Signature-256", "X-Hub-Signature"} // GitHub's, and Bitbucket's.
	if s.config.GetHeader() != "" {
		names = []string{s.config.GetHeader()}
	}
	var signatures []string
	for _, name := range names {
		for _, item := range source.ListItems(header, name) {
			signatures = append(signatures, strings.TrimPrefix(item, "sha256="))
		}
	}
	return source.VerifyHMAC(s.secrets, s.Secret(), signatures, body)
}

func (s *Source) verifyStandard(header http.Header, body []byte) error {
	lines, err := source.SigningSecrets(s.secrets, s.Secret())
	if err != nil {
		return err
	}
	var unusable, refusal error
	for i, line := range lines {
		verifier, err := standardwebhooks.NewWebhook(line)
		if err != nil {
			unusable = fault.New(fault.Unavailable, "line %d of the secret %s is not base64", i+1, s.Secret())
			continue
		}
		if err = verifier.Verify(body, header); err == nil {
			return nil
		}
		refusal = fault.New(fault.Unauthenticated, "the Standard Webhooks signature is refused: %w", err)
	}
	return cmp.Or(unusable, refusal)
}
