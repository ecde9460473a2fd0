package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/sweep"
)

func init() { commands = append(commands, doctorCommand) }

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:        "doctor",
		Usage:       "say what this machine can run, and how to get the rest",
		Description: "Example:\n   sudo pqlab doctor",
		Action:      inLab(doctor),
	}
}

func doctor(c *cli.Context) error {
	if c.Args().Present() {
		return badInput("doctor takes no arguments")
	}
	findings, err := sweep.Examine(c.Context)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
	for _, finding := range findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", finding.Subject, finding.State, finding.Detail)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return writeSupportMatrix(c)
}
