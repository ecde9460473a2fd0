package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/stack"
)

func init() { commands = append(commands, stackCommand) }

func stackCommand() *cli.Command {
	return &cli.Command{
		Name:        "stack",
		Usage:       "list, install and register TLS stacks",
		Description: "Example:\n   pqlab stack install openssl-3.5.0",
		Subcommands: []*cli.Command{
			{
				Name:        "list",
				Usage:       "show the stacks that work on this machine",
				Description: "Example:\n   pqlab stack list",
				Action:      listStacks,
			},
			{
				Name:        "install",
				Usage:       "get OpenSSL releases and nginx from conda-forge, with micromamba, mamba or conda",
				ArgsUsage:   "NAME...",
				Description: "Example:\n   pqlab stack install openssl-3.5.0 openssl-3.4.1 nginx",
				Action:      installStacks,
			},
			{
				Name:      "add",
				Usage:     "register your own OpenSSL build or oqs-provider module",
				ArgsUsage: "NAME",
				Description: "Examples:\n" +
					"   pqlab stack add patched --openssl /opt/openssl/bin/openssl\n" +
					"   pqlab stack add openssl-3.4.1+oqs --provider oqsprovider.so",
				Flags: []cli.Flag{
					&cli.StringFlag{Name: "openssl", Usage: "the openssl program at `PATH`; optional for a name such as openssl-3.4.1+oqs", TakesFile: true},
					&cli.StringFlag{Name: "provider", Usage: "load the oqs-provider module `FILE`", TakesFile: true},
				},
				Action: addStack,
			},
		},
	}
}

func listStacks(c *cli.Context) error {
	if c.Args().Present() {
		return badInput("stack list takes no arguments")
	}
	names, err := stack.List()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tRUNS")
	for _, name := range names {
		found, err := stack.Find(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\n", name, found.Versions().Summary)
	}
	return table.Flush()
}

func installStacks(c *cli.Context) error {
	if !c.Args().Present() {
		return badInput("name a release, as in `pqlab stack install openssl-3.5.0`")
	}
	for _, name := range c.Args().Slice() {
		if _, err := stack.CanonicalName(name); err != nil {
			return inputError{err}
		}
	}
	// One stack that cannot be had does not hold up the others.
	var failures []error
	for _, name := range c.Args().Slice() {
		installed, err := stack.Install(c.Context, name, c.App.ErrWriter)
		if c.Err() != nil {
			return c.Err()
		}
		failures = append(failures, announceStack(c, installed, err))
	}
	return errors.Join(failures...)
}

func addStack(c *cli.Context) error {
	if c.NArg() != 1 {
		return badInput("give one name, as in `pqlab stack add patched --openssl /opt/openssl/bin/openssl`")
	}
	name, err := stack.CanonicalName(c.Args().First())
	if err != nil {
		return inputError{err}
	}
	program, provider := c.String("openssl"), c.String("provider")
	// Add would install the release too, but without a word of progress.
	if base, ok := strings.CutSuffix(name, "+oqs"); ok && program == "" {
		if _, err := os.Stat(provider); err == nil {
			if _, err := stack.Install(c.Context, base, c.App.ErrWriter); err != nil {
				return announceStack(c, nil, err)
			}
		}
	}
	added, err := stack.Add(c.Context, name, program, provider)
	return announceStack(c, added, err)
}

// announceStack reports how an install or an add ended.
func announceStack(c *cli.Context, ready *stack.Stack, err error) error {
	if errors.As(err, new(*endpoint.MissingError)) {
		return inputError{err}
	} else if err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "%s is ready: %s\n", ready.Name, ready.Versions().Summary)
	return nil
}
