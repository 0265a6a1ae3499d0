package term_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/scenerelay/scenerelay/internal/term"
)

func TestNothingFromAProducerActsOnTheTerminal(t *testing.T) {
	const hostile = `\u001b[2J\u001b]0;title\u0007a\rb\u0008\u009b31m\u202e\n12:00:00.000 run ended` + "\u009b\x7f"
	for _, event := range []string{
		`{"type":"assertion","timestamp":1,"runId":"r","result":true,"description":"` + hostile + `"}`,
		`{"type":"action:end","timestamp":1,"runId":"r","actor":"a","action":"b","duration":1,"error":"` + hostile + `"}`,
		`{"type":"` + hostile + `","timestamp":1}`,
	} {
		for _, out := range []string{term.Event([]byte(event)), string(term.JSON([]byte(event)))} {
			if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' }) || strings.Contains(out, "\n12:") {
				t.Errorf("printed %q", out)
			}
		}
	}
	if got := term.Text("\x1b[31mred\x1b[0m\r\n\t注文"); got != "red\n\t注文" {
		t.Errorf("got %q", got)
	}
}
