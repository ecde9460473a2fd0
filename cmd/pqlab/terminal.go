package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/internal/table"
)

// safeOutput spells out whatever a terminal would obey, but for line feeds and tabs.
// All that a command prints passes through one, so no name or message needs care of its own.
type safeOutput struct {
	raw io.Writer
	// dispensable makes a reader that has gone no error.
	dispensable bool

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
	if _, err := o.raw.Write(text); err != nil && (!o.dispensable || !errors.Is(err, syscall.EPIPE)) {
		return 0, err
	}
	return len(data), nil
}

// outliveReaders keeps a command at its work when its output is closed, as by `| head`.
// Ignoring the signal instead would be inherited by the endpoints.
func outliveReaders(c *cli.Context) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	for _, w := range []io.Writer{c.App.Writer, c.App.ErrWriter} {
		if out, ok := w.(*safeOutput); ok {
			out.dispensable = true
		}
	}
}

// printLine keeps a line feed in a name from passing for a line of pqlab's own.
func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, table.Visible(fmt.Sprintf(format, args...)))
}
