package inspect

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// Drawing is the ladder of a request that was shown.
type Drawing struct {
	title      string
	connection *capture.Connection
}

// SVG writes the drawing.
func (d *Drawing) SVG(w io.Writer) error { return ladder.SVG(w, d.title, d.connection) }

func (r Request) terms() terms.Words { return terms.Of(r.profile.Axes["transport"]) }

// outcome is how a request ended, in a few words.
func (r Request) outcome() string {
	if !r.OK {
		text := "failed: " + r.Error
		if r.Diagnosis != "" && r.Diagnosis != r.Error {
			text += "; " + r.Diagnosis
		}
		if r.TTFB.Known {
			text += fmt.Sprintf("; first byte %.2f ms after launch", r.TTFB.Value)
		}
		return text
	}
	text := fmt.Sprintf("first byte %.2f ms after launch", r.TTFB.Value)
	if r.Startup.Known {
		text += fmt.Sprintf(", %.2f ms of it before the first %s", r.Startup.Value, r.terms().Opening)
	}
	return text
}

func (r Request) title() string {
	axes := r.profile.Axes
	title := fmt.Sprintf("%s %s, mtu %s, rtt %s ms, loss %s%%", axes["stack"], axes["tls"], axes["mtu"], axes["rtt_ms"], axes["loss_pct"])
	if r.terms() == terms.QUIC {
		title += ", over QUIC"
	}
	if axes["retry"] == "true" {
		title += " with Retry"
	}
	for _, a := range axis.All {
		value := axes[a.Column()]
		said := slices.Contains([]string{"stack", "tls", "mtu", "rtt", "loss", "transport", "retry"}, a.Key)
		if !said && a.Default != "" && value != "" && value != a.Default && value != axis.Inapplicable {
			title += ", " + a.Key + " " + a.WithUnit(value)
		}
	}
	for _, key := range []string{"timeout", "seed"} {
		if value := r.archive.Manifest.Settings[key]; value != "" {
			title += ", " + key + " " + value
		}
	}
	return fmt.Sprintf("%s: request %d", title, r.Index)
}

// Show prints the request from its archived packets, and returns them as a Drawing.
func (r Request) Show(w, warnings io.Writer) (*Drawing, error) {
	connection, err := Replay(r.archive, *r.batch, r.Request)
	if err != nil {
		return nil, err
	}
	if r.TapMissed.Value > 0 {
		fmt.Fprintf(warnings, "warning: the taps missed %d packets, so a packet marked lost may have arrived\n", r.TapMissed.Value)
	}
	fmt.Fprintf(w, "%s\n%s\n", r.title(), r.outcome())
	if len(r.Drops) > 0 {
		packets := lists.Map(r.Drops, func(d archive.Drop) string { return d.Packet })
		fmt.Fprintf(w, "by its own log, the link dropped %s\n", strings.Join(packets, ", "))
	}
	fmt.Fprintln(w)
	title, account := r.title(), ladder.Breakdown
	if r.profile.Axes["layout"] == "direct" {
		title, account = title+" (direct layout: the taps cannot see losses)", r.blindAccount
	}
	if err := writeConnection(w, connection, account); err != nil {
		return nil, err
	}
	client, server := r.archive.CapturePaths(*r.batch)
	keys := "TLS keys embedded"
	if settings := r.archive.Manifest.Settings; settings["keep_secrets"] == "" && (isCommand(r.profile.Axes["client_command"]) || isCommand(r.profile.Axes["server_command"])) {
		keys = "the handshake's keys embedded"
	}
	protocol := "tcp"
	if connection.QUIC != nil {
		protocol = "udp"
	}
	fmt.Fprintf(w, "\nCaptures, with %s; this request is %s.port == %d:\n  %s\n  %s\n", keys, protocol, r.ClientPort.Value, client, server)
	return &Drawing{title, connection}, nil
}

func isCommand(column string) bool { return column != "" && column != "none" }

// blindAccount stands in for the breakdown in the direct layout.
func (r Request) blindAccount(w io.Writer, _ *capture.Connection) error {
	resent := ""
	if r.terms() == terms.TCP {
		resent = fmt.Sprintf(", the client retransmitted %d and the server %d", r.ClientRetransmissions.Value, r.ServerRetransmissions.Value)
	}
	_, err := fmt.Fprintf(w, "In the direct layout the taps sit behind the delay and the loss. They cannot see a lost packet,\n"+
		"so no cause is named, and the ladder's times are arrivals, from the first %s that got through.\n"+
		"By the kernel's counters, the link lost %d%s.\n", r.terms().Opening, r.LinkDrops.Value, resent)
	return err
}

func writeConnection(w io.Writer, connection *capture.Connection, account func(io.Writer, *capture.Connection) error) error {
	for i, write := range []func(io.Writer, *capture.Connection) error{ladder.Text, account, ladder.Flight} {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := write(w, connection); err != nil {
			return err
		}
	}
	return nil
}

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
func shellWords(words []string) string { return strings.Join(lists.Map(words, shellWord), " ") }

func shellWord(word string) string {
	if plainShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(table.Visible(word), "'", `'\''`) + "'"
}
