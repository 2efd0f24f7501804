package agui

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/osteele/liquid"
	"google.golang.org/protobuf/encoding/protojson"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/runbook"
	"github.com/incidentmesh/incidentmesh/internal/template"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

const parameterVariable = "SystemParameter"

// An object is JSON whose keys users choose.
type object = map[string]json.RawMessage

func (a *Agent) parse(at config.Place, source string, mode template.Mode) (*template.Template, error) {
	parsed, err := template.Parse(strings.TrimSpace(source), mode)
	if err = cmp.Or(err, runbook.Check(parsed)); err != nil {
		return nil, at.Errorf("%w", err)
	}
	for _, name := range parsed.Keys(parameterVariable) {
		if !slices.Contains(a.config.GetSystemParameters(), name) {
			return nil, at.Errorf("list %s in `system_parameters`, to let templates read that secret", name)
		}
	}
	return parsed, nil
}

// render returns the payload, over the keys that the caller's payload forwards, and the headers.
func (a *Agent) render(ctx context.Context, turn *agent.Turn, history *agent.History) (object, http.Header, error) {
	session, latest := turn.GetSession(), history.Latest
	rehearsal := latest.GetRehearsal() || session.GetRunbookTask().GetRehearsal()
	variables := runbook.Variables{Client: sessionv1.NewRunbookServiceClient(a.env.SessionConn), Task: session.GetRunbookTask()}
	render := func(what string, t *template.Template) (string, error) {
		parameters := map[string]string{}
		for _, name := range t.Keys(parameterVariable) {
			value, err := a.env.Secrets.Require(name)
			if err != nil {
				return "", fmt.Errorf("%s did not render: %w", what, err)
			}
			a.env.Redactor.Hold(value)
			parameters[name] = value
		}
		rendered, err := variables.Render(ctx, t, liquid.Bindings{
			parameterVariable: parameters, "rehearsal": rehearsal, "session": session.GetKey(), "incident": incidentOf(session.GetIncident()),
			"User": map[string]string{"id": latest.GetActor().GetId(), "name": cmp.Or(latest.GetActor().GetName(), latest.GetActor().GetId())},
		})
		if err != nil {
			return "", fmt.Errorf("%s did not render: %w", what, err)
		}
		return rendered, nil
	}

	payload, configured := object{}, object{}
	_ = json.Unmarshal([]byte(cmp.Or(latest.GetForwarded(), "{}")), &payload) // Ingress wrote it.
	if rehearsal {
		payload["rehearsal"] = json.RawMessage("true")
	}
	rendered, err := render("the payload", a.payload)
	if err != nil {
		return nil, nil, err
	}
	// The parser's message could quote a secret.
	if json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(rendered), "{}")), &configured) != nil {
		return nil, nil, fault.New(fault.Invalid, "the payload did not render as a JSON object; put quotes around each value that is text")
	}
	maps.Copy(payload, configured)

	header := http.Header{"Content-Type": {"application/json"}, "Accept": {egress.EventStream}}
	for name, t := range a.headers {
		value, err := render("the header "+name, t)
		if err != nil {
			return nil, nil, err
		}
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, nil, fault.New(fault.Invalid, "the header %s did not render as one line", name)
		}
		header.Set(name, value)
	}
	return payload, header, nil
}

// incidentOf is nil for a session that has none.
func incidentOf(incident *sessionv1.Incident) any {
	if incident == nil {
		return nil
	}
	var fields any
	encoded, _ := protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(incident)
	_ = json.Unmarshal(encoded, &fields) // What fails to encode is undefined in the template.
	return fields
}
