package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
)

const mergeExample = "pqlab archive merge --out results/paper results/shards/*"

func mergeCommand() *cli.Command {
	return &cli.Command{
		Name:      "merge",
		Usage:     "join archives of one grid, such as its shards, into one",
		ArgsUsage: "SRC...",
		Description: "The sources are only read. Missing shards are a warning; run it again to add them, or to resume.\n" +
			"Exits with 1 if a source is damaged, and with 2 if the grids differ or a batch was measured twice.\n\n" +
			"Example:\n   " + mergeExample,
		Flags:  []cli.Flag{&cli.StringFlag{Name: "out", Usage: "write to `DIR`, a new folder or an archive of the same grid", TakesFile: true}},
		Action: mergeArchives,
	}
}

func mergeArchives(c *cli.Context) error {
	outliveReaders(c)
	dir := c.String("out")
	if dir == "" || !c.Args().Present() {
		return badInput("name the merged archive and its sources, as in `%s`", mergeExample)
	}
	merged, err := archive.Merge(c.Context, dir, c.Args().Slice()...)
	if moved := merged.SetAside; len(moved) > 0 {
		printLine(c.App.ErrWriter, "moved damaged or unfinished files of %s aside: %s", dir, firstFew(moved, 1))
	}
	switch {
	case errors.Is(err, archive.ErrCannotMerge):
		return inputError{err}
	case err != nil && c.Err() != nil:
		fmt.Fprintln(c.App.ErrWriter, "copied batches are kept, and the same command resumes")
		return err
	case err != nil:
		return archiveError(err)
	}
	err = summariseAndReport(c, dir)
	// These come last, where a long summary cannot bury them.
	printMerged(c.App.ErrWriter, dir, merged)
	return err
}

func printMerged(w io.Writer, dir string, m archive.Merged) {
	printLine(w, "merged into %s: batches added %d, already there %d; %d of %d profiles are complete, with %d of %d requests",
		dir, m.Added, m.Present, m.CompleteProfiles, m.PlannedProfiles, m.Requests, m.PlannedRequests)
	for _, o := range m.Overlaps {
		printLine(w, "warning: %s and %s overlap; identical batches, taken once: %d", o.First, o.Second, o.Batches)
	}
	if len(m.MissingShards) > 0 {
		printLine(w, "warning: missing shards: %s; sweep each with --shard, and merge again", firstFew(m.MissingShards, 50))
	}
	if len(m.Incomplete) > 0 {
		printLine(w, "warning: incomplete profiles: %s; finish their sweeps, and merge again", firstFew(m.Incomplete, 5))
	}
}

func firstFew(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// summariseAndReport prints an archive's summary, and writes its report into it.
func summariseAndReport(c *cli.Context, dir string) error {
	study, err := analysis.Load(dir)
	if err != nil {
		return err
	}
	summary, err := study.Table("brief")
	if err != nil {
		return err
	}
	return errors.Join(summary.Write(c.App.Writer, "text"), leaveReport(c, study, dir))
}

// leaveReport writes an archive's report into it. The measurements are safe by
// now, so a report that fails does not fail the command.
func leaveReport(c *cli.Context, study *analysis.Study, dir string) error {
	page := filepath.Join(dir, reportName)
	if err := saveReport(c.Context, study, page); err != nil {
		fmt.Fprintf(c.App.ErrWriter, "warning: no report was written: %v; `pqlab report %s --out FILE` tries again\n", err, dir)
		return c.Err()
	}
	fmt.Fprintln(c.App.ErrWriter, "report:", page)
	return nil
}
