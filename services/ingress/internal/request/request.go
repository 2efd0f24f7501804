// Package request tells an RPC about the HTTP request that the gateway made it from.
package request

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/incidentmesh/incidentmesh/internal/host"
)

// headerPrefix keeps outside headers apart from all other metadata.
const headerPrefix = "http-"

// MatchHeader gives the metadata key under which the gateway passes a header on.
func MatchHeader(name string) (key string, pass bool) {
	name = strings.ToLower(name)
	return headerPrefix + name, !strings.HasPrefix(name, "grpc-") && !strings.HasSuffix(name, "-bin")
}

// SetHeader adds a header to the HTTP answer, if none of that has gone out.
func SetHeader(ctx context.Context, name, value string) {
	_ = grpc.SetHeader(ctx, metadata.Pairs(headerPrefix+name, value)) // Too late is the only failure.
}

// MatchAnswerHeader gives the header that [SetHeader] meant by a metadata key.
func MatchAnswerHeader(key string) (name string, pass bool) {
	return strings.CutPrefix(key, headerPrefix)
}

// Header returns the request's headers.
func Header(ctx context.Context) http.Header {
	md, _ := metadata.FromIncomingContext(ctx)
	header := http.Header{}
	for key, values := range md {
		if name, ok := strings.CutPrefix(key, headerPrefix); ok {
			header[http.CanonicalHeaderKey(name)] = values
		}
	}
	return header
}

// Token returns the bearer token, X-Api-Key or Basic password, or "" if there is none.
func Token(header http.Header) string {
	_, password, _ := (&http.Request{Header: header}).BasicAuth()
	return cmp.Or(host.Bearer(header.Get("Authorization")), header.Get("X-Api-Key"), password)
}

// IsLocal reports whether the request began on this machine. One that came
// through a tunnel, or from a web page under another name, also arrives on
// loopback, but names another sender or host.
func IsLocal(ctx context.Context) bool {
	for _, key := range []string{"x-forwarded-for", "x-forwarded-host", headerPrefix + "host"} {
		for _, value := range metadata.ValueFromIncomingContext(ctx, key) {
			for hop := range strings.SplitSeq(value, ",") {
				if !IsLoopback(strings.TrimSpace(hop)) {
					return false
				}
			}
		}
	}
	return true
}

// IsLoopback reports whether a host, with or without a port, is this machine.
func IsLoopback(name string) bool {
	if withoutPort, _, err := net.SplitHostPort(name); err == nil {
		name = withoutPort
	}
	addr, err := netip.ParseAddr(strings.Trim(name, "[]"))
	return strings.EqualFold(name, "localhost") || (err == nil && addr.IsLoopback())
}

// HostMetadata passes on the Host header, which net/http keeps apart from the
// others and which X-Forwarded-Host would hide.
func HostMetadata(r *http.Request) metadata.MD { return metadata.Pairs(headerPrefix+"host", r.Host) }

// Context returns the context of a plain handler's request as an RPC would have it.
func Context(r *http.Request) context.Context {
	md := HostMetadata(r)
	for name, values := range r.Header {
		if key, pass := MatchHeader(name); pass {
			md.Append(key, values...)
		}
	}
	md.Append("x-forwarded-for", append(r.Header.Values("X-Forwarded-For"), r.RemoteAddr)...)
	md.Append("x-forwarded-host", r.Header.Values("X-Forwarded-Host")...)
	return metadata.NewIncomingContext(r.Context(), md)
}
