package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/sweep/grid"
)

func init() { commands = append(commands, gridsCommand) }

func gridsCommand() *cli.Command {
	return &cli.Command{
		Name:        "grids",
		Usage:       "list the built-in grids, or print one to edit or the schema for your editor",
		ArgsUsage:   "[NAME]",
		Description: "Examples:\n   pqlab grids\n   pqlab grids chains > mine.yaml\n   pqlab grids --schema > grid.schema.json",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "schema", Usage: "print the JSON Schema of grid files"}},
		Action: func(c *cli.Context) error {
			switch {
			case c.Bool("schema") && c.Args().Present():
				return badInput("one schema describes every grid; give --schema no name")
			case c.Bool("schema"):
				return printSchema(c.App.Writer)
			case c.NArg() == 0:
				return listGrids(c.App.Writer)
			case c.NArg() == 1:
				return printGrid(c.App.Writer, c.Args().First())
			}
			return badInput("a file holds one grid; give one name, as in `pqlab grids chains`")
		},
	}
}

func listGrids(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tPROFILES\tMEASURES")
	for _, name := range grid.Builtins() {
		g, err := grid.LoadBuiltin(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%d\t%s\n", g.Name, len(g.Profiles), gridSummary(g))
	}
	return table.Flush()
}

// gridSummary is a built-in grid's first comment line.
func gridSummary(g *grid.Grid) string {
	first, _, _ := strings.Cut(g.Text, "\n")
	return strings.TrimPrefix(first, "# ")
}

func printGrid(w io.Writer, name string) error {
	g, err := grid.LoadBuiltin(name)
	if err != nil {
		return inputError{err}
	}
	_, err = io.WriteString(w, g.Text)
	return err
}

func printSchema(w io.Writer) error {
	schema, err := grid.Schema()
	if err != nil {
		return err
	}
	_, err = w.Write(schema)
	return err
}
