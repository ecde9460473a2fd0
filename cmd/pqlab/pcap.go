package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/internal/table"
)

func init() { commands = append(commands, pcapCommand) }

// pcapFilters are the flags that pcapview.Filter.Set takes.
var pcapFilters = []struct{ name, usage string }{
	{"stream", "only stream `N`, counted from 0 in each file; text shows its ladder"},
	{"transport", "only over this `TRANSPORT`: tcp or quic"},
	{"host", "only with this `ADDRESS` or network at either end"},
	{"port", "only with this `PORT` at either end"},
	{"sni", "only with this server `NAME`, or a pattern such as '*.example.org'"},
	{"group", "only where the server chose this `GROUP`, by name or code point"},
	{"cause", "only with a wait of this `CAUSE`, such as server-data-lost, or none"},
	{"ending", "only where the handshake ended in this `WAY`, such as reset, closed, alerted or silent"},
	{"slower-than", "only over this `TIME`, such as 200ms, from first packet to first byte or stall"},
	{"not", "leave out what `FILTER=VALUE` would keep, as in group=X25519MLKEM768"},
}

func pcapCommand() *cli.Command {
	flags := []cli.Flag{
		&cli.StringFlag{Name: "format", Value: "text", Usage: "the `FORMAT`: text, json, csv"},
		&cli.StringSliceFlag{Name: "keylog", KeepSpace: true, Usage: "decrypt TLS 1.2, TLS 1.3 and QUIC with the secrets in `FILE`"},
		&cli.IntFlag{Name: "top", Value: 5, Usage: "show the `N` slowest connections in text"},
		&cli.StringFlag{Name: "rank", Value: "total", Usage: "rank them by this `TIME`: total, or handshake, which leaves out idle time after it"},
		&cli.BoolFlag{Name: "ladder", DisableDefaultText: true, Usage: "show those connections packet by packet"},
		&cli.StringFlag{Name: "svg", Usage: "save the ladder of the slowest matching connection as `FILE`"},
	}
	for _, filter := range pcapFilters {
		flags = append(flags, &cli.StringSliceFlag{Name: filter.name, Usage: filter.usage})
	}
	return &cli.Command{
		Name:      "pcap",
		Usage:     "explain the TCP, QUIC and TLS connections in capture files",
		ArgsUsage: "FILE...",
		Description: "Reads pcap and pcapng, also under gzip or zstd; - is standard input.\n" +
			"Every filter must match. Repeat one, or give it a list with commas, for any of several values.\n\n" +
			"Examples:\n   pqlab pcap client.pcapng --keylog keys.log\n" +
			"   pqlab pcap client.pcapng --stream 12 --svg ladder.svg\n" +
			"   pqlab pcap *.pcap --group X25519MLKEM768 --slower-than 500ms --format csv",
		Flags:  append(flags, &cli.BoolFlag{Name: "tls-only", DisableDefaultText: true, Usage: "only with a TLS hello"}),
		Action: explainCaptures,
	}
}

func explainCaptures(c *cli.Context) error {
	if err := cmp.Or(checkCaptures(c, c.Args().Slice()), checkPcapFlags(c)); err != nil {
		return err
	}
	scan, err := newScan(c)
	if err == nil {
		err = choosePcapView(c, scan)
	}
	if err != nil {
		return err
	}
	// The collector mostly runs beside the analyser, so a smaller heap costs little time.
	defer debug.SetGCPercent(debug.SetGCPercent(80))
	slowest := &pcapview.Slowest{View: scan.View, Limit: 1, ByHandshake: ranksByHandshake(c)}
	if c.IsSet("svg") {
		scan.View, scan.Ladders, scan.Brief = slowest, true, false
	}
	outcome, err := scan.Run(c.Context, c.Args().Slice())
	if err == nil && len(slowest.Entries) > 0 {
		err = saveCaptureLadder(c, slowest.Entries[0], outcome.Matched)
	}
	switch {
	case err != nil:
		return err
	case len(outcome.Errors) > 0:
		return badInput("%s", strings.Join(outcome.Errors, "\npqlab: "))
	case c.IsSet("svg") && outcome.Matched == 0:
		return badInput("--svg %s was not written: there is no connection to draw", c.String("svg"))
	}
	return nil
}

func ranksByHandshake(c *cli.Context) bool { return strings.EqualFold(c.String("rank"), "handshake") }

func checkCaptures(c *cli.Context, paths []string) error {
	if len(paths) == 0 {
		return badInput("name a capture file, as in `pqlab %s client.pcapng`, or - for standard input", c.Command.Name)
	}
	if i := slices.Index(paths, "-"); i >= 0 {
		if slices.Contains(paths[i+1:], "-") {
			return badInput("standard input can be read only once; give - once")
		}
		if file, ok := c.App.Reader.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return badInput("standard input is a terminal; pipe a capture in, or name a file")
		}
	}
	return nil
}

func checkPcapFlags(c *cli.Context) error {
	if !ranksByHandshake(c) && !strings.EqualFold(c.String("rank"), "total") {
		return badInput("--rank %q: choose from total, handshake", c.String("rank"))
	}
	if c.Int("top") < 1 {
		return badInput("--top must be 1 or more")
	}
	if c.IsSet("svg") {
		return checkLadderPath(c.String("svg"))
	}
	return nil
}

// checkLadderPath keeps `--svg *.pcap` from replacing a capture with a figure.
func checkLadderPath(path string) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return badInput("--svg %s: there is no folder %s; create it first", path, filepath.Dir(path))
	}
	info, err := os.Lstat(path)
	if !strings.EqualFold(filepath.Ext(path), ".svg") || err == nil && !info.Mode().IsRegular() {
		return badInput("--svg %s: name a regular file that ends in .svg", path)
	}
	return nil
}

// newScan takes the filters and key logs from the flags.
func newScan(c *cli.Context) (*pcapview.Scan, error) {
	scan := &pcapview.Scan{Stdin: c.App.Reader, Stderr: c.App.ErrWriter}
	for _, filter := range pcapFilters {
		for _, value := range c.StringSlice(filter.name) {
			if err := scan.Filter.Set(filter.name, value); err != nil {
				return nil, inputError{err}
			}
		}
	}
	if c.Bool("tls-only") {
		scan.Filter.RequireTLS()
	}
	for _, path := range c.StringSlice("keylog") {
		log, err := pcapview.ReadKeyLog(path)
		if err != nil {
			return nil, badInput("--keylog %s: %v", path, err)
		}
		scan.KeyLogs = append(scan.KeyLogs, log)
	}
	return scan, nil
}

func choosePcapView(c *cli.Context, scan *pcapview.Scan) error {
	switch format := strings.ToLower(c.String("format")); format {
	case "text":
		scan.Ladders = c.Bool("ladder") || c.IsSet("stream") && !c.IsSet("ladder")
		scan.View = pcapview.NewText(c.App.Writer, pcapview.TextOptions{
			Top: max(c.Int("top"), len(scan.Filter.Streams)), Ladder: scan.Ladders, ByHandshake: ranksByHandshake(c),
			Filter: scan.Filter.Text, KeyLogs: c.StringSlice("keylog"),
		})
	case "json":
		scan.View = pcapview.NewJSON(c.App.Writer)
	case "csv":
		scan.View, scan.Brief = pcapview.NewCSV(c.App.Writer), true
	default:
		return badInput("there is no format %q; choose from text, json, csv", format)
	}
	if c.Bool("ladder") && !scan.Ladders {
		return badInput("--ladder is for the text format; leave --format off, or save a ladder with --svg")
	}
	return nil
}

func saveCaptureLadder(c *cli.Context, e pcapview.Entry, matched int) error {
	path := c.String("svg")
	if err := streamToFile(path, func(w io.Writer) error { return ladder.SVG(w, e.Title(c.NArg() > 1), e.Connection) }); err != nil {
		return err
	}
	which := ""
	if matched > 1 {
		which = fmt.Sprintf(", the slowest of %d,", matched)
	}
	fmt.Fprintf(c.App.ErrWriter, "Saved the ladder of stream %d%s as %s\n", e.Stream, which, table.Visible(path))
	return nil
}
