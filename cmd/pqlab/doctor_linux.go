package main

import (
	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/sweep/preflight"
)

func init() { commands = append(commands, doctorCommand) }

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:        "doctor",
		Usage:       "say what this machine can run, and how to get the rest",
		Description: "Example:\n   sudo pqlab doctor",
		Action: inLab(func(c *cli.Context) error {
			if c.Args().Present() {
				return badInput("doctor takes no arguments")
			}
			return preflight.Doctor(c.Context, c.App.Writer)
		}),
	}
}
