package approval_test

import (
	"strings"
	"testing"

	"buf.build/go/protovalidate"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"approve K7Q2M9":            "CHOICE_ALLOW_ONCE K7Q2M9",
		" \"Approve: k7q2m9\".\r\n": "CHOICE_ALLOW_ONCE K7Q2M9",
		"REJECT\u00a0#K7Q2M9!":      "CHOICE_REJECT K7Q2M9",
		"approve K7Q2M":             "CHOICE_ALLOW_ONCE K7Q2M",
		"do not approve K7Q2M9":     "",
		"approve K7Q2M9 tomorrow":   "",
		"disapprove K7Q2M9":         "",
		"approve this":              "",
	} {
		var got string
		if decision := approval.Parse(text, nil); decision != nil {
			got = decision.GetChoice().String() + " " + decision.GetCode()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestCodesCannotBeMisread(t *testing.T) {
	for range 1000 {
		if code := approval.NewCode(); len(code) != 6 || strings.ContainsAny(code, "0O1I") || approval.Parse("reject "+code, nil).GetCode() != code {
			t.Fatalf("the code is %q", code)
		}
	}
}

func TestCallHidesNothing(t *testing.T) {
	got := approval.Call(&sessionv1.ToolCall{Name: "run\nsafe", Arguments: "{\"cmd\": \"ls\u202e\"}"})
	if want := `run\nsafe {"cmd":"ls\u202e"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Approve: k7q2m9!")
	f.Fuzz(func(t *testing.T, text string) {
		decision := approval.Parse(text, nil)
		if decision == nil {
			return
		}
		approves := decision.GetChoice() == sessionv1.Choice_CHOICE_ALLOW_ONCE
		if err := protovalidate.Validate(decision); err != nil || (approves && !strings.Contains(strings.ToUpper(text), "APPROVE")) {
			t.Errorf("it gives %v: %v", decision, err)
		}
	})
}
