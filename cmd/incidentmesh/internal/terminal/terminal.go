// Package terminal makes text from incidents and agents safe to print.
package terminal

import (
	"strings"
	"unicode"
)

// Text replaces the characters that would steer a terminal. Lines and tabs stay.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if (unicode.IsControl(r) && r != '\n' && r != '\t') || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// Line is [Text] on a single line.
func Line(s string) string { return Text(strings.Join(strings.Fields(s), " ")) }

// Block is [Text] with every line indented, so that none passes for our own.
func Block(s string) string {
	const margin = "    "
	return margin + strings.ReplaceAll(Text(strings.TrimSpace(s)), "\n", "\n"+margin)
}
