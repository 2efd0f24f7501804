package approval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

// Request words an approval as plain text. How tells the reader the way to decide it.
// The calls come last, so that a cut loses neither that nor the code.
func Request(request *sessionv1.ApprovalRequest, how string) string {
	lines := []string{fmt.Sprintf("The agent asks for approval %s, which expires at %s. %s",
		request.GetCode(), request.GetExpiresAt().AsTime().Format("15:04 UTC on 2 January"), how), ""}
	for _, call := range request.GetCalls() {
		lines = append(lines, Call(call))
	}
	return strings.Join(lines, "\n")
}

// ByCommand is the way to decide an approval from anywhere.
func ByCommand(code string) string {
	return fmt.Sprintf("To decide from a terminal, run `incidentmesh approvals approve %s`, or the same with reject.", code)
}

// ByText is the way to decide an approval in a note or a message.
func ByText(medium, code string) string {
	return fmt.Sprintf(`To decide, send a %s that says just "approve %s" or "reject %[2]s".`, medium, code)
}

// Call shows a call on one line, with every character that could hide another escaped.
func Call(call *sessionv1.ToolCall) string {
	line := bytes.NewBufferString(call.GetName() + " ")
	if json.Compact(line, []byte(call.GetArguments())) != nil {
		line.WriteString(call.GetArguments())
	}
	var shown strings.Builder
	if call.GetHighImpact() {
		shown.WriteString("HIGH IMPACT: ")
	}
	for _, r := range line.String() {
		if unicode.IsPrint(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// Outcome says what became of an approval, in words that follow "it was".
func Outcome(decided *sessionv1.ApprovalDecided) string {
	actor := decided.GetDecision().GetActor()
	by := " by " + cmp.Or(actor.GetName(), actor.GetId(), "request")
	switch decided.GetState() {
	case sessionv1.ApprovalState_APPROVAL_STATE_EXPIRED:
		return "not approved in time"
	case sessionv1.ApprovalState_APPROVAL_STATE_VOID:
		return "void, since the incident was resolved or the turn was stopped"
	case sessionv1.ApprovalState_APPROVAL_STATE_REJECTED:
		return "rejected" + by
	}
	switch decision := decided.GetDecision(); {
	case decision == nil:
		return "covered by a standing approval"
	case decision.GetChoice() == sessionv1.Choice_CHOICE_ALLOW_TOOL:
		return "approved" + by + ", with these tools for the session"
	case decision.GetChoice() == sessionv1.Choice_CHOICE_ALLOW_ALL:
		return "approved" + by + ", with all tools for the session"
	case len(decision.GetRejectedCallIds()) > 0:
		return "approved in part" + by
	default:
		return "approved" + by
	}
}

// Denial tells an agent why a call was not run.
func Denial(decided *sessionv1.ApprovalDecided) string {
	return "This call was not approved, and did not run. The request was " + Outcome(decided) + "."
}
