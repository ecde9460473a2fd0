package grid

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/lab/endpoint/ready"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// command is a value of a command axis. The zero command is the stack's own program.
type command struct {
	args       []string
	definition string
	ready      *ready.Client
}

func (c command) choice(a axis.Axis, at tree.Place, name string) (choice, error) {
	named, err := choose(a, at, name)
	return choice{at, named.column, named.column + c.definition, func(p *Profile) {
		if named.set(p); a.Key == "client_command" {
			p.ClientCommand, p.clientDefinition, p.Ready = slices.Clip(c.args), c.definition, c.ready
		} else {
			p.ServerCommand, p.serverDefinition = slices.Clip(c.args), c.definition
		}
	}}, err
}

func commandName(text string) (string, error) { return ownName("command", text) }

// readyNames returns n's values if each names a ready-made client or is none, and otherwise nil.
func readyNames(n *tree.Node) []*tree.Node {
	items, err := n.Values("")
	if err != nil || slices.ContainsFunc(items, func(item *tree.Node) bool {
		return ready.Named(strings.ToLower(item.Text)) == nil && !strings.EqualFold(item.Text, value.None)
	}) {
		return nil
	}
	return items
}

// commands reads one list of arguments, the names of ready-made clients, or a mapping of names to either.
func (d document) commands(a axis.Axis, n *tree.Node) (chosen []choice, err error) {
	named := n.Fields
	if strings.EqualFold(n.Text, value.None) {
		named = []tree.Field{{Key: value.None, At: n.At, Value: n}}
	} else if names := readyNames(n); a.Key == "client_command" && names != nil {
		for _, item := range names {
			named = append(named, tree.Field{Key: strings.ToLower(item.Text), At: item.At, Value: item})
		}
	} else if len(named) == 0 {
		c, err := d.command(a.Key, n)
		if err != nil {
			return nil, err
		}
		name, err := commandName(filepath.Base(c.args[0]))
		if err != nil || name == value.None {
			name = axis.CommandClient
		}
		named = []tree.Field{{Key: name, At: n.At, Value: n}}
	}
	for _, f := range named {
		var c command
		if f.Key != value.None {
			c, err = d.command(a.Key, f.Value)
		} else if f.Value.Kind != tree.Scalar || f.Value.Text != "" && !strings.EqualFold(f.Value.Text, value.None) {
			err = f.At.Errorf("%s: none stands for the stack's own program, and takes no arguments; give the command another name", a.Key)
		}
		one, errName := c.choice(a, f.At, f.Key)
		if err := cmp.Or(errName, err); err != nil {
			return nil, err
		}
		chosen = append(chosen, one)
	}
	return chosen, nil
}

// command reads a list of arguments. Its definition changes with them, and with each file that they render.
func (d document) command(key string, n *tree.Node) (c command, err error) {
	const noShell = `%s: no shell runs the command, so %s is not split; write a list of arguments, such as [curl, -s, "https://{host}/"]`
	if c.ready = ready.Named(strings.ToLower(n.Text)); c.ready != nil && key == "client_command" {
		return command{[]string{c.ready.Name}, " ready-made " + c.ready.Name, c.ready}, nil
	} else if key == "client_command" && n.Text != "" && !strings.ContainsAny(n.Text, " /") {
		return c, n.At.Errorf("%s: there is no ready-made client %s; %s. For your own, write a list of arguments", key, value.Quote(n.Text), strings.TrimRight(value.Suggest(n.Text, ready.Names()), "?."))
	} else if n.Kind == tree.Scalar && n.Text != "" {
		return c, n.At.Errorf(noShell, key, value.Quote(n.Text))
	}
	if len(n.Items) == 0 {
		return c, n.At.Blame(key, tree.ErrNoValue)
	}
	if key == "client_command" && len(n.Items) > 1 && !slices.ContainsFunc(n.Items, func(item *tree.Node) bool { return !bareWord.MatchString(item.Exact) }) &&
		len(slices.DeleteFunc(slices.Clone(n.Items), func(item *tree.Node) bool { return ready.Named(item.Text) == nil })) > 1 {
		return c, n.At.Errorf("%s: only some of these are ready-made clients; choose from %s", key, strings.Join(ready.Names(), ", "))
	}
	var digests string
	for _, item := range n.Items {
		switch {
		case item.Kind == tree.List:
			return c, item.At.Errorf(`%s: a list stands where an argument belongs; for several commands, name each, as in "curl: [curl, -s]"`, key)
		case item.Kind == tree.Mapping, item.Null:
			return c, item.At.Errorf(`%s: YAML does not read this argument as text; put it in quotes, as in "{port}"`, key)
		case item.Unquoted && pasted.MatchString(item.Exact):
			return c, item.At.Errorf("%s: %s starts with a curly quote or a no-break space; remove it, or put the argument in straight quotes", key, value.Quote(item.Exact))
		case strings.ContainsRune(item.Exact, 0):
			return c, item.At.Errorf("%s: an argument cannot hold a zero byte; remove it", key)
		}
		rendered, err := renderedFiles(item.Exact)
		if err != nil {
			return c, item.At.Blame(key, err)
		}
		for _, file := range rendered {
			digest, err := digestOf(d.resolve(file))
			if err != nil {
				return c, item.At.Blame(key, err)
			}
			digests += digest
		}
		c.args = append(c.args, item.Exact)
	}
	program := c.args[0]
	if program == "" {
		return c, n.At.Errorf("%s: the first argument is empty; give the program there", key)
	}
	// The program is archived, so an argument or a variable must not pass for one.
	if _, err := os.Stat(d.resolve(program)); err != nil && strings.Contains(program, " ") {
		return c, n.At.Errorf(noShell, key, value.Quote(program))
	} else if err != nil && strings.Contains(program, "=") {
		return c, n.At.Errorf("%s: no shell runs the command, so it cannot start with a variable; write [env, NAME=VALUE, PROGRAM]", key)
	}
	c.definition = fmt.Sprintf(" %q%s", c.args, digests)
	return c, nil
}

var (
	placeholders = []string{"address", "port", "host", "name", "cert", "key", "fallback_cert", "fallback_key", "root", "spki", "group", "retry", "dir", "keylog"}
	bareWord     = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	pasted       = regexp.MustCompile(`^[“”‘’\p{Zs}\p{Cf}]`)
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
			return nil, fmt.Errorf("unknown placeholder %s; %s", value.Quote(match[0]), value.Suggest(name, append(slices.Clone(placeholders), "render")))
		}
	}
	return files, nil
}
