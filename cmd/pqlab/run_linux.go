package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
	"github.com/pqlab/pqlab/sweep"
)

func init() { commands = append(commands, runCommand) }

// profileFlags makes a flag for each axis, but those named.
func profileFlags(but ...string) (flags []cli.Flag) {
	for _, flag := range sweep.ProfileFlags() {
		if !slices.Contains(but, flag.Name) {
			flags = append(flags, &cli.GenericFlag{Name: flag.Name, Usage: flag.Help, Value: new(repeatedFlag)})
		}
	}
	return flags
}

func profileKeys(but ...string) (keys []string) {
	for _, flag := range profileFlags(but...) {
		keys = append(keys, flag.Names()[0])
	}
	return keys
}

func runCommand() *cli.Command {
	return &cli.Command{
		Name:  "run",
		Usage: "run one profile, and show its packets, its waits and the commands behind it",
		Description: "Without --tls, --group, --cert or --chain, the configuration is hybrid. --drop may be repeated.\n\nExamples:\n" +
			"   sudo pqlab run --rtt 50ms --drop syn\n" +
			"   sudo pqlab run --stack openssl-3.5.0 --tls fullpqc --rtt 50ms --drop server-data:8 --svg ladder.svg",
		Flags: append(profileFlags(),
			&cli.StringFlag{Name: "requests", DefaultText: "1", Usage: "make `N` requests, and show the slowest"},
			&cli.StringFlag{Name: "timeout", DefaultText: "5s", Usage: "give a request up after `TIME`"},
			&cli.StringFlag{Name: "seed", DefaultText: "1", Usage: "draw random losses from the seed `N`"},
			&cli.StringFlag{Name: "out", DefaultText: "a new folder under results", Usage: "write the archive to `DIR`", TakesFile: true},
			ladderSVGFlag(),
		),
		Action: inLab(runProfile),
	}
}

// repeatedFlag joins a flag's values into a list, so that a second one never
// silently replaces the first.
type repeatedFlag []string

func (f *repeatedFlag) Set(value string) error {
	*f = append(*f, value)
	return nil
}

func (f *repeatedFlag) String() string { return strings.Join(*f, ", ") }

func runProfile(c *cli.Context) error {
	if c.Args().Present() {
		return badInput("run takes only flags, and %q is none; write it as in `pqlab run --tls hybrid --rtt 50ms`", c.Args().First())
	}
	plan, err := sweep.Single(overrides(c, append(profileKeys(), "requests", "timeout", "seed")...)...)
	if err != nil {
		return sweepError(err)
	}
	out := cmp.Or(c.String("out"), filepath.Join("results", "run-"+archive.NewRunID()))
	// The archive's folder, which does not exist yet, is a natural home for the drawing.
	if svg := c.String("svg"); filepath.Dir(svg) != filepath.Clean(out) {
		if err := checkLadderSVG(svg); err != nil {
			return err
		}
	}
	var slowest *sweep.Trace
	err = plan.Run(c.Context, sweep.Options{
		Out: out, Log: c.App.ErrWriter, Version: version(), Command: os.Args,
		Trace: func(trace sweep.Trace) {
			if slowest == nil || slower(&trace.Record, &slowest.Record) {
				slowest = &trace
			}
		},
	})
	if err != nil {
		if slowest != nil && slowest.Preflight && c.Err() == nil {
			err = errors.Join(err, showPreflight(c, slowest))
		}
		return sweepError(err)
	}
	return showRun(c, out, slowest)
}

// showPreflight shows the trial request that stopped a run before it began.
func showPreflight(c *cli.Context, trace *sweep.Trace) error {
	const title = "The trial request, over a perfect link"
	fmt.Fprintf(c.App.Writer, "%s, did not go as asked. Nothing was measured or saved.\n\n", title)
	writeCommands(c.App.Writer, trace)
	if trace.Connection == nil {
		return nil
	}
	if err := writeConnection(c.App.Writer, trace.Connection, ladder.Breakdown); err != nil {
		return err
	}
	return saveLadderSVG(c, title, trace.Connection)
}

// showRun reads the archive back, so that it shows what `pqlab ladder` will.
func showRun(c *cli.Context, out string, trace *sweep.Trace) error {
	a, err := archive.Open(out)
	if err != nil {
		return err
	}
	requests, err := requestsOf(a, a.Manifest.Profiles[0])
	if err != nil {
		return err
	}
	w, slowest := c.App.Writer, &requests[0]
	for i := range requests {
		if slower(&requests[i].Request, &slowest.Request) {
			slowest = &requests[i]
		}
	}
	if trace != nil && trace.Record.Index == slowest.Index {
		writeCommands(w, trace)
	} else {
		fmt.Fprintf(w, "An earlier run into %s measured this. An archive keeps its commands, but no error output.\nserver:\n  $ %s\nclient:\n  $ %s\n\n",
			out, shellWords(slowest.batch.ServerCommand), shellWords(slowest.batch.ClientCommand))
	}
	if len(requests) > 1 {
		writeRequestLines(w, requests)
		fmt.Fprintf(w, "\nThe slowest follows; `pqlab ladder %s --request N` shows any other.\n\n", shellWords([]string{out}))
	}
	if !slowest.kept() {
		_, err := fmt.Fprintf(w, "%s\n%s\nThe client opened no connection, so there is no ladder.\n", slowest.title(), slowest.outcome())
		return err
	}
	return slowest.show(c)
}

func writeRequestLines(w io.Writer, requests []archivedRequest) {
	const format = "%7v %10v %10v %15v  %s\n"
	fmt.Fprintf(w, format, "request", "ttfb_ms", "link_drops", "retransmissions", "cause")
	for i := range requests {
		r := &requests[i]
		ttfb, cause := fmt.Sprintf("%.2f", r.TTFB.Value), r.Cause
		if !r.OK {
			ttfb, cause = "failed", cause+": "+r.Error
		}
		fmt.Fprintf(w, format, r.Index, ttfb, r.LinkDrops.Value, r.ClientRetransmissions.Value+r.ServerRetransmissions.Value, table.Visible(cause))
	}
}

func writeCommands(w io.Writer, trace *sweep.Trace) {
	side := func(name string, command sweep.Command, output []byte) {
		words := command.Argv
		if len(words) == 0 {
			return // it never came to that side
		}
		if len(command.Env) > 0 {
			words = slices.Concat([]string{"env"}, command.Env, words)
		}
		fmt.Fprintf(w, "%s:\n  $ %s\n", name, shellWords(words))
		if len(output) == 0 {
			fmt.Fprintln(w, "  (no error output)")
		}
		for line := range strings.Lines(string(output)) {
			fmt.Fprintf(w, "  | %s\n", table.Visible(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
	}
	side("server", trace.Server, trace.ServerErrors)
	side("client", trace.Client, trace.ClientErrors)
	fmt.Fprint(w, "Each ran in its own namespace, with keys that were made for this run and are now removed.\n\n")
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
