package main

import (
	_ "embed"
	"io"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"
)

// manualTemplate is the page in Markdown, with the sections that no command's help holds.
//
//go:embed manual.tmpl
var manualTemplate string

func init() { commands = append(commands, manualCommand) }

// manualCommand is for the build, which installs what it prints.
func manualCommand() *cli.Command {
	return &cli.Command{
		Name:        "manual",
		Hidden:      true,
		Usage:       "print the man page, as roff",
		Description: "Example:\n   pqlab manual | man -l -",
		Action: func(c *cli.Context) error {
			page, err := manual(newApp())
			if err == nil {
				_, err = io.WriteString(c.App.Writer, page)
			}
			return err
		},
	}
}

// manual is pqlab(1), made from the same definitions as --help. It uses up app.
func manual(app *cli.App) (string, error) {
	cli.MarkdownDocTemplate = manualTemplate
	app.Description, app.Compiled = asMarkdown(app.Description), builtFrom().committed
	app.Commands = manualEntries(app.Name, app.VisibleCommands())
	page, err := app.ToManWithSection(1)
	page = strings.Replace(page, "\n.SH", "\n.nh\n.ad l\n.SH", 1) // so that no flag is hyphenated
	// Left bare, these may print as typographic marks, which a shell does not take.
	return strings.NewReplacer(`\-`, `\-`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace(page), err
}

// manualEntries lists commands under their whole names. All goes into Usage, since the
// library leaves out a Description, and takes a flag's "<grid name>" for markup.
func manualEntries(parent string, commands []*cli.Command) (entries []*cli.Command) {
	for _, command := range commands {
		name := parent + " " + command.Name
		text := asMarkdown(strings.ToUpper(command.Usage[:1]) + command.Usage[1:] + ".\n\n" + command.Description)
		for _, flag := range command.VisibleFlags() {
			form, meaning := flagHelp(flag)
			text += "\n\n**" + asMarkdown(form) + "**\n: " + asMarkdown(meaning)
		}
		entries = append(entries, &cli.Command{Name: asMarkdown(strings.TrimSpace(name + " " + command.ArgsUsage)), Usage: text})
		entries = append(entries, manualEntries(name, command.VisibleCommands())...)
	}
	return entries
}

// asMarkdown keeps help as it was typed. Indented lines, the examples, become code.
func asMarkdown(help string) string {
	lines := strings.Split(help, "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, " ") {
			lines[i] = "\n    " + strings.TrimSpace(line)
		} else {
			lines[i] = regexp.MustCompile("[\\\\`*_<\\[#-]").ReplaceAllString(line, `\$0`)
		}
	}
	return strings.Join(lines, "\n")
}
