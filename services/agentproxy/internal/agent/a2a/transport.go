package a2a

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

const (
	versionHeader = "A2A-Version"
	version       = "1.0"
)

// tolerant sits below the SDK, which keeps nothing of an HTTP status but its
// text, and fails a whole call over a time with no zone.
type tolerant struct{ next http.RoundTripper }

var zoneless = regexp.MustCompile(`("timestamp"\s*:\s*"\d{4}-\d\d-\d\dT[\d:.]+)"`)

func (t tolerant) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	_ = resp.Body.Close() // All that it had has been read.
	if resp.StatusCode >= 400 {
		return nil, fault.New(fault.KindOfHTTP(resp.StatusCode), "the agent answered HTTP %d", resp.StatusCode)
	}
	if err != nil {
		return nil, err
	}
	if bytes.Contains(body, []byte(`"timestamp"`)) {
		body = zoneless.ReplaceAll(body, []byte(`${1}Z"`))
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// call makes one JSON-RPC call through the SDK and sorts its error: what kept
// the call from arriving may pass, and what the agent answered is final.
func call[Result any](redactor *redact.Redactor, do func(a2aclient.ServiceParams) (Result, error)) (result Result, err error) {
	// The SDK panics on some malformed errors.
	defer func() {
		if recover() != nil {
			err = fault.New(fault.Refused, "the agent's answer is not valid A2A")
		}
	}()
	result, err = do(a2aclient.ServiceParams{versionHeader: {version}})
	_, neverArrived := errors.AsType[*url.Error](err)
	_, timedOut := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return result, nil
	case neverArrived || timedOut:
		return result, fmt.Errorf("cannot call the agent: %w", egress.Explain(err))
	case errors.Is(err, a2a.ErrTaskNotFound):
		return result, fault.New(fault.NotFound, "%w", a2a.ErrTaskNotFound)
	default:
		return result, fault.New(fault.Refused, "the agent refused, or its answer is not valid A2A: %s", text.Clip(redactor.String(err.Error()), 300))
	}
}
