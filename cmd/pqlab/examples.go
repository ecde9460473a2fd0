package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/examples"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/internal/invoker"
)

func init() { commands = append(commands, examplesCommand) }

func examplesCommand() *cli.Command {
	return &cli.Command{
		Name:        "examples",
		Usage:       "list the examples, or write one's files to a new folder",
		ArgsUsage:   "[NAME]",
		Description: "Examples:\n   pqlab examples\n   pqlab examples nginx --out mysite",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "out", DefaultText: "examples/NAME", Usage: "write the files to `DIR`", TakesFile: true}},
		Action: func(c *cli.Context) error {
			switch name := strings.ToLower(c.Args().First()); {
			case c.NArg() > 1 || name == "" && c.IsSet("out"):
				return badInput("give one name, as in `pqlab examples nginx --out mysite`")
			case name == "":
				table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "NAME\tFILES")
				for _, name := range embeddedIn(".") {
					fmt.Fprintf(table, "%s\t%s\n", name, strings.Join(embeddedIn(name), " "))
				}
				return table.Flush()
			case !slices.Contains(embeddedIn("."), name):
				return badInput("there is no example %q; %s", name, value.Suggest(name, embeddedIn(".")))
			default:
				return writeExample(c, name, cmp.Or(c.String("out"), filepath.Join("examples", name)))
			}
		},
	}
}

func embeddedIn(folder string) (names []string) {
	entries, _ := fs.ReadDir(examples.Files, folder) // it is part of the program
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// writeExample replaces no file, since the user may have edited it.
func writeExample(c *cli.Context, name, dir string) error {
	files, user := embeddedIn(name), invoker.Current()
	for _, file := range files {
		if _, err := os.Lstat(filepath.Join(dir, file)); err == nil {
			return badInput("%s is already there; give another folder with --out", filepath.Join(dir, file))
		}
	}
	err := user.MkdirAll(dir)
	for _, file := range files {
		if data, _ := examples.Files.ReadFile(path.Join(name, file)); err == nil {
			err = user.WriteFile(filepath.Join(dir, file), data)
		}
	}
	if err != nil {
		return outputError(fmt.Errorf("cannot write the example to %s: %w", dir, err))
	}
	printLine(c.App.Writer, "%s now holds %s", dir, strings.Join(files, ", "))
	return nil
}
