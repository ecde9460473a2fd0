package table

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

func invisible(r rune) bool { return !strconv.IsGraphic(r) }

func replaceInvisible(s string, spell func(rune) string) string {
	s = strings.ToValidUTF8(s, string(unicode.ReplacementChar))
	if !strings.ContainsFunc(s, invisible) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if invisible(r) {
			out.WriteString(spell(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Visible spells out what a terminal would obey: escapes, line ends and
// changes of direction. Any format may end up on a terminal.
func Visible(s string) string {
	return replaceInvisible(s, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// EscapeCSV puts an apostrophe before what a spreadsheet would run as a formula.
func EscapeCSV(s string) string {
	s = Visible(s)
	if strings.IndexAny(strings.TrimSpace(s), "=+-@") == 0 {
		return "'" + s
	}
	return s
}

// VisibleJSON escapes the invisible characters that encoding/json lets through.
func VisibleJSON(encoded string) string {
	return replaceInvisible(encoded, func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func encodeJSON[T string | []string](value T) string {
	encoded, _ := json.Marshal(value) // strings always encode
	return VisibleJSON(string(encoded))
}

func escapeMarkdown(s string) string {
	runes := []rune(Visible(s))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	var out strings.Builder
	for i, r := range runes {
		// An underscore within a word is no emphasis, and column names are full of them.
		if strings.ContainsRune("\\`*[]<>|&~$#", r) || r == '_' && (!inWord(i-1) || !inWord(i+1)) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// A bracket or a star at the start of a row would be read as an argument of
// the \\ before it, and two hyphens as a dash.
var latexEscapes = strings.NewReplacer(
	`\`, `\textbackslash{}`, `{`, `\{`, `}`, `\}`, `$`, `\$`, `&`, `\&`, `#`, `\#`, `%`, `\%`, `_`, `\_`,
	`^`, `\textasciicircum{}`, `~`, `\textasciitilde{}`, `<`, `\textless{}`, `>`, `\textgreater{}`, `|`, `\textbar{}`,
	"`", `\textasciigrave{}`, `[`, `{[}`, `]`, `{]}`, `*`, `{*}`, `--`, `-{}-{}`,
)

func escapeLaTeX(s string) string { return latexEscapes.Replace(Visible(s)) }
