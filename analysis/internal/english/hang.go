package english

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pqlab/pqlab/archive"
)

// Sentence gives a clause a capital and a full stop.
func Sentence(clause string) string {
	first, size := utf8.DecodeRuneInString(clause)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(clause[size:], ".") + "."
}

// Suspect says what became of a loss that failed a request, given patience ms to recover.
func Suspect(s archive.Suspect, patience float64) string {
	losing := "losing " + s.Packet
	if s.Message != "" {
		losing += " (" + s.Message + ")"
	}
	switch s.Fate() {
	case archive.Hangs:
		return fmt.Sprintf("the request never recovers from %s: all %d tries failed, each allowed %g s, while requests without the loss succeeded", losing, s.Tries, patience/1000)
	case archive.Recovers:
		return fmt.Sprintf("%s failed a request of the map, but is no hang: given more time, all %d tries recovered, the slowest in %.0f ms", losing, s.Tries, s.Slowest)
	case archive.Impatient:
		return fmt.Sprintf("after %s the client gave up within seconds, too soon to tell a hang from a slow recovery; raise the client's own timeout", losing)
	}
	text := fmt.Sprintf("%s may hang, but not every time: it failed %d of the %d further tries that lost it", losing, s.Failures, s.Tries)
	if s.Unrelated > 0 {
		text = fmt.Sprintf("%s may hang, but %s failed without any loss too", losing, Counted(s.Unrelated, "request"))
	}
	return text
}
