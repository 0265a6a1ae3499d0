// Package term makes text that came from a producer safe to print.
package term

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// acts reports whether a terminal would act on r rather than show it.
func acts(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Text drops escape sequences, and replaces each other control character, but
// for newline and tab, with U+FFFD.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if acts(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(ansi.Strip(strings.ToValidUTF8(s, "\uFFFD")), "\r\n", "\n"))
}

// Line is Text on one line, so that s cannot pass for a line of our own.
func Line(s string) string { return strings.Join(strings.Fields(Text(s)), " ") }

// JSON escapes the control characters that JSON allows in a string. The value
// that it parses to stays the same.
func JSON(line []byte) []byte {
	out := make([]byte, 0, len(line)+1)
	for _, r := range string(line) {
		if r > '~' && acts(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = append(out, string(r)...)
		}
	}
	return out
}
