// Package brief is the built-in agent with no model. It restates what the mesh
// knows of an incident, and says that it has looked at nothing else.
package brief

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	agentproxyv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/agentproxy/v1"
	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/agentproxy/internal/agent"
)

const (
	// How many entries each list has, and how long each is.
	maxEntries    = 5
	maxEntryBytes = 500

	firedBefore = "Fired before: "
	disclaimer  = "This is a summary of what incidentmesh has received, not an investigation: the built-in brief agent is not a model."
)

// Agent is the brief agent.
type Agent struct {
	Sessions sessionv1.SessionServiceClient
}

// Describe implements [agent.Agent].
func (Agent) Describe(context.Context) (*agentproxyv1.DescribeAgentResponse, error) {
	return &agentproxyv1.DescribeAgentResponse{Name: "brief", Protocol: "built in", Description: "Summarises what the mesh knows. It is not a model."}, nil
}

// Run implements [agent.Agent].
func (a Agent) Run(ctx context.Context, turn *agent.Turn) (*sessionv1.TurnEnded, error) {
	neighbours, err := a.neighbours(ctx, turn.GetSession())
	if err != nil {
		return nil, err
	}
	paragraphs := []string{overview(turn.GetSession()), alerts(turn.GetSession().GetAlerts()), news(turn), earlier(turn.Earlier), neighbours}
	if turn.Missing != "" {
		paragraphs = append(paragraphs, "Not available: "+quote(turn.Missing))
	}
	return &sessionv1.TurnEnded{Outcome: sessionv1.Outcome_OUTCOME_COMPLETED, Reply: agent.Paragraphs(append(paragraphs, disclaimer)...)}, nil
}

func overview(session *sessionv1.Session) string {
	incident := session.GetIncident()
	var facts []string
	for _, fact := range [][2]string{
		{"status", incident.GetStatus()},
		{"service", incident.GetService().GetName()},
		{"urgency", incident.GetUrgency()},
		{"priority", incident.GetPriority()},
		{"assigned to", agent.Names(incident.GetAssignees())},
		{"opened", agent.Time(incident.GetCreatedAt())},
	} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+" "+fact[1])
		}
	}
	return strings.TrimSpace("**" + quote(name(session)) + "**\n" + quote(strings.Join(facts, ", ")))
}

func name(session *sessionv1.Session) string {
	title := cmp.Or(session.GetIncident().GetTitle(), session.GetKey())
	if number := session.GetIncident().GetNumber(); number != 0 {
		return fmt.Sprintf("Incident #%d: %s", number, title)
	}
	return title
}

func alerts(all []*sessionv1.Alert) string {
	var entries []string
	for _, alert := range all {
		entries = append(entries, strings.Trim(alert.GetSummary()+": "+alert.GetDetails(), ": "))
	}
	return list("Alerts:", entries)
}

// news leaves out a trigger that says nothing beyond the overview.
func news(turn *agent.Turn) string {
	var entries []string
	for _, event := range slices.Backward(turn.GetEvents()) {
		if message := event.GetMessage(); message.GetType() != "incident.triggered" || message.GetText() != "" {
			entries = append(entries, agent.Describe(event))
		}
	}
	return list("Latest events:", entries)
}

func earlier(occurrences []*sessionv1.Occurrence) string {
	var lists []string
	for _, o := range occurrences {
		var entries []string
		if finding, _, _ := strings.Cut(o.GetFinding(), "\n\n"+firedBefore); finding != "" {
			entries = append(entries, "Finding: "+strings.NewReplacer("**", "", `\`, "").Replace(finding))
		}
		for _, remark := range o.GetRemarks() {
			entries = append(entries, agent.Remark(remark))
		}
		title := firedBefore + quote(name(&sessionv1.Session{Key: o.GetKey(), Incident: o.GetIncident()})+", "+agent.When(o)) + "."
		lists = append(lists, cmp.Or(list(title, entries), title))
	}
	return strings.Join(lists, "\n\n")
}

func (a Agent) neighbours(ctx context.Context, session *sessionv1.Session) (string, error) {
	service := session.GetIncident().GetService()
	if service.GetId() == "" {
		return "", nil
	}
	resp, err := a.Sessions.ListSessions(ctx, &sessionv1.ListSessionsRequest{
		// One more for this incident, and one to learn whether there are further ones.
		Agent: session.GetAgent(), PageSize: maxEntries + 2,
		Filter: &sessionv1.ListSessionsRequest_OpenOnService{OpenOnService: service.GetId()},
	})
	if err != nil {
		return "", err
	}
	var entries []string
	for _, other := range resp.GetSessions() {
		if other.GetKey() != session.GetKey() {
			entries = append(entries, fmt.Sprintf("%s (%s)", name(other), cmp.Or(other.GetIncident().GetStatus(), "open")))
		}
	}
	serviceName := quote(cmp.Or(service.GetName(), service.GetId()))
	return cmp.Or(list("Also open on "+serviceName+":", entries), "No other open incident is known on "+serviceName+"."), nil
}

func list(title string, entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	lines := []string{title}
	for _, entry := range entries[:min(len(entries), maxEntries)] {
		lines = append(lines, "- "+quote(entry))
	}
	if len(entries) > maxEntries {
		lines = append(lines, "- and more")
	}
	return strings.Join(lines, "\n")
}

// markup finds what Markdown could take for syntax inside a line or at its start.
// An underscore between letters is safe, and common enough to be left readable.
var markup = regexp.MustCompile("[\\\\`*\\[\\]<&|~]|\\b_+|_+\\b|^[-+#>=]")

// quote puts outside text on one line, where it stays text.
func quote(outside string) string {
	line := strings.Join(strings.Fields(text.Clip(outside, maxEntryBytes)), " ")
	return markup.ReplaceAllStringFunc(line, func(marks string) string {
		return strings.Repeat(`\`+marks[:1], len(marks))
	})
}
