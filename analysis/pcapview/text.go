package pcapview

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/table"
)

const (
	// Up to maxDetailed connections are each shown in full, and up to maxListed get a line.
	maxDetailed = 3
	maxListed   = 40
	// maxSentences bounds the waits quoted for one of the slowest connections.
	maxSentences = 3
	labelWidth   = 14
)

// TextOptions say what the text view shows after its summary.
type TextOptions struct {
	// Top is how many of the slowest connections to show.
	Top                 int
	Ladder, ByHandshake bool
	// Filter is Filter.Text, and KeyLogs are paths for the commands that it suggests.
	Filter  string
	KeyLogs []string
}

// textView writes nothing until the end, because its summary comes first.
type textView struct {
	TextOptions
	out     *bufio.Writer // keeps its first error for Close
	summary summary
	first   []Entry
	slowest Slowest
	files   []FileTotals
}

// NewText returns a view for people, whose length does not grow with the files.
func NewText(w io.Writer, options TextOptions) View {
	return &textView{
		TextOptions: options, out: bufio.NewWriter(w),
		summary: summary{causes: map[string]*causeTotal{}}, slowest: Slowest{Limit: options.Top, ByHandshake: options.ByHandshake},
	}
}

func (v *textView) Add(e Entry) error {
	v.summary.add(e)
	v.slowest.rank(e)
	if len(v.first) < maxListed {
		v.first = append(v.first, e)
	}
	return nil
}

func (v *textView) Close(o *Outcome) error {
	v.files = o.Files
	v.writeHeading(o)
	v.summary.writeCounts(v.out, &o.Totals)
	if o.Matched > 1 {
		v.summary.writeTimes(v.out)
		v.summary.writeCauses(v.out)
	}
	var detailed []Entry
	switch {
	case o.Matched <= maxDetailed:
		detailed = v.inOrder(v.first)
	case o.Matched <= maxListed:
		v.writeList()
		fallthrough
	default:
		if v.Ladder {
			detailed = v.inOrder(v.slowest.Entries)
		} else {
			v.writeSlowest()
		}
	}
	for _, e := range detailed {
		if err := v.writeDetail(e); err != nil {
			return err
		}
	}
	v.writeNextStep(o.Matched, len(detailed))
	return v.out.Flush()
}

func (v *textView) writeHeading(o *Outcome) {
	name := table.Visible(o.Files[0].File)
	if len(o.Files) > 1 {
		name = count(len(o.Files), "file")
	}
	fmt.Fprintf(v.out, "%s: %s", name, count(o.Totals.Packets, "packet"))
	if tcp := o.Totals.Connections - o.Totals.QUICConnections; tcp > 0 || o.Totals.QUICConnections == 0 {
		fmt.Fprintf(v.out, ", %s", count(tcp, "TCP connection"))
	}
	if o.Totals.QUICConnections > 0 {
		fmt.Fprintf(v.out, ", %s", count(o.Totals.QUICConnections, "QUIC connection"))
	}
	if v.Filter != "" {
		fmt.Fprintf(v.out, "\nMatching %s: %s", table.Visible(v.Filter), count(o.Matched, "connection"))
	}
	if o.Matched > 0 {
		fmt.Fprintf(v.out, ", %s with TLS", number(v.summary.tls))
	}
	fmt.Fprintln(v.out)
}

// inOrder sorts by file, as the user named them, and then by stream.
func (v *textView) inOrder(entries []Entry) []Entry {
	place := func(e Entry) int {
		return slices.IndexFunc(v.files, func(f FileTotals) bool { return f.File == e.File })
	}
	return slices.SortedStableFunc(slices.Values(entries), func(a, b Entry) int {
		return cmp.Or(place(a)-place(b), a.Stream-b.Stream)
	})
}

func (v *textView) writeList() {
	var rows [][]table.Cell
	var notes []string
	headings := ">Stream|server|group|>handshake ms|>first byte ms|>resent|>inferred|ending|cause"
	if len(v.files) > 1 {
		headings = "File|>stream" + strings.TrimPrefix(headings, ">Stream")
	}
	mixed := v.summary.terms() == terms.Both
	if mixed {
		headings = strings.Replace(headings, "|server", "|over|server", 1)
	}
	for _, e := range v.inOrder(v.first) {
		var row []table.Cell
		if len(v.files) > 1 {
			row = append(row, table.Text(e.File))
		}
		server, group := e.Server.String(), "(no hello)"
		if e.TLS != nil {
			server, group = cmp.Or(e.serverName(), server), e.TLS.Group
		}
		if e.Hidden.Has(fact.SnapLength|fact.OneDirection|fact.FramedTLS) && (e.TLS == nil || group == "") {
			group = "unknown"
		}
		blamed := e.blamed()
		if e.Hidden != 0 {
			blamed.Cause = cmp.Or(blamed.Cause, capture.CauseUnknown)
		}
		firstByte := timeCell(e.FirstByte)
		if e.FirstByteUnclear || e.Hidden != 0 && e.FirstByte == 0 {
			firstByte = table.Text("cannot tell")
		}
		seen, inferred := e.retransmissions()
		resent := table.Int(seen)
		if e.hidesRepeats() {
			resent, notes = table.Text(number(seen)+"+"), []string{"+ means at least: without keys, only QUIC's Initial packets show what was sent again."}
		}
		if row = append(row, table.Int(e.Stream)); mixed {
			row = append(row, table.Text(e.Transport))
		}
		rows = append(rows, append(row, table.Text(server), table.Text(group),
			timeCell(e.Handshake()), firstByte, resent, table.Int(inferred),
			table.Text(cmp.Or(e.Ending.How, "unknown")), table.Text(ladder.Causes(&blamed))))
	}
	writeTable(v.out, headings, rows, notes)
}

// shorten keeps the end of a host name, which says the most.
func shorten(name string) string {
	const longest = 40
	if len(name) > longest {
		return "..." + name[len(name)-longest+3:]
	}
	return name
}

func timeCell(d time.Duration) table.Cell {
	if d == 0 {
		return table.Cell{}
	}
	return table.Float(ms(d))
}

func (v *textView) writeSlowest() {
	const indent = "            "
	for i, e := range v.slowest.Entries {
		if !e.explained() {
			continue
		}
		if i == 0 {
			fmt.Fprint(v.out, "\nSlowest connections\n")
		}
		until, waits := e.Breakdown.Until, e.Breakdown.Waits
		if v.ByHandshake {
			until, waits = fact.UntilHandshake, e.HandshakeWaits()
		}
		fmt.Fprintf(v.out, "%8.1f ms to %s: stream %d, %s\n", ms(v.slowest.timeOf(e)), until, e.Stream, e.ends())
		say := func(text string) {
			fmt.Fprint(v.out, indent, wrap(table.Visible(text), indent+"  "), "\n")
		}
		if v.ByHandshake && len(waits) == 0 {
			say("no wait in the handshake")
		} else if e.blamed().Cause == capture.CauseNone {
			say(fmt.Sprintf("no wait: %.1f ms on the network and %.1f ms of processing", ms(e.Breakdown.Network), ms(e.Breakdown.Processing)))
		}
		for _, wait := range costliest(waits, maxSentences) {
			say(wait.Text)
		}
		if len(waits) > maxSentences {
			say("and " + count(len(waits)-maxSentences, "shorter wait"))
		}
		if e.Ending.Failed() {
			say(e.Ending.Sentence())
		}
		if e.Hidden != 0 && e.FirstByte == 0 {
			say("the rest is unknown, hidden by " + strings.Join(ladder.Hidden(e.Hidden), " and "))
		} else if e.FirstByteUnclear {
			say("cannot tell when the response began")
		}
		fmt.Fprint(v.out, indent, "$ ", v.command(e), "\n")
	}
}

func (v *textView) writeDetail(e Entry) error {
	fmt.Fprintf(v.out, "\n== %s\n", e.Title(len(v.files) > 1))
	e.writeFacts(v.out)
	var parts []func(io.Writer, *capture.Connection) error
	if e.explained() {
		parts = append(parts, ladder.Breakdown)
	}
	if e.TLS != nil {
		parts = append(parts, ladder.Flight)
	}
	if v.Ladder {
		parts = append(parts, ladder.Text)
	}
	for _, write := range parts {
		fmt.Fprintln(v.out)
		if err := write(v.out, e.Connection); err != nil {
			return err
		}
	}
	return nil
}

func (v *textView) writeNextStep(matched, detailed int) {
	switch {
	case v.Ladder && matched > detailed:
		fmt.Fprintf(v.out, "\nShown: the slowest %s of %s. --top N shows more.\n", number(detailed), count(matched, "connection"))
	case !v.Ladder && detailed > 0:
		fmt.Fprintf(v.out, "\nPacket by packet: %s\n", v.command(v.slowest.Entries[0]))
	case matched > maxListed:
		fmt.Fprint(v.out, "\n--top N shows more, and --format csv lists every connection.\n")
	}
}

// command shows a connection's ladder.
func (v *textView) command(e Entry) string {
	command := "pqlab pcap"
	for _, file := range spanned(v.files, e) {
		if file == Stdin {
			file = "-"
		} else if strings.HasPrefix(file, "-") {
			file = "./" + file
		}
		command += " " + ShellWord(file)
	}
	for _, path := range v.KeyLogs {
		command += " --keylog " + ShellWord(path)
	}
	return table.Visible(fmt.Sprintf("%s --stream %d", command, e.Stream))
}
