package source

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"

	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

// ErrNoSecret means that nothing can be verified yet.
var ErrNoSecret = errors.New("is not set, so no delivery can be verified")

// The answer is 503, which senders retry. After a 401 the event would be gone.
func noSecret(name string) error {
	return fault.New(fault.Unavailable, "the secret %s %w", name, ErrNoSecret)
}

// SigningSecrets returns the lines of a secret, of which there is at least one.
func SigningSecrets(store secrets.Store, name string) ([]string, error) {
	lines, err := store.Lines(name)
	if err == nil && len(lines) == 0 {
		err = noSecret(name)
	}
	return lines, err
}

// VerifyHMAC accepts if any of the hex signatures is the HMAC-SHA256 of the
// content under any line of the secret.
func VerifyHMAC(store secrets.Store, name string, signatures []string, content []byte) error {
	lines, err := SigningSecrets(store, name)
	if err != nil {
		return err
	}
	for _, line := range lines {
		mac := hmac.New(sha256.New, []byte(line))
		mac.Write(content)
		want := mac.Sum(nil)
		for _, signature := range signatures {
			if got, err := hex.DecodeString(signature); err == nil && hmac.Equal(got, want) {
				return nil
			}
		}
	}
	if len(signatures) == 0 {
		return fault.New(fault.Unauthenticated, "the delivery has no signature")
	}
	return fault.New(fault.Unauthenticated, "the signature matches no line of the secret %s", name)
}

// VerifyToken accepts a token that equals the whole secret.
func VerifyToken(store secrets.Store, name, token string) error {
	if value, err := store.Get(name); err == nil && value == "" {
		return noSecret(name)
	}
	return host.RequireToken(store, name, token)
}

// ListItems returns the comma-separated items of all lines of a header.
func ListItems(header http.Header, name string) []string {
	var items []string
	for _, line := range header.Values(name) {
		for item := range strings.SplitSeq(line, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}
