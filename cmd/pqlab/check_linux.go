package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/lab/endpoint/gotls"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/lossmap"
)

func init() { commands = append(commands, checkCommand) }

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "say on one page what each post-quantum step would cost your site, and whom it would lock out",
		ArgsUsage: "[CHAIN]",
		Description: "CHAIN is the file of certificates that your server sends. No private key is needed, and nothing is sent to your site.\n" +
			"With a grid that sets limits, it exits with 3 unless every one is met.\n\nExamples:\n" +
			"   sudo pqlab check fullchain.pem\n" +
			"   sudo pqlab check fullchain.pem --also composite,fn-dsa --format json\n" +
			"   sudo pqlab check --grid site.yaml --junit check.xml",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "grid", Usage: "take your own server, networks, clients or limits from the grid `FILE`", TakesFile: true},
			&cli.StringSliceFlag{Name: "also", Usage: "add a step with the certificate algorithm `NAME`, such as composite or fn-dsa"},
			&cli.StringFlag{Name: "stack", DefaultText: checkStack + ", or else go", Usage: "serve with the stack `NAME`"},
			&cli.StringFlag{Name: "out", DefaultText: "a new folder under results", Usage: "write the archive and the report to `DIR`", TakesFile: true},
			&cli.StringFlag{Name: "format", Value: "text", Usage: "write `text` or json"},
			&cli.StringFlag{Name: "junit", Usage: "write the verdicts on the grid's limits to `FILE`, as JUnit XML", TakesFile: true},
		},
		Action: inLab(runCheck),
	}
}

const checkStack = "openssl-3.5.0"

// stackForCheck installs checkStack if it can, and otherwise does without.
func stackForCheck(c *cli.Context) string {
	// With no network, a conda client may try for minutes.
	ctx, cancel := context.WithTimeout(c.Context, 40*time.Second)
	defer cancel()
	if _, err := stack.Install(ctx, checkStack, c.App.ErrWriter); err != nil {
		fmt.Fprintf(c.App.ErrWriter, "the embedded go stack serves, with stand-ins for what it lacks, because %s cannot be had (%v)\n", checkStack, err)
		return gotls.Name
	}
	return checkStack
}

func runCheck(c *cli.Context) error {
	format := strings.ToLower(c.String("format"))
	switch {
	case format != "text" && format != "json":
		return badInput("there is no format %q; choose from text, json", format)
	case c.NArg() > 1:
		return badInput("check takes one file with the whole chain; join yours, as in `cat cert.pem chain.pem > fullchain.pem`")
	case c.Args().First() == "" && c.String("grid") == "":
		return badInput("name the file of certificates that your server sends, as in `pqlab check fullchain.pem`")
	}
	asked := grid.Check{Chain: c.Args().First(), Grid: c.String("grid"), Also: c.StringSlice("also"), Stack: func() string { return stackForCheck(c) }}
	g, err := asked.Load(overrides(c, "stack")...)
	if err != nil {
		return sweepError(err)
	}
	plan, err := sweep.NewPlan(g, nil)
	if err != nil {
		return sweepError(err)
	}
	out := cmp.Or(c.String("out"), filepath.Join("results", "check-"+archive.NewRunID()))
	searches, err := lossmap.Searches(plan)
	if err = cmp.Or(sweepError(err), beginJUnit(c, plan, out)); err != nil {
		return err
	}
	err = sweepError(plan.Run(c.Context, sweep.Options{Out: out, Quiet: true, Log: c.App.ErrWriter, Version: version(), Command: os.Args}, searches))
	if err == nil {
		err = showCheck(c, out, format)
	} else if c.Err() != nil || errors.As(err, new(inputError)) {
		return err
	}
	if format == "json" {
		c.App.Writer = c.App.ErrWriter // the gate's lines are no JSON
	}
	return applyGate(c, withoutUntried(plan, out), out, err)
}

func showCheck(c *cli.Context, dir, format string) error {
	study, err := analysis.Load(dir)
	if err != nil {
		return err
	}
	return errors.Join(study.WriteCheck(c.App.Writer, format), leaveReport(c, study, dir))
}

// withoutUntried keeps the gate from blocking on a ready-made client that could not run, unless a limit asks for it by name.
func withoutUntried(plan *sweep.Plan, dir string) *sweep.Plan {
	a, err := archive.Open(dir)
	if err != nil {
		return plan // the gate reports that
	}
	judged := *plan
	judged.Profiles = slices.DeleteFunc(slices.Clone(plan.Profiles), func(p grid.Profile) bool {
		named := func(l expect.Limit) bool { return l.Where["client_command"] != nil && l.Covers(p.Columns()) }
		return p.Ready != nil && len(a.Gaps([]string{p.ID})) > 0 && !slices.ContainsFunc(plan.Grid.Expect, named)
	})
	return &judged
}
