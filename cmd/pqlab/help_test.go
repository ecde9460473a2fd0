//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

// printedBy runs pqlab in this process, and returns its output.
func printedBy(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := run(t.Context(), append([]string{"pqlab"}, args...), strings.NewReader(""), &stdout, &stderr); code != 0 {
		t.Fatalf("pqlab %v: exit code %d: %s", args, code, &stderr)
	}
	return stdout.String()
}

// commandsByPath returns every command and subcommand, under a name such as "pqlab stack add".
func commandsByPath(app *cli.App) map[string]*cli.Command {
	all := map[string]*cli.Command{}
	var add func(parent string, commands []*cli.Command)
	add = func(parent string, commands []*cli.Command) {
		for _, command := range commands {
			all[parent+" "+command.Name] = command
			add(parent+" "+command.Name, command.Subcommands)
		}
	}
	add(app.Name, app.Commands)
	return all
}

// helpExamples returns the command lines under "Example:" in a command's --help, without any sudo.
func helpExamples(t *testing.T, path string) (examples []string) {
	t.Helper()
	under := false
	for line := range strings.Lines(printedBy(t, append(strings.Fields(path)[1:], "--help")...)) {
		line = strings.TrimSpace(line)
		if under && line != "" {
			examples = append(examples, strings.TrimPrefix(line, "sudo "))
		} else {
			under = line == "Example:" || line == "Examples:"
		}
	}
	return examples
}

// parseExample gives a command line to the real parser, with every action replaced.
func parseExample(example string) error {
	words := strings.Fields(example)
	if end := slices.IndexFunc(words, func(word string) bool { return word == ">" || word == "|" }); end >= 0 {
		words = words[:end]
	}
	if words[0] != "pqlab" {
		return fmt.Errorf("it runs %s", words[0])
	}
	app := newApp()
	for _, command := range commandsByPath(app) {
		command.Before = nil
		if len(command.Subcommands) == 0 {
			command.Action = func(c *cli.Context) error {
				if c.Args().Present() && command.ArgsUsage == "" {
					return fmt.Errorf("%s takes no arguments", command.Name)
				}
				return nil
			}
		}
	}
	args, err := flagsFirst(app.Commands, words)
	if err != nil {
		return err
	}
	return app.Run(args)
}

func TestHelpHasExamplesThatParse(t *testing.T) {
	paths := commandsByPath(newApp())
	paths["pqlab"] = nil
	for path := range paths {
		examples := helpExamples(t, path)
		if !slices.ContainsFunc(examples, func(example string) bool { return strings.HasPrefix(example+" ", path+" ") }) {
			t.Errorf("the help of %s has no example of it, only %q", path, examples)
		}
		for _, example := range examples {
			if err := parseExample(example); err != nil {
				t.Errorf("the help of %s shows `%s`: %v", path, example, err)
			}
		}
	}
}

func TestHelpCheckRefusesWrongExamples(t *testing.T) {
	for _, example := range []string{"pqlab swep", "pqlab stack remove", "pqlab sweep --gird a", "pqlab sweep --grid", "pqlab sweep a", "pqlab pcap a --top many"} {
		if parseExample(example) == nil {
			t.Errorf("`%s` passed", example)
		}
	}
}
