package grid

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// commandClient is the client column of a profile with a client_command.
const commandClient = "command"

var commandAxes = []axis{
	commandAxis("client_command", "your own program as the client: a list of arguments, or a name for each of several lists", func(p *Profile) (*string, *[]string, *string) {
		return &p.ClientCommandName, &p.ClientCommand, &p.clientDefinition
	}),
	commandAxis("server_command", "your own program as the server: a list of arguments, or a name for each of several lists", func(p *Profile) (*string, *[]string, *string) {
		return &p.ServerCommandName, &p.ServerCommand, &p.serverDefinition
	}),
}

// command is a value of a command axis. The zero command is the stack's own program.
type command struct {
	at   place
	name string
	args []string
	// definition changes with the arguments, and with each file that they render.
	definition string
}

func commandAxis(key, help string, fields func(*Profile) (name *string, args *[]string, definition *string)) axis {
	return axis{
		key: key, help: help, fallback: none, compared: true, fileOnly: true,
		codec: bind(func(p *Profile) *string { name, _, _ := fields(p); return name }, commandName, orNone),
		definition: func(p Profile) string {
			_, _, definition := fields(&p)
			return *definition
		},
		choices: func(d document) ([]choice, error) {
			commands, err := d.commands(key)
			choices := make([]choice, len(commands))
			for i, c := range commands {
				choices[i] = choice{at: c.at, text: orNone(c.name) + c.definition, set: func(p *Profile) {
					name, args, definition := fields(p)
					*name, *args, *definition = c.name, slices.Clip(c.args), c.definition
				}}
			}
			return choices, err
		},
	}
}

// commandName returns "" for none.
func commandName(text string) (string, error) {
	if !isName(text) {
		return "", fmt.Errorf("%s cannot name a command; %s", quote(text), nameRemedy)
	}
	if strings.EqualFold(text, none) {
		return "", nil
	}
	return strings.ToLower(text), nil
}

// commands reads one list of arguments, or a mapping of names to lists.
func (d document) commands(key string) ([]command, error) {
	n := d.get(key)
	switch {
	case n == nil:
		return []command{{}}, nil
	case n.kind == scalar && strings.EqualFold(n.text, none):
		return []command{{at: n.at}}, nil
	case len(n.fields) == 0:
		c, err := d.command(key, n)
		if err != nil {
			return nil, err
		}
		c.name = commandClient
		if name, err := commandName(filepath.Base(c.args[0])); err == nil && name != "" {
			c.name = name
		}
		return []command{c}, nil
	}
	var commands []command
	for _, f := range n.fields {
		name, err := commandName(f.key)
		if err != nil {
			return nil, f.at.blame(key, err)
		}
		var c command
		if name != "" {
			if c, err = d.command(key, f.value); err != nil {
				return nil, err
			}
		} else if f.value.kind != scalar || f.value.text != "" && !strings.EqualFold(f.value.text, none) {
			return nil, f.at.errorf("%s: none stands for the stack's own program, and takes no arguments; give the command another name", key)
		}
		c.at, c.name = f.at, name
		commands = append(commands, c)
	}
	return commands, nil
}

func (d document) command(key string, n *node) (command, error) {
	const noShell = `%s: no shell runs the command, so %s is not split; write a list of arguments, such as [curl, -s, "https://{host}/"]`
	c := command{at: n.at}
	if n.kind == scalar && n.text != "" {
		return c, n.at.errorf(noShell, key, quote(n.text))
	}
	if len(n.items) == 0 {
		return c, n.at.blame(key, errNoValue)
	}
	var digests string
	for _, item := range n.items {
		switch {
		case item.kind == list:
			return c, item.at.errorf(`%s: a list stands where an argument belongs; for several commands, name each, as in "curl: [curl, -s]"`, key)
		case item.kind == mapping, item.null:
			return c, item.at.errorf(`%s: YAML does not read this argument as text; put it in quotes, as in "{port}"`, key)
		case strings.ContainsRune(item.exact, 0):
			return c, item.at.errorf("%s: an argument cannot hold a zero byte; remove it", key)
		}
		rendered, err := renderedFiles(item.exact)
		if err != nil {
			return c, item.at.blame(key, err)
		}
		for _, file := range rendered {
			digest, err := digestOf(d.resolve(file))
			if err != nil {
				return c, item.at.blame(key, err)
			}
			digests += digest
		}
		c.args = append(c.args, item.exact)
	}
	program := c.args[0]
	if program == "" {
		return c, n.at.errorf("%s: the first argument is empty; give the program there", key)
	}
	// The program is archived, so an argument or a variable must not pass for one.
	if _, err := os.Stat(d.resolve(program)); err != nil && strings.Contains(program, " ") {
		return c, n.at.errorf(noShell, key, quote(program))
	} else if err != nil && strings.Contains(program, "=") {
		return c, n.at.errorf("%s: no shell runs the command, so it cannot start with a variable; write [env, NAME=VALUE, PROGRAM]", key)
	}
	c.definition = fmt.Sprintf(" %q%s", c.args, digests)
	return c, nil
}

var (
	placeholders = []string{"address", "port", "host", "name", "cert", "key", "root", "group", "dir", "keylog"}
	// braced is a word in braces. After % or $ it is the program's own, as curl's %{http_code} is.
	braced = regexp.MustCompile(`([%$]?)\{(?:render:([^{}]*)|([A-Za-z][A-Za-z_-]*(?::[\w./-]+)?))\}`)
)

// renderedFiles checks an argument's placeholders, and returns the FILE of each {render:FILE}.
func renderedFiles(argument string) (files []string, err error) {
	for _, match := range braced.FindAllStringSubmatch(argument, -1) {
		escaped, file, word := match[1] != "", strings.TrimSpace(match[2]), match[3]
		switch {
		case escaped, slices.Contains(placeholders, word):
		case file != "":
			files = append(files, file)
		case word == "", word == "render":
			return nil, fmt.Errorf("%s names no file; write {render:FILE}", match[0])
		default:
			name, _, _ := strings.Cut(word, ":")
			return nil, fmt.Errorf("unknown placeholder %s; %s", quote(match[0]), suggest(name, append(slices.Clone(placeholders), "render")))
		}
	}
	return files, nil
}

// clientChoices keeps command alone, since a client_command turns s_client into it too.
func clientChoices(d document) ([]choice, error) {
	n := cmp.Or(d.get("client"), &node{text: "s_client"})
	choices, err := axis{key: "client", codec: clientCodec}.parseChoices(n)
	if i := slices.IndexFunc(choices, func(c choice) bool { return c.text == commandClient }); i >= 0 && len(choices) > 1 {
		return nil, choices[i].at.errorf(`client command follows from client_command; to compare with s_client, write "client_command: {none: none, NAME: [...]}"`)
	}
	return choices, err
}

var clientCodec = bind(func(p *Profile) *string { return &p.Client }, oneOf("s_client", "persistent", commandClient), verbatim)
