// Package delivery brings each turn's outcome to a sink: once where the receiver
// can be searched, and at least once where it cannot.
package delivery

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
	"github.com/incidentmesh/incidentmesh/internal/approval"
	"github.com/incidentmesh/incidentmesh/internal/redact"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/services/writeback/internal/plain"
)

// HoldForSetting is how often a delivery that waits for a setting looks again.
const HoldForSetting = 15 * time.Second

// ErrFetched stands in place of a target when the receiver has the outcome already.
var ErrFetched = errors.New("nothing, since the receiver fetched it itself")

// Sink is a place that is told how turns end. Its errors are faults: a final one
// makes a dead letter, and one with RetryAfter says that nothing was taken.
type Sink interface {
	// Target says where within the sink the outcome goes now, or why it cannot go yet.
	Target(ctx context.Context, outcome *Outcome) (string, error)
	// Post sends the outcome, and returns what the receiver calls the result.
	Post(ctx context.Context, target string, outcome *Outcome) (receipt string, err error)
}

// Searchable is a sink that can tell whether an earlier attempt got through.
type Searchable interface {
	Sink
	// Find returns the receipts of the outcome's copies at the target.
	Find(ctx context.Context, target string, outcome *Outcome) ([]string, error)
	// Delete removes one copy.
	Delete(ctx context.Context, target, receipt string) error
}

// Outcome is what a delivery carries.
type Outcome struct {
	// ID is random, and the same on every attempt.
	ID      string
	Session *sessionv1.Session
	// Event is the end of a turn, or the answer to a note that tried to decide an approval.
	Event *sessionv1.Event
	// Thread is the receipt of the session's first delivery to this sink, if any.
	Thread string
	// Link is the session's page in the console. It is empty if the mesh has no public address.
	Link string
	// NotesDecide is true where the reader can decide an approval by a note.
	NotesDecide bool

	redactor *redact.Redactor
}

// Text words the outcome for a person, as plain text. Limit is the most
// characters that the sink takes; cutting to it is left to the sink.
func (o *Outcome) Text(limit int) string {
	const maxReason = 500
	if decided := o.Event.GetApprovalDecided(); decided != nil {
		return fmt.Sprintf("Done: %s was %s.", decided.GetCode(), approval.Outcome(decided))
	}
	if refused := o.Event.GetDecisionRefused(); refused != nil {
		return "Nothing was decided: " + refused.GetReason() + "."
	}
	turn := o.Event.GetTurnEnded()
	// Dropping the markup can join the pieces of a secret, so it is masked again.
	reply, reason := o.redactor.String(plain.Text(turn.GetReply(), limit)), text.Clip(turn.GetReason(), maxReason)
	if request := turn.GetApproval(); request != nil {
		how := approval.ByCommand(request.GetCode())
		if o.NotesDecide {
			how = approval.ByText("note", request.GetCode())
		}
		return strings.TrimSpace(approval.Request(request, how) + "\n\n" + reply)
	}
	var headline string
	switch turn.GetOutcome() {
	case sessionv1.Outcome_OUTCOME_COMPLETED:
		if reply != "" {
			return reply
		}
		headline = "The agent finished without a reply"
	case sessionv1.Outcome_OUTCOME_NEEDS_HUMAN:
		headline = "The agent is waiting for a human"
	case sessionv1.Outcome_OUTCOME_TIMED_OUT:
		headline = "The agent did not finish in time"
	case sessionv1.Outcome_OUTCOME_CANCELED:
		headline = "The agent's task was canceled"
	default:
		headline = "The agent could not finish"
	}
	if reason != "" {
		headline += ": " + strings.TrimSuffix(reason, ".")
	}
	return strings.TrimSpace(headline + ".\n\n" + reply)
}

// Footer is what ends the text, after any cut.
func (o *Outcome) Footer() string {
	switch {
	case o.Link == "" || o.Event.GetTurnEnded() == nil:
		return ""
	case o.Event.GetTurnEnded().GetApproval() != nil:
		return "\n\nDecide in the console: " + o.Link
	default:
		return "\n\nDetails: " + o.Link
	}
}
