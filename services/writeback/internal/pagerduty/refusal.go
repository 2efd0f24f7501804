package pagerduty

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
)

// PagerDuty's error codes that the mesh acts on.
const (
	codeAlreadyResolved     = 1001
	codeAlreadyAcknowledged = 1002
	codeUnknownRequester    = 1008
	codeRequesterNotAllowed = 1018
	codeMalformedFrom       = 1028
	codeInvalidInput        = 2001
)

type apiError struct {
	status, code int
	detail       string
}

func (e *apiError) Error() string {
	answer := fmt.Sprintf("PagerDuty answered %d", e.status)
	if e.code != 0 {
		answer += fmt.Sprintf(", code %d", e.code)
	}
	if e.detail != "" {
		answer += ": " + e.detail
	}
	return answer
}

func hasCode(err error, codes ...int) bool {
	answer, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(codes, answer.code)
}

// refusal goes by the status. The body only adds words, since its shape varies.
func (c *client) refusal(status int, body []byte) error {
	var (
		envelope struct{ Error json.RawMessage }
		object   struct {
			Code    int
			Message string
			Errors  json.RawMessage
		}
	)
	_ = wire.Unmarshal(body, &envelope)
	_ = wire.Unmarshal(envelope.Error, &object)
	detail := wire.Text(envelope.Error)
	if object.Message != "" {
		if detail = object.Message; !strings.Contains(string(object.Errors), `["`+detail+`"]`) {
			detail = strings.TrimSpace(detail + " " + wire.Text(object.Errors))
		}
	}
	answer := &apiError{status: status, code: object.Code, detail: text.Clip(c.credentials.Redactor.String(detail), 300)}

	var hint string
	switch {
	case hasCode(answer, codeUnknownRequester, codeRequesterNotAllowed, codeMalformedFrom):
		hint = "; set " + c.config.GetFrom().GetSecret() + " to the bare email address of a user who may write"
	case status == http.StatusUnauthorized:
		hint = "; check " + config.PagerDutyCredential(c.config) + ", and that " + config.PagerDutyBaseURL + " is your account's region"
	}
	return fault.New(fault.KindOfHTTP(status), "%w%s", answer, hint)
}
