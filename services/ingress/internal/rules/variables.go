package rules

import (
	"cmp"
	"strings"
	"sync"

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
	// CEL calls the function if it needs the value, which most rules do not.
	variables := expr.Variables{"payload": sync.OnceValue(func() any { return expr.Payload(f.Payload) })}
	for name, message := range f.typed() {
		variables[name] = message
	}
	return variables
}

// bindingsOf gives templates the variables that their source names, under the same field
// names. An empty field is absent, so that `{% if %}` and `default` treat it as false.
func bindingsOf(variables expr.Variables, source string) liquid.Bindings {
	bindings := liquid.Bindings{}
	for name, value := range variables {
		if !strings.Contains(source, name) {
			continue
		}
		switch v := value.(type) {
		case proto.Message:
			encoded, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(v) // What fails to encode renders empty.
			value = expr.Payload(encoded)
		case func() any:
			value = v()
		}
		bindings[name] = value
	}
	return bindings
}
