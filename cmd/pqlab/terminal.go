package main

import (
	"fmt"
	"io"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/pqlab/pqlab/internal/table"
)

// safeOutput spells out whatever a terminal would obey, but for line feeds and tabs.
// All that a command prints passes through one, so no name or message needs care of its own.
type safeOutput struct {
	raw io.Writer

	mu sync.Mutex
	// partial is the start of a character that the last write cut in two.
	partial []byte
}

// Unwrap lets the progress line draw itself.
func (o *safeOutput) Unwrap() io.Writer { return o.raw }

func (o *safeOutput) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := data
	if len(o.partial) > 0 {
		text = append(o.partial, data...)
	}
	var spelt []byte
	done, at := 0, 0
	for at < len(text) {
		if c := text[at]; c >= ' ' && c <= '~' || c == '\n' || c == '\t' {
			at++
			continue
		}
		if !utf8.FullRune(text[at:]) {
			break
		}
		r, size := utf8.DecodeRune(text[at:])
		if size == 1 || !strconv.IsGraphic(r) {
			spelt, done = append(append(spelt, text[done:at]...), table.Visible(string(text[at:at+size]))...), at+size
		}
		at += size
	}
	o.partial = append([]byte(nil), text[at:]...)
	if text = text[done:at]; done > 0 {
		text = append(spelt, text...)
	}
	if _, err := o.raw.Write(text); err != nil {
		return 0, err
	}
	return len(data), nil
}

// printLine keeps a line feed in a name from passing for a line of pqlab's own.
func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, table.Visible(fmt.Sprintf(format, args...)))
}
