package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// guardUsage makes every usage mistake one line and exit code 2, in place of a
// page of help.
func guardUsage(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = usageError
		command.HideHelpCommand = true
		if command.Action == nil {
			command.Action = needCommand
		}
		guardUsage(command.Subcommands)
	}
}

func usageError(c *cli.Context, err error, _ bool) error {
	return badInput("%v; see `%s --help`", err, c.Command.HelpName)
}

// needCommand is the action of a command that only groups others.
func needCommand(c *cli.Context) error {
	if !c.Args().Present() {
		return cli.ShowSubcommandHelp(c)
	}
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	return badInput("there is no command %q; choose from %s", c.Args().First(), strings.Join(names, ", "))
}

// findCommand follows the leading words down the tree of commands. It returns the
// last command that they name, or nil, and how many words that took.
func findCommand(commands []*cli.Command, words []string) (command *cli.Command, used int) {
	for ; used < len(words); used++ {
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(words[used]) })
		if i < 0 {
			break
		}
		command, commands = commands[i], commands[i].Subcommands
	}
	return command, used
}

// flagsFirst moves flags ahead of file arguments, where the parser wants them.
func flagsFirst(commands []*cli.Command, args []string) ([]string, error) {
	command, used := findCommand(commands, args[1:])
	if command == nil || len(command.Subcommands) > 0 {
		return args, nil
	}
	depth := 1 + used
	ordered := slices.Clone(args[:depth])
	var operands []string
	for i := depth; i < len(args); i++ {
		switch arg := asGridKey(command, args[i]); {
		case arg == "--":
			operands = append(operands, args[i+1:]...)
			i = len(args)
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case !takesValue(command, strings.TrimLeft(arg, "-")):
			ordered = append(ordered, arg)
		case i+1 == len(args):
			return nil, badInput("%s needs a value", arg)
		default:
			ordered = append(ordered, arg, args[i+1])
			i++
		}
	}
	if len(operands) > 0 {
		ordered = append(append(ordered, "--"), operands...)
	}
	return ordered, nil
}

// asGridKey lets --client-stack stand for --client_stack, which carries the grid's own spelling.
func asGridKey(command *cli.Command, arg string) string {
	name, value, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
	key := strings.ReplaceAll(name, "-", "_")
	switch {
	case !strings.HasPrefix(arg, "--") || !takesValue(command, key):
		return arg
	case hasValue:
		return "--" + key + "=" + value
	}
	return "--" + key
}

func takesValue(command *cli.Command, name string) bool {
	flag := findFlag(command, name)
	return flag != nil && flag.TakesValue()
}

// findFlag returns nil if the command has no flag of that name.
func findFlag(command *cli.Command, name string) cli.DocGenerationFlag {
	for _, flag := range command.Flags {
		if described, ok := flag.(cli.DocGenerationFlag); ok && slices.Contains(flag.Names(), name) {
			return described
		}
	}
	return nil
}

// flagHelp returns a flag's two columns as --help shows them, such as "--out DIR" and what it does.
func flagHelp(flag cli.Flag) (form, meaning string) {
	form, meaning, _ = strings.Cut(flag.String(), "\t")
	return form, meaning
}
