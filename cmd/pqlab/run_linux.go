package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/preflight"
)

func init() { commands = append(commands, runCommand) }

// profileFlags makes a flag for each axis, but those named.
func profileFlags(but ...string) (flags []cli.Flag) {
	for _, flag := range grid.Axes() {
		if !slices.Contains(but, flag.Name) {
			flags = append(flags, &cli.GenericFlag{Name: flag.Name, Usage: flag.Help, Value: new(repeatedFlag)})
		}
	}
	return flags
}

func profileKeys(but ...string) (keys []string) {
	for _, flag := range profileFlags(but...) {
		keys = append(keys, flag.Names()[0])
	}
	return keys
}

func runCommand() *cli.Command {
	return &cli.Command{
		Name:  "run",
		Usage: "run one profile, and show its packets, its waits and the commands behind it",
		Description: "Without --tls, --group, --cert or --chain, the configuration is hybrid. --drop may be repeated.\n\nExamples:\n" +
			"   sudo pqlab run --rtt 50ms --drop syn\n" +
			"   sudo pqlab run --stack openssl-3.5.0 --tls fullpqc --rtt 50ms --drop server-data:8 --svg ladder.svg\n" +
			"   sudo pqlab run --grid paper.yaml --only stack=openssl-3.5.0 --only tls=hybrid --rtt 50ms --mtu 1500 --loss 0%",
		Flags: append(profileFlags(),
			&cli.StringFlag{Name: "grid", Usage: "take the profile, with any commands and files of yours, from the grid `FILE`", TakesFile: true},
			&cli.StringSliceFlag{Name: "only", Usage: "choose the grid's profile with `AXIS=VALUE`"},
			&cli.StringFlag{Name: "requests", DefaultText: "1", Usage: "make `N` requests, and show the slowest"},
			&cli.StringFlag{Name: "timeout", DefaultText: "5s", Usage: "give a request up after `TIME`"},
			&cli.StringFlag{Name: "seed", DefaultText: "1", Usage: "draw random losses from the seed `N`"},
			&cli.StringFlag{Name: "out", DefaultText: "a new folder under results", Usage: "write the archive to `DIR`", TakesFile: true},
			ladderSVGFlag(),
		),
		Action: inLab(runProfile),
	}
}

// repeatedFlag joins a flag's values into a list, so that a second one never
// silently replaces the first.
type repeatedFlag []string

func (f *repeatedFlag) Set(value string) error {
	if strings.HasPrefix(value, "--") {
		return errors.New("that is the next flag; give this one a value first, which for a switch is true or false")
	}
	*f = append(*f, value)
	return nil
}

func (f *repeatedFlag) String() string { return strings.Join(*f, ", ") }

func runProfile(c *cli.Context) error {
	if c.Args().Present() {
		return badInput("run takes only flags, and %q is none; write it as in `pqlab run --tls hybrid --rtt 50ms`", c.Args().First())
	}
	plan, err := planOfRun(c)
	if err != nil {
		return sweepError(err)
	}
	out := cmp.Or(c.String("out"), filepath.Join("results", "run-"+archive.NewRunID()))
	// The archive's folder, which does not exist yet, is a natural home for the drawing.
	if svg := c.String("svg"); filepath.Dir(svg) != filepath.Clean(out) {
		if err := checkLadderSVG(svg); err != nil {
			return err
		}
	}
	var slowest *preflight.Trace
	err = plan.Run(c.Context, sweep.Options{
		Out: out, Log: c.App.ErrWriter, Version: version(), Command: os.Args,
		Trace: func(trace preflight.Trace) {
			if slowest == nil || inspect.Slower(&trace.Record, &slowest.Record) {
				slowest = &trace
			}
		},
	})
	if err != nil {
		if slowest != nil && slowest.Preflight && c.Err() == nil {
			drawing, showErr := inspect.ShowTrial(c.App.Writer, liveRequest(slowest))
			err = errors.Join(err, showErr, saveLadderSVG(c, drawing))
		}
		return sweepError(err)
	}
	drawing, err := inspect.ShowRun(c.App.Writer, c.App.ErrWriter, out, liveRequest(slowest))
	if err != nil {
		return err
	}
	return saveLadderSVG(c, drawing)
}

func planOfRun(c *cli.Context) (*sweep.Plan, error) {
	flags := overrides(c, append(profileKeys(), "requests", "timeout", "seed")...)
	if !c.IsSet("grid") && !c.IsSet("only") {
		return sweep.Single(flags...)
	}
	return sweep.Pick(func(flags ...grid.Override) (*grid.Grid, error) { return gridOf(c, flags) }, c.StringSlice("only"), flags...)
}

func liveRequest(t *preflight.Trace) *inspect.Live {
	if t == nil {
		return nil
	}
	return &inspect.Live{
		Index: t.Record.Index, Connection: t.Connection,
		Server: inspect.Process{Argv: t.Server.Argv, Env: t.Server.Env, Errors: t.ServerErrors},
		Client: inspect.Process{Argv: t.Client.Argv, Env: t.Client.Env, Errors: t.ClientErrors},
	}
}
