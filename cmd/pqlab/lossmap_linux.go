package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/sweep"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/lossmap"
)

func init() { commands = append(commands, lossMapCommand) }

// notMapped are the profile flags that a map sets for itself.
var notMapped = axis.Columns(axis.NoMapFlag)

func lossMapCommand() *cli.Command {
	return &cli.Command{
		Name:      "lossmap",
		Usage:     "lose each packet in turn, find hangs, and predict the tail at any loss rate",
		ArgsUsage: "[DIR]",
		Description: "It maps the profiles of the flags or of --grid. Given DIR, it reads that archive's maps, and needs no root.\n" +
			"--loss lists the rates to predict.\n\nExamples:\n" +
			"   sudo pqlab lossmap --stack openssl-3.5.0 --tls classical,fullpqc --rtt 50ms --budget 500ms\n" +
			"   sudo pqlab lossmap --grid paper.yaml --only stack=openssl-3.5.0\n" +
			"   pqlab lossmap results/paper --only tls=fullpqc --only rtt=50ms --only mtu=1500 --loss 3%",
		Flags: append(profileFlags(notMapped...),
			&cli.StringFlag{Name: "grid", Usage: "map the profiles of the grid `FILE`", TakesFile: true},
			&cli.StringSliceFlag{Name: "only", Usage: "take just the profiles with `AXIS=VALUE`"},
			&cli.DurationFlag{Name: "budget", DefaultText: "none", Usage: "say at what loss p99 passes `TIME`, such as 500ms"},
			&cli.StringFlag{Name: "format", Value: "text", Usage: "write `text` or json"},
			&cli.StringFlag{Name: "timeout", DefaultText: "5s", Usage: "give a request up after `TIME`"},
			&cli.StringFlag{Name: "seed", DefaultText: "1", Usage: "draw the sampled losses from the seed `N`"},
			&cli.StringFlag{Name: "lanes", Usage: "run `N` labs at once, or auto"},
			&cli.StringFlag{Name: "out", DefaultText: "results/<grid name>, or a new folder there", Usage: "keep the maps in the archive `DIR`", TakesFile: true},
		),
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return runLossMap(c)
			}
			return inLab(runLossMap)(c)
		},
	}
}

func runLossMap(c *cli.Context) (err error) {
	format := strings.ToLower(c.String("format"))
	query := analysis.MapQuery{BudgetMS: c.Duration("budget").Seconds() * 1000}
	switch {
	case format != "text" && format != "json":
		return badInput("there is no format %q; choose from text, json", format)
	case c.NArg() > 1:
		return badInput("lossmap reads one archive; `pqlab report` compares several")
	case c.IsSet("budget") && query.BudgetMS <= 0:
		return badInput("--budget must be above 0, as in --budget 500ms")
	}
	if c.IsSet("loss") {
		rates, err := grid.FromFlags("", grid.Override{Key: "loss", Value: c.String("loss")}, grid.Override{Key: "tls", Value: "hybrid"})
		if err != nil {
			return sweepError(err)
		}
		for _, profile := range rates.Profiles {
			percent, _ := strconv.ParseFloat(profile.Columns()["loss_pct"], 64) // the grid wrote it
			query.LossPct = append(query.LossPct, percent)
		}
	}
	// The loss rates only shape the answer, so they leave the grid, and its archive, as they are.
	measuring := overrides(c, append(profileKeys(append(notMapped, "loss", "client")...), "timeout", "seed", "lanes")...)
	dir := c.Args().First()
	if dir == "" {
		if dir, err = makeLossMaps(c, measuring); err != nil {
			return sweepError(err)
		}
	} else if len(measuring) > 0 || slices.ContainsFunc([]string{"grid", "out", "client"}, c.IsSet) {
		return badInput("with an archive to read, lossmap measures nothing; choose among its maps with --only")
	}

	a, err := archive.Open(dir)
	if err == nil {
		query.Profiles, err = grid.Archived(a.Manifest, c.StringSlice("only"))
	}
	if err != nil {
		return sweepError(err)
	}
	study, err := analysis.Load(dir)
	if err != nil {
		return archiveError(err)
	}
	if err := study.WriteMaps(c.App.Writer, format, query); errors.Is(err, analysis.ErrNoMaps) {
		return badInput("%w in %s; `sudo pqlab lossmap --grid FILE --out %[2]s` makes them", err, dir)
	} else if err != nil || c.Args().Present() {
		return err
	}
	return leaveReport(c, study, dir)
}

func makeLossMaps(c *cli.Context, flags []grid.Override) (dir string, err error) {
	plan, err := planOf(c, flags)
	if err != nil {
		return "", err
	}
	if dir = plan.Grid.Name; !c.IsSet("grid") {
		dir += "-" + archive.NewRunID()
	}
	client := strings.ToLower(c.String("client"))
	if !slices.Contains([]string{"", "s_client", "persistent"}, client) {
		return "", badInput("--client is s_client or persistent, not %q", client)
	}
	dir = cmp.Or(c.String("out"), filepath.Join("results", dir))
	return dir, lossmap.Make(c.Context, plan, sweep.Options{Out: dir, Log: c.App.ErrWriter, Version: version(), Command: os.Args}, client)
}
