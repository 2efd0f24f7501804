package redact

import (
	"math/bits"
	"regexp"
	"strings"
)

// A shape is a well-known form of credential. No shape takes in a closing quote
// or the backslash before one, so masked JSON is still JSON.
type shape struct {
	// The pattern is tried only where the text, in lower case, has one of these.
	// Searching with the pattern itself would be many times slower.
	starts []string
	// Its one group is the secret.
	pattern *regexp.Regexp
	// wordStart keeps it from matching in the middle of a word.
	wordStart bool
	// Text without this cannot match. It spares the pattern where a start is common.
	needs string
}

func token(pattern string, starts ...string) shape {
	return shape{starts: starts, pattern: regexp.MustCompile(`^(` + pattern + `)`), wordStart: true}
}

func labelled(pattern string, starts ...string) shape {
	return shape{starts: starts, pattern: regexp.MustCompile(`(?i)^` + pattern)}
}

const secretWord = `(?:password|passwd|secret|token|api[_-]?key|access[_-]?key)`

var shapes = []shape{
	labelled(`(-----BEGIN [A-Z ]*PRIVATE KEY-----(?:-?[\w\s+/=:,]|\\[nr/])*(?:-----END [A-Z ]*PRIVATE KEY-----)?)`, "-----begin "),
	token(`(?:AKIA|ASIA)[0-9A-Z]{16}\b`, "akia", "asia"),
	token(`gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{22,}`, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
	token(`(?:glpat-|glsa_|whsec_|pd(?:us|eu)\+_|[sr]k_live_)[\w+/=-]{16,}`, "glpat-", "glsa_", "whsec_", "pdus+", "pdeu+", "sk_live_", "rk_live_"),
	token(`(?:xox[abeprs]|xapp)-[\w-]{10,}`, "xox", "xapp-"),
	token(`sk-[\w-]*[A-Za-z0-9]{20}[\w-]*`, "sk-"),
	token(`AIza[\w-]{35}`, "aiza"),
	token(`eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}`, "eyj"),
	labelled(`hooks\.slack\.com/services/([\w/]{20,})`, "hooks.slack.com"),
	labelled(`(?:bearer +|authorization: *basic +)([\w.~+/=-]{16,})`, "bearer ", "authorization:"),
	{starts: []string{"://"}, needs: "@", pattern: regexp.MustCompile(`^://[^\s:/@"\\]*:([^\s/@"\\]+)@`)},
	labelled(secretWord+`=([^\s&;,"'\\]{4,})`, "password=", "passwd=", "secret=", "token=", "apikey=", "api_key=", "api-key=", "accesskey=", "access_key="),
	labelled(secretWord+`\\?"\s*:\s*\\?"([^"\\]{4,})`, "passw", `secret"`, `secret\`, `token"`, `token\`, "apikey", "api_key", "api-key", "accesskey", "access_key"),
}

// A probe is one start of one shape. There may be 64 of them.
type probe struct {
	*shape
	start string
}

var probes = func() (all []probe) {
	for i := range shapes {
		for _, start := range shapes[i].starts {
			all = append(all, probe{&shapes[i], start})
		}
	}
	return all
}()

// sieve has a probe's bit at [i][c] if its start can have the byte c at i, in either case.
var sieve = func() (sieve [4][256]uint64) {
	for bit, probe := range probes {
		for i := range sieve {
			for c := range 256 {
				if i >= len(probe.start) || lowerByte(byte(c)) == probe.start[i] {
					sieve[i][c] |= 1 << bit
				}
			}
		}
	}
	return sieve
}()

// likelyProbes rules out most probes in one pass, where a search for each would take forty.
// No credential is as short as the sieve.
func likelyProbes(s string) (likely uint64) {
	for i := 3; i < len(s); i++ {
		likely |= sieve[0][s[i-3]] & sieve[1][s[i-2]] & sieve[2][s[i-1]] & sieve[3][s[i]]
	}
	return likely
}

func maskShapes(s string) string {
	var lower string
	for likely := likelyProbes(s); likely != 0; likely &= likely - 1 {
		probe := probes[bits.TrailingZeros64(likely)]
		if !strings.Contains(s, probe.needs) {
			continue
		}
		if lower == "" {
			lower = lowerASCII(s)
		}
		if masked, changed := probe.mask(s, lower); changed {
			s, lower = masked, ""
		}
	}
	return s
}

func (p probe) mask(s, lower string) (masked string, changed bool) {
	var out strings.Builder
	copied := 0
	for at := 0; ; {
		found := strings.Index(lower[at:], p.start)
		if found < 0 {
			break
		}
		at += found
		var match []int
		if !p.wordStart || startsWord(lower, at) {
			match = p.pattern.FindStringSubmatchIndex(s[at:])
		}
		if match == nil {
			at++
			continue
		}
		out.WriteString(s[copied:at+match[2]] + Mask)
		copied, at = at+match[3], at+match[1]
	}
	if copied == 0 {
		return s, false
	}
	return out.String() + s[copied:], true
}

func startsWord(lower string, at int) bool {
	// In JSON a line break is a backslash and a letter.
	if at == 0 || (at > 1 && lower[at-2] == '\\') {
		return true
	}
	c := lower[at-1]
	return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' && c != '-'
}

// lowerASCII keeps every byte in its place, which [strings.ToLower] does not.
func lowerASCII(s string) string {
	lower := []byte(s)
	for i, c := range lower {
		lower[i] = lowerByte(c)
	}
	return string(lower)
}

func lowerByte(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
