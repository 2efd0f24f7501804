package host

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

// RequireToken accepts a token that equals the named secret. While that is not
// set, it accepts none.
func RequireToken(store secrets.Store, name, presented string) error {
	want, err := store.Get(name)
	if err != nil {
		return err
	}
	if want == "" || !SameToken(want, presented) {
		return fault.New(fault.Unauthenticated, "this call needs the token %s", name)
	}
	return nil
}

// SameToken compares in a time that gives away neither content nor length.
func SameToken(a, b string) bool {
	sumA, sumB := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(sumA[:], sumB[:]) == 1
}

// Bearer returns the token in an Authorization header, or "" if it has none.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func bearerToken(ctx context.Context) string {
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		return Bearer(values[0])
	}
	return ""
}
