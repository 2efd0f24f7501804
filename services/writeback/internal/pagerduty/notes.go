package pagerduty

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/marker"
	pd "github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/delivery"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/plain"
)

const (
	cutNotice = "\n\n[Cut to fit a PagerDuty note.]"
	// A note this short that is refused was not refused for its length.
	surelyFits = 1000
	// A post has landed, or never will, this long after it began.
	postSettles = 10 * time.Second
)

// Target implements [delivery.Sink]. It is the session's incident, or the one
// that this was merged into.
func (c *Channel) Target(ctx context.Context, outcome *delivery.Outcome) (string, error) {
	err := c.self.require(ctx)
	if fault.Final(err) {
		return "", fault.Later(delivery.HoldForSetting, "the note is held: %v", err)
	}
	if err = cmp.Or(err, c.client.limit.check()); err != nil {
		return "", err
	}
	incident := outcome.Session.GetIncident()
	if incident.GetChannel() != config.PagerDuty {
		return "", fault.New(fault.Refused, "the session has no PagerDuty incident")
	}
	trail := []string{incident.GetId()}
	for next := incident.GetMergedInto(); next != "" && !slices.Contains(trail, next); {
		trail = append(trail, next)
		resp, err := c.sessions.GetSession(ctx, &sessionv1.GetSessionRequest{Agent: c.agent, Key: config.PagerDuty + ":" + next})
		if err != nil && status.Code(err) != codes.NotFound {
			return "", err
		}
		next = resp.GetSession().GetIncident().GetMergedInto()
	}
	return trail[len(trail)-1], nil
}

// Post implements [delivery.Sink].
func (c *Channel) Post(ctx context.Context, target string, outcome *delivery.Outcome) (string, error) {
	outcome.NotesDecide = len(c.client.config.GetApprovers()) > 0
	body := outcome.Text(int(c.client.config.GetMaxNoteLength()))
	if source := outcome.Session.GetIncident(); source.GetId() != target {
		body = fmt.Sprintf("About %s (%s), which was merged into this incident:\n\n%s", source.GetId(), text.Clip(source.GetTitle(), 200), body)
	}
	return c.post(ctx, target, outcome.ID, body, outcome.Footer())
}

// Find implements [delivery.Searchable].
func (c *Channel) Find(ctx context.Context, target string, outcome *delivery.Outcome) ([]string, error) {
	return c.find(ctx, target, outcome.ID)
}

// Delete implements [delivery.Searchable].
func (c *Channel) Delete(ctx context.Context, target, receipt string) error {
	return c.client.do(ctx, http.MethodDelete, incidentPath(target)+"/notes/"+url.PathEscape(receipt), nil, nil)
}

// AddNote posts Markdown as a note, unless one with this marker id is there.
func (c *Channel) AddNote(ctx context.Context, incidentID, markerID, markdown string) (string, error) {
	if err := c.self.require(ctx); err != nil {
		return "", err
	}
	found, err := c.find(ctx, incidentID, markerID)
	if err != nil {
		return "", err
	}
	if len(found) > 0 {
		return found[0], nil
	}
	settled := time.After(postSettles)
	posting, cancel := context.WithTimeout(ctx, postSettles*8/10)
	defer cancel()
	body := c.client.credentials.Redactor.String(plain.Text(markdown, int(c.client.config.GetMaxNoteLength())))
	noteID, err := c.post(posting, incidentID, markerID, body, "")
	if err != nil && !fault.Final(err) && fault.RetryAfter(err) == 0 {
		// The note may yet land, and the caller's next try must find it.
		select {
		case <-settled:
		case <-ctx.Done():
		}
	}
	return noteID, err
}

func (c *Channel) find(ctx context.Context, incidentID, markerID string) ([]string, error) {
	notes, err := c.Notes(ctx, incidentID)
	var ids []string
	for _, note := range notes {
		if marker.Of(note.GetContent(), markerID) {
			ids = append(ids, note.GetId())
		}
	}
	return ids, err
}

// post halves a note that is refused, as PagerDuty does not document its limit.
func (c *Channel) post(ctx context.Context, incidentID, markerID, body, footer string) (string, error) {
	type envelope struct {
		Note pd.Note `json:"note"`
	}
	content := marker.For(markerID) + "\n" + body + footer
	for limit := min(int(c.client.config.GetMaxNoteLength()), utf8.RuneCountInString(content)); ; limit = max(limit/2, surelyFits) {
		var answer envelope
		err := c.client.do(ctx, http.MethodPost, incidentPath(incidentID)+"/notes", envelope{pd.Note{Content: text.Cut(content, limit, cutNotice+footer)}}, &answer)
		if limit <= surelyFits || !hasCode(err, codeInvalidInput) {
			return answer.Note.ID, err
		}
	}
}
