package rules_test

import (
	"fmt"
	"testing"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/rules"
)

// compile puts the first rule on line 7.
func compile(t *testing.T, yaml string) (rules.Set, error) {
	t.Helper()
	file, err := config.Parse("a.yaml", []byte("agents:\n a:\n  brief: {}\n  channels:\n   pagerduty:\n    rules:\n    - "+yaml))
	testkit.Must(t, err)
	return rules.Compile(file.At("agents", "a", "channels", "pagerduty", "rules"), file.GetAgents()["a"].GetChannels().GetPagerduty().GetRules(), []string{"incident.triggered"})
}

func TestMistakesStopTheStart(t *testing.T) {
	for rule, want := range map[string]string{
		`when: incident.urgenzy == "low"`:             "undefined field 'urgenzy'",
		`when: incident.number == "9"`:                "no matching overload",
		`when: incident.title`:                        "must give a bool",
		`when: event.type = "x"`:                      "Syntax error",
		`when: event.type == "incident.trigered"`:     "use one of: incident.triggered",
		`when: event.family != "notes"`:               `has the family "notes"`,
		`do: job`:                                     "queue: NAME",
		`message: "{{ incident.titel }}"`:             "it has channel, id, number, title",
		`message: "{{ title }}"`:                      `no variable "title"`,
		`message: "{% if actor.email %}x{% endif %}"`: `actor has no field "email"`,
		`message: "{{ event.text | shout }}"`:         "undefined filter",
		`message: "{% if event.text %}"`:              "unterminated",
		`message: "{{ event.text }"`:                  "never closed",
		`context: ["{{ incident.service.summary }}"]`: `incident.service has no field "summary"`,
		`message: "{% include 'go.mod' %}"`:           "include",
	} {
		_, err := compile(t, rule)
		testkit.Contains(t, fmt.Sprint(err), "a.yaml:7: ", want)
	}
}

func TestWhatRulesSee(t *testing.T) {
	set, err := compile(t, `{when: 'event.family == "other"', do: skip}
    - when: >-
        incident.number > 8 && actor.name == "" && incident.teams.exists(t, t.name == "DB")
        && payload.n > 1.5 && payload.?missing.orValue("") == ""
      do: job
      queue: audit
      message: "#{{ incident.number }} {{ event.text }} {{ payload.n }} {{ actor.name | default: 'nobody' }}"
      context:
        - "{% for team in incident.teams %}{{ team.name }}{% endfor %}"
        - "{% if incident.priority %}never{% endif %}"
    - do: record`)
	testkit.Must(t, err)
	got := set.Decide(rules.Facts{
		Event:    &configv1.RuleEvent{Family: "note", Text: "{{ incident.number }}"},
		Incident: &sessionv1.Incident{Number: 9, Teams: []*sessionv1.Reference{{Name: "DB"}}},
		Payload:  []byte(`{"n": 12345678901}`),
	})
	if want := "{ACTION_JOB audit 0 #9 {{ incident.number }} 12345678901 nobody [DB] rule 2 matched []}"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}
