package main

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/lab/endpoint/ready"
	"github.com/pqlab/pqlab/lab/stack"
)

func init() { commands = append(commands, clientCommand) }

func clientCommand() *cli.Command {
	return &cli.Command{
		Name:        "client",
		Usage:       "list and install the ready-made clients, such as curl, Firefox and Java",
		Description: "Example:\n   pqlab client list",
		Subcommands: []*cli.Command{
			{Name: "list", Usage: "show which of them this machine has", Description: "Example:\n   pqlab client list", Action: listClients},
			{
				Name: "install", Usage: "get clients from conda-forge; they then come before those on PATH", ArgsUsage: "NAME...",
				Description: "Example:\n   pqlab client install curl old-openssl", Action: installClients,
			},
		},
	}
}

func listClients(c *cli.Context) error {
	if c.Args().Present() {
		return badInput("client list takes no arguments")
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tRUNS\tFROM")
	for _, name := range ready.Names() {
		if found, err := stack.FindClient(c.Context, ready.Named(name)); err != nil {
			remedy := "`pqlab client install " + name + "` gets it"
			if ready.Named(name).Conda == "" {
				remedy = "install your system's package of it"
			}
			fmt.Fprintf(table, "%s\t-\tnot found; %s\n", name, remedy)
		} else {
			fmt.Fprintf(table, "%s\t%s\t%s\n", name, found.Release, found.Path)
		}
	}
	return table.Flush()
}

func installClients(c *cli.Context) error {
	if !c.Args().Present() {
		return badInput("name a client, as in `pqlab client install curl`")
	}
	for _, name := range c.Args().Slice() {
		if ready.Named(strings.ToLower(name)) == nil {
			return badInput("there is no ready-made client %q; %s", name, value.Suggest(name, ready.Names()))
		}
	}
	// One client that cannot be had does not hold up the others.
	var failures []error
	for _, name := range c.Args().Slice() {
		installed, err := stack.InstallClient(c.Context, ready.Named(strings.ToLower(name)), c.App.ErrWriter)
		if failures = append(failures, err); c.Err() != nil {
			return c.Err()
		} else if err == nil {
			fmt.Fprintf(c.App.Writer, "%s is ready: %s\n", installed.Name, installed.Release)
		}
	}
	return errors.Join(failures...)
}
