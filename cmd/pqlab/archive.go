package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/invoker"
)

func init() { commands = append(commands, archiveCommand) }

func archiveCommand() *cli.Command {
	return &cli.Command{
		Name:        "archive",
		Usage:       "check or merge folders of results, or import the paper's",
		Description: "Example:\n   pqlab archive verify results/paper",
		Subcommands: []*cli.Command{{
			Name:      "verify",
			Usage:     "check every file against its hash, and say how complete the archive is",
			ArgsUsage: "DIR",
			Description: "Exits with 1 if a file is damaged or missing, and with 2 if DIR is no archive.\n\n" +
				"Example:\n   pqlab archive verify results/paper",
			Action: verifyArchive,
		}, mergeCommand(), importCommand()},
	}
}

func verifyArchive(c *cli.Context) error {
	if c.NArg() != 1 {
		return badInput("name one archive, as in `pqlab archive verify results/paper`")
	}
	dir := c.Args().First()
	verdict, err := archive.Verify(dir)
	if err != nil {
		return archiveError(err)
	}
	printVerdict(c.App.Writer, dir, verdict)
	switch {
	case verdict.Intact():
		return nil
	case verdict.PlannedProfiles == 0:
		return fmt.Errorf("%s is damaged; restore archive.json and SHA256SUMS from a copy", dir)
	}
	return fmt.Errorf("%s is damaged; restore those files from a copy, or run the same sweep to measure again what was lost", dir)
}

// archiveError tells a path that the user should correct from a damaged archive.
func archiveError(err error) error {
	if errors.Is(err, archive.ErrNotArchive) || errors.Is(err, archive.ErrNewerFormat) || errors.Is(err, invoker.ErrLink) {
		return badInput("%w", err)
	}
	return err
}

func printVerdict(w io.Writer, dir string, v archive.Verdict) {
	line := func(format string, args ...any) { printLine(w, format, args...) }
	for _, fault := range v.Damaged {
		line("damaged: %s: %s", fault.File, fault.Problem)
	}
	for _, name := range v.Missing {
		line("missing: %s", name)
	}
	for _, name := range v.Extra {
		line("extra: %s: it is not in SHA256SUMS, so pqlab ignores it", name)
	}
	if v.Unfinished {
		line("unfinished: SHA256SUMS holds part of an interrupted write, which a resumed sweep removes")
	}
	if v.Intact() {
		line("%s is intact: %d of %d files match their hashes", dir, v.Files, v.Files)
	}
	if v.PlannedProfiles == 0 {
		return
	}
	state := "incomplete"
	if v.CompleteProfiles == v.PlannedProfiles {
		state = "complete"
	}
	line("%s: %d of %d profiles, %d of %d requests", state, v.CompleteProfiles, v.PlannedProfiles, v.Requests, v.PlannedRequests)
	for _, gap := range v.Gaps {
		line("gap: %d of %d profiles: %s", len(gap.Profiles), v.PlannedProfiles, gap.Reason)
		line("  remedy: %s", gap.Remedy)
	}
}
