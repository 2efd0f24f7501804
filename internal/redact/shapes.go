package redact

import (
	"regexp"
	"slices"
	"strings"
)

// A shape is a well-known form of credential. Its first group, if it has one,
// is the label that stays. No shape takes in a closing quote or the backslash
// before one, so masked JSON is still JSON.
type shape struct {
	// The pattern runs only on text that has one of these, in lower case. That
	// spares nearly all text the regexp engine.
	hints   []string
	pattern *regexp.Regexp
}

func newShape(pattern string, hints ...string) shape {
	return shape{hints: hints, pattern: regexp.MustCompile(pattern)}
}

// wordStart also accepts the place after an escaped line break in JSON, which
// \b takes for the middle of a word.
const wordStart = `(\b|\\[nrt])`

const secretWord = `(?:password|passwd|secret|token|api[_-]?key|access[_-]?key)`

var shapes = []shape{
	newShape(`-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w\s+/=:,]|\\[nr/])*(?:-----END [A-Z ]*PRIVATE KEY-----)?`, "private key-----"),
	newShape(wordStart+`(?:AKIA|ASIA)[0-9A-Z]{16}\b`, "akia", "asia"),
	newShape(`gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,}`, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
	newShape(`(?:glpat-|glsa_|whsec_|pd(?:us|eu)\+_|[sr]k_live_)[\w+/=-]{16,}`, "glpat-", "glsa_", "whsec_", "+_", "k_live_"),
	newShape(`(?:xox[abeprs]|xapp)-[\w-]{10,}`, "xox", "xapp-"),
	newShape(`(hooks\.slack\.com/services/)[\w/]{20,}`, "hooks.slack.com"),
	newShape(wordStart+`sk-[\w-]*[A-Za-z0-9]{20}[\w-]*`, "sk-"),
	newShape(`AIza[\w-]{35}`, "aiza"),
	newShape(`eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}`, ".eyj"),
	newShape(`(?i)(bearer +|authorization: *basic +)[\w.~+/=-]{16,}`, "bearer ", "basic "),
	newShape(`(://[^\s:/@"\\]*:)[^\s/@"\\]+(@)`, "@"),
	newShape(`(?i)(`+secretWord+`=)[^\s&;,"'\\]{4,}`, "password=", "passwd=", "secret=", "token=", "key="),
	newShape(`(?i)(`+secretWord+`\\?"\s*:\s*\\?")[^"\\]{4,}`, "password", "passwd", "secret", "token", "apikey", "api_key", "api-key", "accesskey", "access_key"),
}

func maskShapes(s string) string {
	lower := strings.ToLower(s)
	for _, shape := range shapes {
		if slices.ContainsFunc(shape.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			s = shape.pattern.ReplaceAllString(s, "${1}"+Mask+"${2}")
		}
	}
	return s
}
