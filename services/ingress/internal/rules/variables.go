package rules

import (
	"cmp"

	"github.com/osteele/liquid"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/expr"
)

// typed returns the variables whose fields are known, and so checked at start.
func (f Facts) typed() map[string]proto.Message {
	return map[string]proto.Message{
		"event":    cmp.Or(f.Event, &configv1.RuleEvent{}),
		"actor":    cmp.Or(f.Actor, &sessionv1.Actor{}),
		"incident": cmp.Or(f.Incident, &sessionv1.Incident{}),
	}
}

func (f Facts) variables() expr.Variables {
	variables := expr.Variables{"payload": expr.Payload(f.Payload)}
	for name, message := range f.typed() {
		variables[name] = message
	}
	return variables
}

// bindingsOf gives templates the same variables under the same field names. An
// empty field is absent, so that `{% if %}` and `default` treat it as false.
func bindingsOf(variables expr.Variables) liquid.Bindings {
	bindings := liquid.Bindings{}
	for name, value := range variables {
		if message, ok := value.(proto.Message); ok {
			encoded, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(message) // What fails to encode renders empty.
			value = expr.Payload(encoded)
		}
		bindings[name] = value
	}
	return bindings
}
