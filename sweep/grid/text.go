package grid

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/width"
)

// encodingOf tells encodings apart as YAML does: by the byte-order mark, or
// by where the first character's zero bytes fall.
func encodingOf(data []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case len(data) >= 4 && data[2] == 0 && data[3] == 0:
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\xfe\xff"), starts("\x00"):
		return utf16.UTF16(utf16.BigEndian, utf16.IgnoreBOM)
	case starts("\xff\xfe"), len(data) >= 2 && data[1] == 0:
		return utf16.UTF16(utf16.LittleEndian, utf16.IgnoreBOM)
	case starts("\ufeff"), utf8.Valid(data):
		return utf16.UTF8
	}
	return charmap.Windows1252
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n", "\ufeff", "")

// decode returns a file as UTF-8 with LF line ends.
func decode(file string, data []byte) (string, error) {
	decoded, err := encodingOf(data).NewDecoder().Bytes(data)
	if err != nil {
		return "", place{source: file}.errorf("cannot be read as text (%v); save it as UTF-8", err)
	}
	// Some Windows tools end a file with Ctrl-Z.
	text := strings.TrimRight(lineEnds.Replace(string(decoded)), "\x1a")
	isBinary := func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }
	if i := strings.IndexFunc(text, isBinary); i >= 0 {
		at := place{source: file, line: 1 + strings.Count(text[:i], "\n")}
		return "", at.errorf("holds the control character %q; a grid is YAML or JSON, saved as plain text", text[i])
	}
	return text, nil
}

// plainRune undoes what word processors and web pages do to pasted text.
func plainRune(r rune) rune {
	switch {
	case r == '\t', unicode.Is(unicode.Zs, r):
		return ' '
	case r == '“', r == '”':
		return '"'
	case r == '‘', r == '’':
		return '\''
	case r == '‐', r == '‑', r == '–', r == '−':
		return '-'
	case unicode.Is(unicode.Cf, r):
		return -1
	case width.LookupRune(r).Kind() == width.EastAsianFullwidth:
		return width.LookupRune(r).Folded()
	}
	return r
}

func plain(text string) string { return strings.Map(plainRune, text) }

var (
	// aside is a comment, in YAML's or commented JSON's style, YAML's version,
	// or a Markdown fence that was copied along with the grid.
	aside = regexp.MustCompile("^(#|//|%YAML |```)")
	// blockHeader ends a line that the lines of a | or > value follow.
	blockHeader     = regexp.MustCompile(`[:-] +[|>][-+\d]*( +#.*)?$`)
	quoted          = regexp.MustCompile(`(?:^|[ \t\[{,:])("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	quotedOrComment = regexp.MustCompile(quoted.String() + `|[ \t]//.*`)
)

// plainLines splits text into lines of plain characters. What is in straight quotes
// or in a block stays as typed, since it may be a path or a program's argument.
// Elsewhere a tab is a space, except in YAML's indentation, where its width would
// decide the meaning.
func plainLines(file, text string) ([]string, error) {
	started, isJSON := false, false
	blockIndent := "" // what each line of the open block starts with
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if blockIndent != "" && strings.HasPrefix(line, blockIndent) {
			continue
		}
		content := strings.TrimLeftFunc(line, unicode.IsSpace)
		indent := line[:len(line)-len(content)]
		if content == "" || aside.MatchString(content) {
			lines[i] = ""
			continue
		}
		if !started {
			started, isJSON = true, content[0] == '{'
		}
		if !isJSON && strings.Contains(indent, "\t") {
			return nil, place{source: file, line: i + 1}.errorf("the line is indented with a tab, which YAML forbids; indent with spaces")
		}
		lines[i], blockIndent = plainLine(line, isJSON), ""
		if blockHeader.MatchString(lines[i]) {
			blockIndent = indent + " "
		}
	}
	return lines, nil
}

func plainLine(line string, isJSON bool) string {
	pieces := quoted
	if isJSON {
		pieces = quotedOrComment
	}
	var kept strings.Builder
	done := 0
	for _, match := range pieces.FindAllStringSubmatchIndex(line, -1) {
		from, to := match[2], match[3]
		if from < 0 {
			line = line[:match[0]]
			break
		}
		kept.WriteString(plain(line[done:from]))
		if line[from] == '"' {
			// The lexer loses its place after a bare tab in double quotes.
			kept.WriteString(strings.ReplaceAll(line[from:to], "\t", `\t`))
		} else {
			kept.WriteString(line[from:to])
		}
		done = to
	}
	return strings.TrimRight(kept.String()+plain(line[done:]), " ")
}
