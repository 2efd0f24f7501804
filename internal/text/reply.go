package text

import (
	"strings"
	"unicode"
)

// Remainder returns what a reply adds to the text that was streamed of it. It is
// not ok if the reply does not continue that text.
func Remainder(reply, streamed string) (rest string, ok bool) {
	reply, streamed = strings.TrimSpace(reply), strings.TrimLeftFunc(streamed, unicode.IsSpace)
	if reply == strings.TrimSpace(streamed) {
		return "", true
	}
	return strings.CutPrefix(reply, streamed)
}

// Unsaid returns a reply without the earlier messages that it repeats at its start.
func Unsaid(reply string, said []string) string {
	for _, message := range said {
		reply = strings.TrimPrefix(strings.TrimSpace(reply), message)
	}
	return strings.TrimSpace(reply)
}
