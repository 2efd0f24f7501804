// Package gateway turns HTTP requests into ingress's RPCs, through grpc-gateway.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/felixge/httpsnoop"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
)

// New returns the handler for the routes that are RPCs. It makes its calls on conn, so
// they meet the same interceptors as any other.
func New(ctx context.Context, conn *grpc.ClientConn) (http.Handler, error) {
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &marshaler{runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{UseProtoNames: true}}}),
		runtime.WithIncomingHeaderMatcher(request.MatchHeader),
		runtime.WithMetadata(func(_ context.Context, r *http.Request) metadata.MD { return request.HostMetadata(r) }),
		runtime.WithOutgoingHeaderMatcher(request.MatchAnswerHeader),
		runtime.WithForwardResponseOption(acceptWebhook),
		runtime.WithDisablePathLengthFallback(),
	)
	err := errors.Join(
		ingressv1.RegisterWebhookServiceHandler(ctx, mux, conn),
		ingressv1.RegisterA2AServiceHandler(ctx, mux, conn),
		ingressv1.RegisterAguiServiceHandler(ctx, mux, conn),
		sessionv1.RegisterApprovalServiceHandler(ctx, mux, conn),
		sessionv1.RegisterRunbookServiceHandler(ctx, mux, conn),
		sessionv1.RegisterQueueServiceHandler(ctx, mux, conn),
		ingressv1.RegisterChatServiceHandler(ctx, mux, conn),
		agentproxyv1.RegisterAgentServiceHandler(ctx, mux, conn),
		sessionv1.RegisterSessionServiceHandler(ctx, mux, conn))
	return challenge(mux), err
}

// Front is what every request but a probe passes first.
func Front(next http.Handler, tracing trace.TracerProvider) http.Handler {
	handler := http.NewCrossOriginProtection().Handler(forgiveSlash(limitCallers(limitBody(next), maxOpenCalls, writeTimeout)))
	return otelhttp.NewHandler(handler, "ingress", otelhttp.WithTracerProvider(tracing), otelhttp.WithPropagators(propagation.TraceContext{}))
}

func acceptWebhook(_ context.Context, w http.ResponseWriter, response proto.Message) error {
	if _, ok := response.(*ingressv1.ReceiveResponse); ok {
		w.WriteHeader(http.StatusAccepted)
	}
	return nil
}

// challenge names the scheme on every 401. The gateway puts its error text there,
// or for a stream nothing.
func challenge(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(httpsnoop.Wrap(w, httpsnoop.Hooks{WriteHeader: func(write httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(code int) {
				if code == http.StatusUnauthorized {
					w.Header().Set("WWW-Authenticate", "Bearer")
				}
				write(code)
			}
		}}), r)
	})
}

// forgiveSlash takes a URL that was pasted with a slash at its end. A 404 would
// make PagerDuty drop the event, and three disable the subscription.
func forgiveSlash(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = cmp.Or(strings.TrimSuffix(r.URL.Path, "/"), "/")
		next.ServeHTTP(w, r)
	})
}

// RefuseForeign keeps web pages away from dev, which asks for no credentials. A tunnel can
// still bring signed webhooks, and anything else under the name in public_url.
func RefuseForeign(next http.Handler, publicURL string) http.Handler {
	hostOf := func(address string) string {
		parsed, _ := url.Parse(address)
		return cmp.Or(parsed, &url.URL{}).Host
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		if ownName := request.IsLoopback(r.Host) || r.Host == hostOf(publicURL) || isWebhook(r); !ownName || (origin != "" && hostOf(origin) != r.Host) {
			http.Error(w, "dev serves only its own Host and Origin", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isWebhook(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/v1/channels/")
}
