package egress

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/incidentmesh/incidentmesh/internal/fault"
)

// Answer is a whole HTTP response. Its status is zero if none came.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Exchange makes a call and reads the whole answer. Its errors are faults.
func Exchange(client *http.Client, req *http.Request) (Answer, error) {
	resp, err := client.Do(req)
	if err != nil {
		return Answer{}, Explain(err)
	}
	body, err := io.ReadAll(resp.Body)
	_ = resp.Body.Close() // All that it had has been read.
	return Answer{resp.StatusCode, resp.Header, body}, Explain(err)
}

// Explain makes a fault of a failed call. Its text leaves out the URL, which may
// hold a key, and the local port, which would make each failure a new one.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.New(fault.Refused, "the answer is larger than %d MiB", MaxResponseBytes>>20)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = &net.OpError{Op: failed.Op, Net: failed.Net, Addr: failed.Addr, Err: failed.Err}
	} else if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fault.New(fault.Unavailable, "%w", err)
}
