package runbook

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/osteele/liquid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/template"
)

const responseVariable = "AgentResponse"

var responseKey = regexp.MustCompile(`^(\d{0,9})###([1-9]\d{0,8})$`)

// Check refuses a malformed reference to another task's reply.
func Check(t *template.Template) error {
	for _, key := range t.Keys(responseVariable) {
		if !responseKey.MatchString(key) {
			return fmt.Errorf("%s[%q] is malformed; write '<turn>###<task>', or '###<task>' for the latest", responseVariable, key)
		}
	}
	return nil
}

// Variables are what a runbook gives a template: Task, Runbook and AgentResponse.
type Variables struct {
	Client sessionv1.RunbookServiceClient
	// Task is nil outside a runbook, and so are the variables.
	Task *sessionv1.RunbookTask
	// Among limits whose replies are read. Empty means every agent's.
	Among []string
}

// Render renders a template with these variables and more. What cannot be resolved
// is an Invalid fault.
func (v Variables) Render(ctx context.Context, t *template.Template, more liquid.Bindings) (string, error) {
	replies := map[string]string{}
	bindings := liquid.Bindings{"Task": nil, "Runbook": nil, responseVariable: replies}
	maps.Copy(bindings, more)
	if book := v.Task.GetRunbook(); book != nil {
		bindings["Runbook"] = map[string]string{"id": book.GetId(), "name": book.GetName(), "description": book.GetDescription()}
		bindings["Task"] = map[string]any{
			"id": v.Task.GetId(), "number": v.Task.GetNumber(), "name": v.Task.GetName(), "description": v.Task.GetDescription(), "stage": v.Task.GetStage(),
		}
	}
	var missing []string
	for _, key := range t.Keys(responseVariable) {
		if reply, err := v.reply(ctx, key); status.Code(err) == codes.NotFound {
			missing = append(missing, status.Convert(err).Message())
		} else if err != nil {
			return "", err
		} else {
			replies[key] = reply
		}
	}
	rendered, err := t.Render(bindings)
	if err != nil {
		return "", fault.New(fault.Invalid, "%s", strings.Join(append([]string{err.Error()}, missing...), "; "))
	}
	return rendered, nil
}

func (v Variables) reply(ctx context.Context, key string) (string, error) {
	match := responseKey.FindStringSubmatch(key)
	if match == nil || v.Task == nil {
		return "", status.Error(codes.NotFound, "this session is no task of a runbook")
	}
	number, _ := strconv.ParseInt(match[2], 10, 32) // Nine digits fit.
	req := &sessionv1.GetReplyRequest{Runbook: v.Task.GetRunbook().GetId(), Number: int32(number), Among: v.Among}
	if turn, err := strconv.ParseInt(match[1], 10, 32); err == nil {
		req.Turn = new(int32(turn))
	}
	resp, err := v.Client.GetReply(ctx, req)
	return resp.GetText(), err
}
