package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis/gate"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/sweep"
)

// beginJUnit writes the file ahead of the run, so that it fails early, and never shows an earlier run's pass.
func beginJUnit(c *cli.Context, plan *sweep.Plan, out string) error {
	if err := checkJUnit(c, plan, out); err != nil || c.Bool("dry-run") {
		return err
	}
	if err := writeJUnit(c, plan, gateOf(plan).Unmeasured("the sweep did not finish")); err != nil {
		return inputError{err}
	}
	return nil
}

// checkJUnit refuses a --junit that has nothing to hold, or whose file would take the place of something else.
func checkJUnit(c *cli.Context, plan *sweep.Plan, out string) error {
	if !c.IsSet("junit") {
		return nil
	}
	file := c.String("junit")
	existing, absent := os.Lstat(file)
	grid, _ := os.Stat(c.String("grid")) // a built-in grid has no file
	switch {
	case len(plan.Grid.Expect) == 0:
		return badInput("--junit reports on a grid's limits, and this grid has none; add some, as in `expect: {failures: 0}`")
	case file == "" || os.IsPathSeparator(file[len(file)-1]) || absent == nil && !existing.Mode().IsRegular():
		return badInput("--junit %q is not a plain file; name one, such as junit.xml", file)
	case absent == nil && os.SameFile(existing, grid):
		return badInput("--junit %q is the grid itself; name another file, such as junit.xml", file)
	case archive.Within(file, out):
		return badInput("--junit %q lies in the archive, which holds only its own files; name one outside %s", file, out)
	case archive.AmongRecords(file):
		return badInput("--junit %q is among the records of an archive; name another file, such as junit.xml", file)
	}
	return nil
}

func writeJUnit(c *cli.Context, plan *sweep.Plan, outcome gate.Outcome) error {
	file := c.String("junit")
	if file == "" {
		return nil
	}
	user := invoker.Current()
	encoded, err := outcome.JUnit(plan.Grid.Name)
	if err == nil {
		err = user.MkdirAll(folderOf(file))
	}
	if err == nil {
		err = user.WriteFile(file, encoded)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; give --junit another file", file, err)
	}
	return nil
}

func gateOf(plan *sweep.Plan) gate.Gate {
	selected := map[string]string{}
	for _, profile := range plan.Profiles {
		selected[profile.ID] = profile.String()
	}
	return gate.Gate{Limits: plan.Grid.Expect, Plan: plan.Grid.Manifest(), Selected: selected}
}

// judgeStored judges an archive as it is, however old.
func judgeStored(c *cli.Context, plan *sweep.Plan, out string) error {
	if len(plan.Grid.Expect) == 0 {
		return badInput("--judge-only holds an archive to a grid's limits, and this grid has none; add some, as in `expect: {failures: 0}`")
	}
	began, err := plan.Measured(out)
	if err != nil {
		return sweepError(err)
	}
	if len(began) == 0 {
		printLine(c.App.Writer, "%s holds no measurements", out)
	} else {
		printLine(c.App.Writer, "nothing is measured now; %s was measured from %s to %s", out, began[0].UTC().Format(time.RFC3339), began[len(began)-1].UTC().Format(time.RFC3339))
	}
	return applyGate(c, plan, out, nil)
}

// applyGate judges the archive in out. stopped is the error that ended the sweep early, if one did.
func applyGate(c *cli.Context, plan *sweep.Plan, out string, stopped error) error {
	if len(plan.Grid.Expect) == 0 {
		return stopped
	}
	absent := "no run has measured it"
	if stopped != nil {
		absent = strings.Join(strings.Fields(stopped.Error()), " ")
	}
	outcome, err := gateOf(plan).Judge(out, absent)
	if err != nil && stopped == nil {
		return err
	}
	// The run may have stopped before it could set old measurements of a user's program aside.
	if err != nil || stopped != nil && plan.HasCommands() {
		outcome = gateOf(plan).Unmeasured(absent)
	}
	return errors.Join(stopped, reportGate(c, plan, outcome))
}

// reportGate prints every check that is not met, and ends in errGate if one blocks.
func reportGate(c *cli.Context, plan *sweep.Plan, outcome gate.Outcome) error {
	fmt.Fprintln(c.App.Writer)
	for _, line := range outcome.Lines() {
		printLine(c.App.Writer, "%s", line)
	}
	fmt.Fprintln(c.App.Writer, "gate:", outcome)
	err := writeJUnit(c, plan, outcome)
	if !outcome.Blocks() {
		return err
	}
	remedy := ""
	if outcome.WantsRequests() {
		remedy = "; to measure more, run the same command with more --requests"
	}
	return errors.Join(err, fmt.Errorf("%w: %s%s", errGate, outcome, remedy))
}
