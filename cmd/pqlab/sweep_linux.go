package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/lossmap"
)

func init() { commands = append(commands, sweepCommand) }

func sweepCommand() *cli.Command {
	return &cli.Command{
		Name:  "sweep",
		Usage: "measure every profile of a grid into an archive; run it again to resume",
		Description: "Examples:\n   pqlab sweep --grid paper.yaml --dry-run\n" +
			"   sudo pqlab sweep --grid paper.yaml --only stack=openssl-3.5.0 --only rtt=50ms\n" +
			"   sudo pqlab sweep --grid paper.yaml --shard 2/8\n" +
			"   sudo pqlab sweep --grid ours.yaml --junit gate.xml\n" +
			"   pqlab sweep --grid ours.yaml --judge-only\n\n" +
			"With a client_command or server_command, the same command after a finished run measures again.\n" +
			"Exits with 3 unless every limit under the grid's expect key is met.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "grid", Usage: "read the grid `FILE` or, where there is none, the built-in grid of that name", TakesFile: true},
			&cli.StringFlag{Name: "out", DefaultText: "results/<grid name>", Usage: "write the archive to `DIR`", TakesFile: true},
			&cli.BoolFlag{Name: "dry-run", Usage: "check the grid and estimate its time and disk"},
			&cli.BoolFlag{Name: "judge-only", Usage: "measure nothing, and hold the stored archive to the grid's limits"},
			&cli.BoolFlag{Name: "strict", Usage: "fail if any profile cannot run here"},
			&cli.StringFlag{Name: "junit", Usage: "write the verdicts on the grid's limits to `FILE`, as JUnit XML", TakesFile: true},
			&cli.StringSliceFlag{Name: "only", Usage: "run just the profiles with `AXIS=VALUE`"},
			&cli.StringFlag{Name: "shard", Usage: "run part `I/N` of the grid; auto asks a Slurm array, auto/N also a Kubernetes Job"},
			&cli.StringFlag{Name: "lanes", Usage: "run `N` labs at once, or auto"},
			&cli.StringFlag{Name: "requests", Usage: "make `N` requests a profile, whatever the grid says"},
			&cli.StringFlag{Name: "client", Usage: "use the client `NAME`, whatever the grid says"},
			&cli.StringFlag{Name: "stack", Usage: "use the stack `NAME`, whatever the grid says"},
		},
		Action: func(c *cli.Context) error {
			if c.Bool("dry-run") || c.Bool("judge-only") {
				return runSweep(c)
			}
			return inLab(runSweep)(c)
		},
	}
}

func runSweep(c *cli.Context) error {
	if c.String("grid") == "" || c.Args().Present() {
		return badInput("name a grid with --grid, as in `pqlab sweep --grid paper.yaml`")
	}
	if c.Bool("dry-run") && c.Bool("judge-only") {
		return badInput("give --dry-run or --judge-only, not both")
	}
	plan, err := planOf(c, overrides(c, "lanes", "requests", "client", "stack"))
	if err != nil {
		return sweepError(err)
	}
	var shard sweep.Shard
	if c.IsSet("shard") {
		if shard, err = sweep.ParseShard(c.String("shard"), os.Getenv); err != nil {
			return badInput("--shard %q: %w", c.String("shard"), err)
		}
	}
	plan, share := plan.Shard(shard)
	out := cmp.Or(c.String("out"), filepath.Join("results", plan.Grid.Name+shard.Suffix()))
	if err := beginJUnit(c, plan, out); err != nil {
		return err
	}
	searches, err := lossmap.Searches(plan)
	switch {
	case err != nil:
		return sweepError(err)
	case len(plan.Profiles) == 0:
		fmt.Fprintln(c.App.Writer, share)
		return nil
	case share != "" && c.Bool("dry-run"):
		fmt.Fprintln(c.App.Writer, share)
	case share != "":
		fmt.Fprintln(c.App.ErrWriter, share)
	}
	if c.Bool("dry-run") {
		plan.Describe(c.App.Writer)
		return nil
	}
	if c.Bool("judge-only") {
		return judgeStored(c, plan, out)
	}
	err = sweepError(plan.Run(c.Context, sweep.Options{Out: out, Strict: c.Bool("strict"), Log: c.App.ErrWriter, Version: version(), Command: os.Args}, searches))
	switch {
	case err == nil:
		if err := summariseAndReport(c, out); err != nil {
			return err
		}
	case c.Err() != nil:
		fmt.Fprintln(c.App.ErrWriter, "finished batches are kept, and the same command resumes")
		return err
	case errors.As(err, new(inputError)):
		return err
	}
	return applyGate(c, plan, out, err)
}

// planOf plans the slice that --only selects of gridOf's grid.
func planOf(c *cli.Context, flags []grid.Override) (*sweep.Plan, error) {
	g, err := gridOf(c, flags)
	if err != nil {
		return nil, err
	}
	return sweep.NewPlan(g, c.StringSlice("only"))
}

// gridOf reads --grid or, without one, makes a grid of the flags. Unless they name another, its configuration is hybrid.
func gridOf(c *cli.Context, flags []grid.Override) (*grid.Grid, error) {
	switch {
	case c.IsSet("grid"):
		return grid.Load(c.String("grid"), flags...)
	case slices.ContainsFunc([]string{"tls", "group", "cert", "chain"}, c.IsSet):
		return grid.FromFlags(c.Command.Name, flags...)
	}
	return grid.FromFlags(c.Command.Name, append(flags, grid.Override{Key: "tls", Value: "hybrid"})...)
}

// overrides collects those of the named flags that were given.
func overrides(c *cli.Context, flags ...string) (given []grid.Override) {
	for _, flag := range flags {
		if c.IsSet(flag) {
			given = append(given, grid.Override{Key: flag, Value: c.String(flag)})
		}
	}
	return given
}

// sweepError marks the errors that are the user's to correct.
func sweepError(err error) error {
	if errors.As(err, new(*grid.Error)) || errors.As(err, new(*archive.MismatchError)) {
		return inputError{err}
	}
	return archiveError(err)
}
