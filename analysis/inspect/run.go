package inspect

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/table"
)

// Live is what a run saw of one request, and an archive does not keep.
type Live struct {
	// Index is the request's, in its profile.
	Index          int
	Server, Client Process
	// Connection is nil if the client opened none.
	Connection *capture.Connection
}

// Process is how one end was started, and what it wrote to standard error.
type Process struct {
	Argv, Env []string
	Errors    []byte
}

// ShowTrial shows the trial request that stopped a run before it began. It has no Drawing without a connection.
func ShowTrial(w io.Writer, trial *Live) (*Drawing, error) {
	const title = "The trial request, over a perfect link"
	fmt.Fprintf(w, "%s, did not go as asked. Nothing was measured or saved.\n\n", title)
	trial.writeCommands(w)
	if trial.Connection == nil {
		return nil, nil
	}
	return &Drawing{title, trial.Connection}, writeConnection(w, trial.Connection, ladder.Breakdown)
}

// ShowRun shows the slowest request of the one profile in dir. It reads the archive
// back, so that it shows what `pqlab ladder` will. live is nil if nothing was measured.
func ShowRun(w, warnings io.Writer, dir string, live *Live) (*Drawing, error) {
	a, err := archive.Open(dir)
	if err != nil {
		return nil, err
	}
	requests, err := Requests(a, a.Manifest.Profiles[0])
	if err != nil {
		return nil, err
	}
	slowest := Slowest(requests)
	if live != nil && live.Index == slowest.Index {
		live.writeCommands(w)
	} else {
		fmt.Fprintf(w, "An earlier run into %s measured this. An archive keeps its commands, but no error output.\nserver:\n  $ %s\nclient:\n  $ %s\n\n",
			dir, shellWords(slowest.batch.ServerCommand), shellWords(slowest.batch.ClientCommand))
	}
	if len(requests) > 1 {
		writeRequestLines(w, requests)
		fmt.Fprintf(w, "\nThe slowest follows; `pqlab ladder %s --request N` shows any other.\n\n", shellWords([]string{dir}))
	}
	if !slowest.Kept() {
		_, err := fmt.Fprintf(w, "%s\n%s\nThe client opened no connection, so there is no ladder.\n", slowest.title(), slowest.outcome())
		return nil, err
	}
	return slowest.Show(w, warnings)
}

func writeRequestLines(w io.Writer, requests []Request) {
	const format = "%7v %10v %10v %15v  %s\n"
	fmt.Fprintf(w, format, "request", "ttfb_ms", "link_drops", "retransmissions", "cause")
	for _, r := range requests {
		ttfb, cause := fmt.Sprintf("%.2f", r.TTFB.Value), r.Cause
		if !r.OK {
			ttfb, cause = "failed", cause+": "+r.Error
		}
		fmt.Fprintf(w, format, r.Index, ttfb, r.LinkDrops.Value, r.ClientRetransmissions.Value+r.ServerRetransmissions.Value, table.Visible(cause))
	}
}

func (l *Live) writeCommands(w io.Writer) {
	l.Server.write(w, "server")
	l.Client.write(w, "client")
	fmt.Fprint(w, "Each ran in its own namespace, with keys that were made for this run and are now removed.\n\n")
}

func (p Process) write(w io.Writer, side string) {
	words := p.Argv
	if len(words) == 0 {
		return // it never came to that side
	}
	if len(p.Env) > 0 {
		words = slices.Concat([]string{"env"}, p.Env, words)
	}
	fmt.Fprintf(w, "%s:\n  $ %s\n", side, shellWords(words))
	if len(p.Errors) == 0 {
		fmt.Fprintln(w, "  (no error output)")
	}
	for line := range strings.Lines(string(p.Errors)) {
		fmt.Fprintf(w, "  | %s\n", table.Visible(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
}

var plainShellWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWords writes arguments as a POSIX shell would read them back.
func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if !plainShellWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(table.Visible(word), "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
