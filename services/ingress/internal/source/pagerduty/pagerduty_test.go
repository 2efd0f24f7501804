package pagerduty

import (
	"encoding/json"
	"errors"
	"testing"
	"time"
	"unicode/utf8"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	pd "github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/internal/text"
)

func FuzzReadData(f *testing.F) {
	for i, kind := range pd.EventTypes() {
		var webhook pd.Webhook
		body, err := sandbox.Delivery(kind.Name, sandbox.NewIncident("Q1"), sandbox.Responder(), "text", time.Now())
		testkit.Must(f, errors.Join(err, json.Unmarshal(body, &webhook)))
		f.Add(uint(i), []byte(webhook.Event.Data))
	}
	f.Fuzz(func(t *testing.T, kind uint, data []byte) {
		incident, said := readData(pd.EventTypes()[kind%uint(len(pd.EventTypes()))], text.Decode(data))
		update := &sessionv1.IncidentUpdate{Incident: incident}
		if _, err := proto.Marshal(update); err != nil || protovalidate.Validate(update) != nil || !utf8.ValidString(said) {
			t.Errorf("session would refuse %v with %q", incident, said)
		}
	})
}
