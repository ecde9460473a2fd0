package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/internal/invoker"
)

func init() { commands = append(commands, exportCommand) }

var formatOfExtension = map[string]string{".txt": "text", ".json": "json", ".md": "markdown", ".tex": "latex"}

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "write a table of an archive's results",
		ArgsUsage: "DIR...",
		Description: "Examples:\n   pqlab export results/paper --table summary --format text\n" +
			"   pqlab export results/paper --table overhead --out overhead.tex\n" +
			"   pqlab export results/paper --table requests --out requests.csv",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "table", Value: "profiles", Usage: "the table's `NAME`: " + strings.Join(analysis.TableNames(), ", ")},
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
	study, err := analysis.Load(dirs...)
	if err != nil {
		return archiveError(err)
	}
	if !study.Measured() {
		fmt.Fprintf(c.App.ErrWriter, "pqlab: no request has been measured yet; `pqlab archive verify %s` lists the gaps\n", dirs[0])
	}
	table, err := study.Table(name)
	if err != nil {
		return err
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

// checkExportPath keeps an export from replacing a device, a link or a result.
func checkExportPath(out string) error {
	if info, err := os.Stat(filepath.Dir(out)); err != nil || !info.IsDir() {
		return badInput("--out %s: there is no folder %s; create it first", out, filepath.Dir(out))
	}
	info, err := os.Lstat(out)
	if err == nil && !info.Mode().IsRegular() {
		return badInput("--out %s is not a regular file; name a file, or leave --out off for standard output", out)
	}
	dir, _ := filepath.Abs(filepath.Dir(out))
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for top := filepath.Base(out); dir != filepath.Dir(dir); dir, top = filepath.Dir(dir), filepath.Base(dir) {
		_, err := os.Stat(filepath.Join(dir, "archive.json"))
		if err == nil && slices.Contains([]string{"archive.json", "SHA256SUMS", "runs", "profiles"}, top) {
			return badInput("--out %s is among the records of the archive %s; name another file", out, dir)
		}
	}
	return nil
}

// streamToFile is invoker.WriteFile for a table too large to hold in memory.
func streamToFile(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".tmp-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	if err = write(file); err == nil {
		err = errors.Join(invoker.Current().Own(file.Name()), file.Chmod(0o644), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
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
