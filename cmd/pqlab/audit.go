package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis/audit"
)

func init() { commands = append(commands, auditCommand) }

func auditCommand() *cli.Command {
	flags := []cli.Flag{
		&cli.StringSliceFlag{Name: "before", KeepSpace: true, Usage: "compare with the earlier capture `FILE`, or with those that a quoted pattern matches", TakesFile: true},
		&cli.StringFlag{Name: "by", Value: audit.ByName, Usage: "give a row to each `GROUP`: client, server or sni, the server's name"},
		&cli.StringFlag{Name: "format", Value: "text", Usage: "the `FORMAT`: " + strings.Join(audit.Formats, ", ")},
		&cli.StringFlag{Name: "out", Usage: "also write a page with charts to `FILE`, which ends in .html", TakesFile: true},
		&cli.BoolFlag{Name: "anonymize", Aliases: []string{"anonymise"}, DisableDefaultText: true, Usage: "replace addresses, server names and file names with numbers"},
		&cli.StringSliceFlag{Name: "keylog", KeepSpace: true, Usage: "read the chains with the secrets in `FILE`", TakesFile: true},
	}
	for _, filter := range pcapFilters {
		if slices.Contains([]string{"transport", "host", "port", "sni", "not"}, filter.name) {
			flags = append(flags, &cli.StringSliceFlag{Name: filter.name, Usage: filter.usage})
		}
	}
	return &cli.Command{
		Name:      "audit",
		Usage:     "say who in a capture is not post-quantum yet, what it costs, and what a roll-out changed",
		ArgsUsage: "FILE...",
		Description: "It reads what pcap reads, and needs no root.\n\nExamples:\n   pqlab audit edge.pcapng --out audit.html --anonymize\n" +
			"   pqlab audit today.pcapng --before last-week.pcapng\n" +
			"   pqlab audit edge.pcapng --by client --format csv",
		Flags:  flags,
		Action: runAudit,
	}
}

func runAudit(c *cli.Context) error {
	format, by, out := strings.ToLower(c.String("format")), strings.ToLower(c.String("by")), c.String("out")
	var earlier []string
	for _, pattern := range c.StringSlice("before") {
		// A shell would give all but a pattern's first file to the other set.
		matches, _ := filepath.Glob(pattern) // what is no pattern is a name
		if _, err := os.Stat(pattern); err == nil || matches == nil {
			matches = []string{pattern}
		}
		earlier = append(earlier, matches...)
	}
	err := cmp.Or(checkCaptures(c, c.Args().Slice()), checkCaptures(c, slices.Concat(c.Args().Slice(), earlier)))
	switch {
	case err != nil:
		return err
	case !slices.Contains(audit.Formats, format):
		return badInput("there is no format %q; choose from %s, and give --out FILE.html for a page", format, strings.Join(audit.Formats, ", "))
	case !slices.Contains([]string{audit.ByClient, audit.ByServer, audit.ByName}, by):
		return badInput("--by %q: choose from client, server, sni", by)
	case c.IsSet("out") && !slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(out))):
		return badInput("--out %s: name a file that ends in .html; for CSV or JSON, give --format and redirect the output", out)
	case c.IsSet("out"):
		if err := checkExportPath(out); err != nil {
			return err
		}
	}
	var before *audit.Set
	if earlier != nil {
		if before, err = readAuditSet(c, earlier, audit.ByName, false); err != nil {
			return err
		}
	}
	after, err := readAuditSet(c, c.Args().Slice(), by, out != "")
	if err != nil {
		return err
	}
	found := audit.New(after, before, c.Bool("anonymize"))
	if out != "" {
		if err := streamToFile(out, func(w io.Writer) error { return found.WritePage(interruptible{c.Context, w}) }); err != nil {
			return err
		}
		defer fmt.Fprintln(c.App.ErrWriter, "page:", out)
	}
	return found.Write(interruptible{c.Context, c.App.Writer}, format)
}

// readAuditSet fails unless every file could be read, since a total that lacks one would look whole.
func readAuditSet(c *cli.Context, paths []string, by string, ladders bool) (*audit.Set, error) {
	scan, err := newScan(c)
	if err != nil {
		return nil, err
	}
	set := audit.NewSet(by, c.IsSet("before"))
	if scan.View = set; ladders {
		scan.SomeLadders = audit.KeepsPackets
	}
	outcome, err := scan.Run(c.Context, paths)
	if err == nil && len(outcome.Errors) > 0 {
		err = badInput("%s", strings.Join(outcome.Errors, "\npqlab: "))
	}
	return set, err
}
