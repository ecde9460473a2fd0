package main

import (
	"embed"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/sweep/grid"
)

// completeRequest is the first argument when a script asks what may come next.
// The words typed so far follow, and last the one under the cursor.
const completeRequest = "__complete"

//go:embed completion.bash completion.fish completion.zsh
var completionScripts embed.FS

var shells = []string{"bash", "fish", "zsh"}

func init() { commands = append(commands, completionCommand) }

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the script that completes pqlab's commands in bash, fish or zsh",
		ArgsUsage: "SHELL",
		Description: "The packages and `make install` put these scripts in place already.\n\n" +
			"Examples:\n   pqlab completion bash > ~/.local/share/bash-completion/completions/pqlab\n" +
			"   pqlab completion fish > ~/.config/fish/completions/pqlab.fish",
		Action: printCompletion,
	}
}

func printCompletion(c *cli.Context) error {
	if c.NArg() != 1 || !slices.Contains(shells, c.Args().First()) {
		return badInput("name one shell of %s, as in `pqlab completion bash`", strings.Join(shells, ", "))
	}
	script, err := completionScripts.ReadFile("completion." + c.Args().First())
	if err == nil {
		_, err = c.App.Writer.Write(script)
	}
	return err
}

// An offer is all that could stand at the cursor. The shell keeps what matches.
type offer struct {
	// paths is "files" or "folders" if the shell should add those.
	paths string
	// words may each have a tab and a description.
	words []string
}

// write puts paths on the first line, and a word on each of the rest.
func (o offer) write(w io.Writer) {
	fmt.Fprintln(w, strings.Join(append([]string{"paths:" + o.paths}, o.words...), "\n"))
}

func complete(app *cli.App, words []string) offer {
	typed, current := words[:len(words)-1], words[len(words)-1]
	if len(typed) == 1 && typed[0] == "help" {
		typed = nil
	}
	command, used := findCommand(app.Commands, typed)
	if command == nil {
		command = &cli.Command{Subcommands: app.Commands, Flags: []cli.Flag{cli.VersionFlag}}
	}
	typed = typed[used:]
	if len(command.Subcommands) > 0 && len(typed) > 0 {
		return offer{} // after a command that does not exist
	}
	if slices.Contains(typed, "--") {
		return offerArguments(command)
	}
	if len(typed) > 0 {
		if flag := flagNamedBy(command, typed[len(typed)-1]); flag != nil && flag.TakesValue() {
			return offerValues(flag)
		}
	}
	if !strings.HasPrefix(current, "-") {
		return offerArguments(command)
	}
	name, _, hasValue := strings.Cut(current, "=")
	if !hasValue {
		return offerFlags(command)
	}
	if flag := flagNamedBy(command, name); flag != nil {
		return offerValues(flag)
	}
	return offer{}
}

// flagNamedBy returns nil unless a word is one of the command's flags.
func flagNamedBy(command *cli.Command, word string) cli.DocGenerationFlag {
	if !strings.HasPrefix(word, "-") {
		return nil
	}
	return findFlag(command, strings.TrimLeft(asGridKey(command, word), "-"))
}

func offerFlags(command *cli.Command) (o offer) {
	for _, flag := range append(command.VisibleFlags(), cli.HelpFlag) {
		_, meaning := flagHelp(flag)
		o.words = append(o.words, "--"+flag.Names()[0]+"\t"+meaning)
	}
	return o
}

func offerArguments(command *cli.Command) offer {
	switch command.Name {
	case "completion":
		return offer{words: shells}
	case "grids":
		return offer{words: builtinGridWords()}
	}
	o := offer{paths: pathsFor(command.ArgsUsage)}
	for _, sub := range command.VisibleCommands() {
		o.words = append(o.words, sub.Name+"\t"+sub.Usage)
	}
	return o
}

// offerValues goes by the flag's help, so that a new flag needs no entry here.
func offerValues(flag cli.DocGenerationFlag) offer {
	form, _ := flagHelp(flag)
	o := offer{paths: pathsFor(form)}
	switch flag.Names()[0] {
	case "grid":
		o.words = builtinGridWords()
	case "format", "table":
		// The help ends in "...: text, json, csv" or in "`text` or json".
		list := regexp.MustCompile("(`\\w+` or \\w+|: [\\w, -]+)$").FindString(flag.GetUsage())
		o.words = strings.Fields(strings.NewReplacer("`", "", " or ", " ", ":", "", ",", "").Replace(list))
	}
	return o
}

// pathsFor says which paths fit a placeholder, such as FILE or DIR.
func pathsFor(form string) string {
	switch {
	case strings.Contains(form, "FILE"), strings.Contains(form, "PATH"), strings.Contains(form, "SRC"):
		return "files"
	case strings.Contains(form, "DIR"):
		return "folders"
	}
	return ""
}

func builtinGridWords() (words []string) {
	for _, name := range grid.Builtins() {
		if g, err := grid.LoadBuiltin(name); err == nil { // a prompt is no place for an error
			words = append(words, name+"\t"+gridSummary(g))
		}
	}
	return words
}
