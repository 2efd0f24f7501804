//go:build e2e

package e2e_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

type span struct {
	*tracev1.Span
	service string
}

// receiver is an OTLP endpoint.
type receiver struct {
	mu    sync.Mutex
	spans map[string]span
}

// receive returns a receiver, and the variables that send traces to it.
func receive(t *testing.T) (*receiver, []string) {
	traces := &receiver{spans: map[string]span{}}
	endpoint := httptest.NewServer(traces)
	t.Cleanup(endpoint.Close)
	return traces, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint.URL, "OTEL_METRICS_EXPORTER=none", "OTEL_BSP_SCHEDULE_DELAY=50"}
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	var export collector.ExportTraceServiceRequest
	if err := proto.Unmarshal(body, &export); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range export.GetResourceSpans() {
		service := regexp.MustCompile(`incidentmesh-(\w+)`).FindStringSubmatch(resource.GetResource().String())[1]
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				r.spans[string(s.GetSpanId())] = span{s, service}
			}
		}
	}
}

// pathTo names the services from the root of the trace down to the POST to a
// URL with this ending. It is empty while a span on the way is missing.
func (r *receiver) pathTo(urlEnd string) (services []string, traceID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.spans {
		if s.GetKind() != tracev1.Span_SPAN_KIND_CLIENT || !strings.Contains(s.GetName(), "POST") || !strings.Contains(s.String(), urlEnd+`"`) {
			continue
		}
		for ; s.Span != nil; s = r.spans[string(s.GetParentSpanId())] {
			if services = append(services, s.service); len(s.GetParentSpanId()) == 0 {
				slices.Reverse(services)
				return slices.Compact(services), hex.EncodeToString(s.GetTraceId())
			}
		}
		break
	}
	return nil, ""
}

func TestOneTraceSpansAllFourServices(t *testing.T) {
	t.Parallel()
	traces, env := receive(t)
	f := startFleet(t, env...)
	f.exactlyOnce(f.Send("triggered", f.pager.Open("Q1"), ""))

	var path []string
	var traceID string
	testkit.Eventually(t, "the note's span leads back to a root", func() bool {
		path, traceID = traces.pathTo("/Q1/notes")
		return path != nil
	})
	if want := []string{"ingress", "session", "agentproxy", "session", "writeback"}; !slices.Equal(path, want) {
		t.Errorf("the trace runs through %v, want %v", path, want)
	}
	testkit.Contains(t, f.agent.String(), "POST /rpc traceparent=00-"+traceID+"-")

	traces.mu.Lock()
	defer traces.mu.Unlock()
	testkit.Lacks(t, fmt.Sprint(traces.spans), sandbox.UserKey, harness.SigningSecret, harness.MeshToken)
}

func TestModelToolsAndApprovalJoinTheTrace(t *testing.T) {
	t.Parallel()
	traces, env := receive(t)
	f, _ := investigating(t, env...)
	f.approveByNote("Checkout is slow")
	f.awaitNote("Verdict:")
	trigger := f.Events("pagerduty:Q1")[0].GetTrace().GetTraceparent()
	want := map[string]int{"chat sleuth": 3, "execute_tool everything__get-env": 1, "execute_tool everything__trigger-long-running-operation": 1, "approval": 1, "its link": 1}
	testkit.Eventually(t, fmt.Sprint("the trigger's trace has ", want), func() bool {
		traces.mu.Lock()
		defer traces.mu.Unlock()
		got := map[string]int{}
		for _, s := range traces.spans {
			if want[s.GetName()] > 0 && strings.Contains(trigger, hex.EncodeToString(s.GetTraceId())) {
				got[s.GetName()]++
				got["its link"] += len(s.GetLinks())
			}
		}
		return maps.Equal(got, want)
	})
}

func TestMergedEventIsALinkAndLogsNameTheTrace(t *testing.T) {
	t.Parallel()
	traces, env := receive(t)
	f, steer := startFleet(t, env...), "/v1/agents/responder/"
	f.Do(http.MethodPost, steer+"pause", nil, "X-Api-Key", harness.AdminToken)
	incident := f.pager.Open("Q1")
	f.Send("triggered", incident, "")
	f.Send("reopened", incident, "")
	f.Do(http.MethodPost, steer+"resume", nil, "X-Api-Key", harness.AdminToken)

	merged := f.Events("pagerduty:Q1")[1].GetTrace().GetTraceparent()
	testkit.Eventually(t, "the turn links to the second event's trace", func() bool {
		traces.mu.Lock()
		defer traces.mu.Unlock()
		for _, s := range traces.spans {
			if links := s.GetLinks(); s.GetName() == "process turns" && len(links) == 1 {
				return strings.Contains(merged, hex.EncodeToString(links[0].GetTraceId()))
			}
		}
		return false
	})

	const traceID = "0af7651916cd43dd8448eb211c80319c"
	f.Do(http.MethodPost, "/v1/channels/pagerduty", []byte("{}"), "Traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	f.services["ingress"].Await(t, "trace_id="+traceID)
}
