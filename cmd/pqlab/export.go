package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/grid"
)

func init() { commands = append(commands, exportCommand) }

var formatOfExtension = map[string]string{".txt": "text", ".json": "json", ".md": "markdown", ".tex": "latex"}

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write a table of an archive's results",
		ArgsUsage: "DIR...",
		Description: "Examples:\n   pqlab export results/paper --table summary --format text\n" +
			"   pqlab export results/paper --only rtt=50ms --only mtu=1500 --columns tls,loss_pct,p50_ms,p99_ms --out times.tex\n" +
			"   pqlab export results/paper --table requests --out requests.csv",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "table", Value: "profiles", Usage: "the table's `NAME`: " + strings.Join(analysis.TableNames(), ", ")},
			&cli.StringSliceFlag{Name: "columns", Usage: "keep just the columns `A,B,C`, in that order"},
			onlyFlag(),
			&cli.StringFlag{Name: "format", DefaultText: "csv, or as --out ends", Usage: "the `FORMAT`: " + strings.Join(analysis.Formats(), ", ")},
			&cli.StringFlag{Name: "out", DefaultText: "standard output", Usage: "write to `FILE`"},
		},
		Action: exportTable,
	}
}

func exportTable(c *cli.Context) error {
	dirs, name, out := c.Args().Slice(), strings.ToLower(c.String("table")), c.String("out")
	format := cmp.Or(strings.ToLower(c.String("format")), formatOfExtension[strings.ToLower(filepath.Ext(out))], "csv")
	switch {
	case len(dirs) == 0:
		return badInput("name an archive, as in `pqlab export results/paper --table profiles`")
	case !slices.Contains(analysis.TableNames(), name):
		return badInput("there is no table %q; choose from %s", name, strings.Join(analysis.TableNames(), ", "))
	case !slices.Contains(analysis.Formats(), format):
		return badInput("there is no format %q; choose from %s", format, strings.Join(analysis.Formats(), ", "))
	}
	study, err := loadStudy(c)
	if err != nil {
		return err
	}
	table, err := study.Table(name)
	if err != nil {
		return err
	}
	if c.IsSet("columns") {
		names := strings.FieldsFunc(strings.Join(c.StringSlice("columns"), ","), func(r rune) bool { return r == ',' || r == ' ' })
		if len(names) == 0 {
			return badInput("--columns names none; write it as in --columns tls,p50_ms")
		}
		if table, err = table.Columns(names...); err != nil {
			return badInput("--columns: %w", err)
		}
	}
	write := func(w io.Writer) error { return table.Write(interruptible{c.Context, w}, format) }
	if out == "" || out == "-" {
		return write(c.App.Writer)
	}
	if err := checkExportPath(out); err != nil {
		return err
	}
	return streamToFile(out, write)
}

func onlyFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "only", Usage: "take just the profiles with `AXIS=VALUE`"}
}

// chosenProfiles returns the IDs that --only selects among all the archives, or nil without it.
func chosenProfiles(c *cli.Context) ([]string, error) {
	if !c.IsSet("only") {
		return nil, nil
	}
	var all archive.Manifest
	for _, dir := range c.Args().Slice() {
		a, err := archive.Open(dir)
		if err != nil {
			return nil, archiveError(err)
		}
		all.Profiles = append(all.Profiles, a.Manifest.Profiles...)
	}
	ids, err := grid.Archived(all, c.StringSlice("only"))
	if err != nil {
		return nil, inputError{err}
	}
	return ids, nil
}

// loadStudy reads the archives that the arguments name.
func loadStudy(c *cli.Context) (*analysis.Study, error) {
	ids, err := chosenProfiles(c)
	if err != nil {
		return nil, err
	}
	study, err := analysis.LoadOnly(ids, c.Args().Slice()...)
	if err != nil {
		return nil, archiveError(err)
	}
	if !study.Measured() {
		fmt.Fprintf(c.App.ErrWriter, "pqlab: no request has been measured yet; `pqlab archive verify %s` lists the gaps\n", c.Args().First())
	}
	return study, nil
}

// interruptible lets Ctrl-C end a long table.
type interruptible struct {
	ctx context.Context
	w   io.Writer
}

func (i interruptible) Write(data []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.w.Write(data)
}
