package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/archive/published"
)

const importExample = "pqlab archive import --out results/published pqc-tls-openssl-benchmarks"

func importCommand() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "turn the paper's published measurements into an archive",
		ArgsUsage: "SRC...",
		Description: "SRC is a copy of github.com/trustlabupct/pqc-tls-openssl-benchmarks, or any folder or file of it.\n" +
			"A damaged record is named and left out; the rest is imported, and the exit code is 1.\n\n" +
			"Example:\n   " + importExample,
		Flags:  []cli.Flag{&cli.StringFlag{Name: "out", Usage: "write the archive to `DIR`, a new or empty folder"}},
		Action: importArchive,
	}
}

func importArchive(c *cli.Context) error {
	dir, sources := c.String("out"), c.Args().Slice()
	if dir == "" || len(sources) == 0 {
		return badInput("name the new archive and the paper's data, as in `%s`", importExample)
	}
	s, err := published.Import(c.Context, published.Options{
		Sources: sources, Dir: dir, Version: version(),
		Command: append([]string{"pqlab", "archive", "import", "--out", dir}, sources...),
	})
	for _, fault := range s.Damaged {
		printLine(c.App.ErrWriter, "damaged: %s: %s", fault.File, fault.Problem)
	}
	for _, fault := range s.Doubtful {
		printLine(c.App.ErrWriter, "warning: %s: %s", fault.File, fault.Problem)
	}
	out := c.App.Writer
	if err != nil {
		out = c.App.ErrWriter
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Skipped)) {
		fmt.Fprintf(out, "skipped  %4d  %s\n", s.Skipped[reason], reason)
	}
	if errors.As(err, new(published.InputError)) {
		return badInput("%w", err)
	} else if err != nil {
		return err
	}
	records := 0
	for _, kind := range slices.Sorted(maps.Keys(s.Imported)) {
		fmt.Fprintf(out, "imported %4d  %s\n", s.Imported[kind], kind)
		records += s.Imported[kind]
	}
	fmt.Fprintf(out, "checked against the authors' SHA256SUMS: %d of %d records\n", s.Checked, records)
	fmt.Fprintf(out, "wrote %s: profiles %d, requests %d\n%s\n", dir, s.Profiles, s.Requests, s.Credit)
	if len(s.Damaged) > 0 {
		return fmt.Errorf("%s holds all but the damaged files; to have those too, fetch them again and import into a new folder", dir)
	}
	return nil
}
