// Package approval has what people and agents see of an approval: its code, its
// wording, and the words that decide it.
package approval

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	sessionv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/session/v1"
)

const (
	codeLength = 6
	// Without 0, O, 1 and I, which are taken for each other.
	digits   = "23456789"
	alphabet = digits + "ABCDEFGHJKLMNPQRSTUVWXYZ"
)

// NewCode returns a random code. It names an approval and is no secret. It has a
// digit, so that it spells no word.
func NewCode() string {
	code := make([]byte, codeLength)
	for !bytes.ContainsAny(code, digits) {
		for i := range code {
			code[i] = alphabet[rand.IntN(len(alphabet))]
		}
	}
	return string(code)
}

// A code with a letter too many or too few is an attempt too, and deserves an answer.
var command = regexp.MustCompile(`^[^\pL\pN]*(APPROVE|REJECT)[^\pL\pN]+([A-Z0-9]{4,8})[^\pL\pN]*$`)

// Parse reads a text that says just "approve CODE" or "reject CODE", in any letter
// case and with any punctuation. Any other text gives nil.
func Parse(text string, actor *sessionv1.Actor) *sessionv1.Decision {
	const longest = 200
	if len(text) > longest {
		return nil
	}
	match := command.FindStringSubmatch(strings.ToUpper(text))
	if match == nil || (len(match[2]) != codeLength && !strings.ContainsAny(match[2], "01"+digits)) {
		return nil
	}
	decision := &sessionv1.Decision{Code: match[2], Choice: sessionv1.Choice_CHOICE_REJECT, Actor: actor}
	if match[1] == "APPROVE" {
		decision.Choice = sessionv1.Choice_CHOICE_ALLOW_ONCE
	}
	return decision
}

// Matches reports whether a tool's name fits one of the patterns, in which * stands for any text.
func Matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := regexp.MatchString("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", name) // Quoted, it always compiles.
		return matches
	})
}

// Allows reports whether a call of an approval may run.
func Allows(decided *sessionv1.ApprovalDecided, callID string) bool {
	return decided.GetState() == sessionv1.ApprovalState_APPROVAL_STATE_APPROVED && !slices.Contains(decided.GetDecision().GetRejectedCallIds(), callID)
}
