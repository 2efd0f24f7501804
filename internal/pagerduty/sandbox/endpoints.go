package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

const maxNotes = 2000

func (s *Sandbox) route() {
	s.mux.HandleFunc("POST /oauth/token", s.issueToken)
	for pattern, handle := range map[string]endpoint{
		"GET /users/me":                       currentUser,
		"GET /users":                          s.listUsers,
		"GET /webhook_subscriptions":          s.listSubscriptions,
		"GET /incidents":                      s.listIncidents,
		"GET /incidents/{id}":                 s.onIncident(getIncident),
		"PUT /incidents/{id}":                 s.onIncident(s.setStatus),
		"GET /incidents/{id}/alerts":          s.onIncident(listAlerts),
		"GET /incidents/{id}/notes":           s.onIncident(listNotes),
		"POST /incidents/{id}/notes":          s.onIncident(s.addNote),
		"DELETE /incidents/{id}/notes/{note}": s.onIncident(deleteNote),
	} {
		s.mux.Handle(pattern, s.gate(handle))
	}
}

func notFound() (int, object) { return failure(http.StatusNotFound, 2100, "Not Found") }

func (s *Sandbox) onIncident(handle func(call, *record) (int, object)) endpoint {
	return func(c call) (int, object) {
		if entry := s.findLocked(c.PathValue("id")); entry != nil {
			return handle(c, entry)
		}
		return notFound()
	}
}

// page echoes the offset as PagerDuty does, and leaves adding to it to the caller.
func page[Item any](c call, name string, items []Item) (int, object) {
	limit, _ := strconv.Atoi(c.FormValue("limit"))
	offset, _ := strconv.Atoi(c.FormValue("offset"))
	limit = min(cmp.Or(limit, 25), 100)
	if limit < 0 || offset < 0 || offset+limit > 10_000 {
		return failure(http.StatusBadRequest, 2001, "Offset and limit are out of range")
	}
	from, to := min(offset, len(items)), min(offset+limit, len(items))
	return http.StatusOK, object{name: append([]Item{}, items[from:to]...), "limit": limit, "offset": offset, "more": to < len(items)}
}

func currentUser(c call) (int, object) {
	if c.user == nil {
		return http.StatusBadRequest, object{"error": "An account-level token names no user."}
	}
	return http.StatusOK, object{"user": c.user}
}

func (s *Sandbox) listUsers(c call) (int, object) {
	query := strings.ToLower(c.FormValue("query"))
	return page(c, "users", slices.DeleteFunc(slices.Clone(s.options.Users), func(user pagerduty.User) bool {
		return !strings.Contains(strings.ToLower(user.Name+" "+user.Email), query)
	}))
}

func (s *Sandbox) listSubscriptions(c call) (int, object) {
	return page(c, "webhook_subscriptions", s.options.Subscriptions)
}

func (s *Sandbox) listIncidents(c call) (int, object) {
	var incidents []pagerduty.Incident
	for _, entry := range s.incidents {
		incidents = append(incidents, restSpelling(*entry.incident))
	}
	slices.SortFunc(incidents, func(a, b pagerduty.Incident) int { return cmp.Compare(a.ID, b.ID) })
	return page(c, "incidents", incidents)
}

func restSpelling(incident pagerduty.Incident) pagerduty.Incident {
	for _, assignee := range incident.Assignees {
		incident.Assignments = append(incident.Assignments, pagerduty.Assignment{Assignee: assignee})
	}
	incident.IncidentNumber, incident.Number, incident.Assignees = incident.Number, 0, nil
	return incident
}

func getIncident(_ call, entry *record) (int, object) {
	if entry.madeUp {
		return notFound()
	}
	return http.StatusOK, object{"incident": restSpelling(*entry.incident)}
}

// setStatus reopens a resolved incident that is acknowledged, as PagerDuty does.
func (s *Sandbox) setStatus(c call, entry *record) (int, object) {
	var body struct{ Incident struct{ Type, Status string } }
	err := json.Unmarshal(c.body, &body)
	status := body.Incident.Status
	switch {
	case err != nil || body.Incident.Type == "" || (status != "acknowledged" && status != "resolved"):
		return failure(http.StatusBadRequest, 2001, "Invalid Input Provided")
	case status == "resolved" && entry.incident.Status == status:
		return failure(http.StatusBadRequest, 1001, "Incident Already Resolved")
	case entry.incident.Status == status:
		return failure(http.StatusBadRequest, 1002, "Incident Already Acknowledged")
	}
	s.announceLocked("incident."+status, entry.incident, c.actor(), "")
	return getIncident(c, entry)
}

func (c call) actor() *pagerduty.Reference {
	return &pagerduty.Reference{ID: c.user.ID, Type: "user_reference", Summary: c.user.Name}
}

func listAlerts(c call, entry *record) (int, object) { return page(c, "alerts", entry.alerts) }

func listNotes(_ call, entry *record) (int, object) {
	return http.StatusOK, object{"notes": append([]pagerduty.Note{}, entry.notes...)}
}

func (s *Sandbox) addNote(c call, entry *record) (int, object) {
	var body struct{ Note pagerduty.Note }
	err := json.Unmarshal(c.body, &body)
	content := body.Note.Content
	switch {
	case err != nil || content == "" || utf8.RuneCountInString(content) > s.options.MaxNoteLength:
		return failure(http.StatusBadRequest, 2001, "Content is empty or too long")
	case len(entry.notes) >= maxNotes:
		return failure(http.StatusBadRequest, 2019, "Product Limit Reached")
	}
	note := pagerduty.Note{ID: newID(), Content: content, User: c.actor(), CreatedAt: time.Now().UTC().Format(time.RFC3339)}
	entry.notes = append(entry.notes, note)
	s.announceLocked("incident.annotated", entry.incident, note.User, content)
	if s.options.OnNote != nil {
		s.options.OnNote(entry.incident.ID, content)
	}
	return http.StatusOK, object{"note": note}
}

func deleteNote(c call, entry *record) (int, object) {
	i := slices.IndexFunc(entry.notes, func(note pagerduty.Note) bool { return note.ID == c.PathValue("note") })
	if i < 0 {
		return notFound()
	}
	entry.notes = slices.Delete(entry.notes, i, i+1)
	return http.StatusNoContent, nil
}
