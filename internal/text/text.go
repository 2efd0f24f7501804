// Package text reads and shortens text without breaking its characters.
package text

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns valid UTF-8 for a file as editors save it: UTF-8 with or
// without a byte order mark, or UTF-16 with one.
func Decode(data []byte) []byte {
	// These decoders replace what they cannot read, and so never fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return decoded
}

// Clip returns s in at most limit bytes, ending in a mark if it had to be cut.
func Clip(s string, limit int) string { return ClipWithLink(s, limit, "") }

// ClipWithLink is [Clip] with a link to the whole after the mark. The link may be empty.
func ClipWithLink(s string, limit int, link string) string {
	if len(s) <= limit {
		return s
	}
	mark := " [cut]"
	if link != "" {
		mark += "\n\nThe rest: " + link
	}
	end := max(0, limit-len(mark))
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// Cut returns s in at most limit characters, ending in notice if it had to be cut.
func Cut(s string, limit int, notice string) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	keep := max(0, limit-utf8.RuneCountInString(notice))
	return string([]rune(s)[:keep]) + notice
}
