package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
)

func init() { commands = append(commands, reportCommand) }

const reportName = "report.html"

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:      "report",
		Usage:     "write one HTML page of findings, figures and tables; several archives are compared",
		ArgsUsage: "DIR...",
		Description: "Examples:\n   pqlab report results/paper --figures figures\n" +
			"   pqlab report results/laptop results/server --out hosts.html",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", DefaultText: "DIR/report.html, or ./report.html for several", Usage: "write the page to `FILE`; - is standard output", TakesFile: true},
			onlyFlag(),
			&cli.StringFlag{Name: "figures", Usage: "also save each figure in `DIR`, as SVG, PDF and PNG", TakesFile: true},
		},
		Action: runReport,
	}
}

func runReport(c *cli.Context) error {
	dirs, out, figures := c.Args().Slice(), c.String("out"), c.String("figures")
	switch {
	case len(dirs) == 0:
		return badInput("name an archive, as in `pqlab report results/paper`")
	case out == "" && len(dirs) == 1:
		out = filepath.Join(dirs[0], reportName)
	case out == "":
		out = reportName
	}
	if err := checkFiguresPath(figures); err != nil {
		return err
	}
	study, err := loadStudy(c)
	if err != nil {
		return err
	}
	if out == "-" {
		err = study.WriteReport(interruptible{c.Context, c.App.Writer})
	} else if err = saveReport(c.Context, study, out); err == nil {
		fmt.Fprintln(c.App.ErrWriter, "report:", out)
	}
	if err != nil || figures == "" {
		return err
	}
	if err := study.SaveFigures(figures); err != nil {
		return outputError(err)
	}
	fmt.Fprintln(c.App.ErrWriter, "figures:", figures)
	return nil
}

func saveReport(ctx context.Context, study *analysis.Study, path string) error {
	if err := checkExportPath(path); err != nil {
		return err
	}
	return streamToFile(path, func(w io.Writer) error { return study.WriteReport(interruptible{ctx, w}) })
}

// checkFiguresPath refuses a file, and any folder among an archive's records.
func checkFiguresPath(dir string) error {
	if dir == "" {
		return nil
	}
	if archive.AmongRecords(dir) {
		return badInput("--figures %s is among the records of an archive; name another folder", dir)
	}
	// The folder may not exist yet, so its deepest existing parent decides.
	parent := filepath.Clean(dir)
	for _, err := os.Lstat(parent); err != nil && parent != filepath.Dir(parent); _, err = os.Lstat(parent) {
		parent = filepath.Dir(parent)
	}
	if info, err := os.Stat(parent); err != nil || !info.IsDir() {
		return badInput("--figures %s: %s is not a folder; name one", dir, parent)
	}
	return nil
}
