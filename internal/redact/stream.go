package redact

import (
	"slices"
	"strings"
)

const (
	// Text is held back once it has this much of a secret's start. Comparing more
	// would let whoever can make an agent echo text guess a secret, letter by letter.
	headLength = 3
	// How far before its value a label such as "Bearer" may start.
	labelReach = 32
	// More than any private key needs.
	maxHeldBack = 16 << 10
)

// Stream masks a text that arrives in pieces, however a secret is split among them.
type Stream struct {
	// Secrets returns the values to mask, longest first. If it is nil, the last word
	// is always held back, so that whoever masks next gets words whole.
	Secrets func() []string

	// The end of what was let through, and all that has not been.
	shown, heldBack string
}

// Write takes the next piece, and returns the text that is now safe to show.
func (s *Stream) Write(piece string) string {
	var secrets []string
	if s.Secrets != nil {
		secrets = s.Secrets()
	}
	text := maskValues(s.shown+s.heldBack+piece, secrets)
	shown := sharedLength(s.shown, text)
	end := max(shown, s.undecidedFrom(text, secrets))
	if len(text)-end > maxHeldBack {
		end = len(text)
	}
	safe := maskShapes(text[:end])
	s.shown, s.heldBack = safe[max(0, len(safe)-2*labelReach):], text[end:]
	return safe[sharedLength(text[:shown], safe):]
}

// Restart forgets what was held back, and returns the whole of that text, masked.
func (s *Stream) Restart(whole string) string {
	if s.shown, s.heldBack = "", ""; s.Secrets == nil {
		return whole
	}
	return maskShapes(maskValues(whole, s.Secrets()))
}

// undecidedFrom returns where a secret may begin whose end has yet to come.
func (s *Stream) undecidedFrom(text string, secrets []string) int {
	from, word := len(text), wordStart(text, len(text))
	if s.Secrets == nil || mayStartShape(lowerASCII(text), word) {
		from = word
	}
	if begin := strings.LastIndex(text, "-----BEGIN "); begin > strings.LastIndex(text, "-----END ") {
		from = min(from, begin)
	}
	for _, secret := range secrets {
		earliest := max(0, len(text)-len(secret)+1)
		if wordStart(secret, len(secret)) == 0 {
			earliest = max(earliest, word)
		}
		if at := strings.Index(text[earliest:], secret[:min(headLength, len(secret))]); at >= 0 {
			from = min(from, wordStart(text, earliest+at))
		}
	}
	return from
}

// mayStartShape reports whether the last word starts a shape, or follows a label.
func mayStartShape(lower string, word int) bool {
	return slices.ContainsFunc(shapes, func(shape shape) bool {
		return slices.ContainsFunc(shape.starts, func(start string) bool {
			from := word
			if !shape.wordStart && start != "://" {
				from = max(0, word-labelReach)
			}
			for at := from; ; at++ {
				found := strings.Index(lower[at:], start)
				if at += found; found < 0 || !shape.wordStart || startsWord(lower, at) {
					return found >= 0
				}
			}
		})
	})
}

// wordStart goes back over printable ASCII, since not all scripts have spaces.
func wordStart(text string, at int) int {
	for at > 0 && text[at-1] > ' ' && text[at-1] <= '~' {
		at--
	}
	return at
}

func sharedLength(a, b string) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
