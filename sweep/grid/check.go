package grid

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint/ready"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

const checkGrid = "check.yaml"

// Check is what a user asks of `pqlab check`. It needs a Chain, a Grid or both.
type Check struct {
	// Chain is a file of certificates, and Grid one whose keys replace those of the built-in grid.
	Chain, Grid string
	// Also names algorithms that each get one more step.
	Also []string
	// Stack is asked for a stack where the user names none.
	Stack func() string
}

// Load makes the grid that the check runs.
func (c Check) Load(overrides ...Override) (*Grid, error) {
	data, _ := builtin.ReadFile("builtin/" + checkGrid) // it is part of the program
	keys, _, err := readKeys(checkGrid, data)
	file, own := checkGrid, &tree.Node{}
	if err == nil && c.Grid != "" {
		if file, data, err = find(c.Grid); err == nil {
			own, _, err = readKeys(file, data)
		}
	}
	if err != nil {
		return nil, err
	}
	chain, err := c.chainOf(own, file)
	if err != nil {
		return nil, err
	}
	overlay(keys, own)
	steps := keys.Get("tls")
	if err := addSteps(steps, c.Also); err != nil {
		return nil, err
	}
	for _, step := range configurationsIn(steps) {
		if chain != nil {
			step.Fields = append(slices.DeleteFunc(step.Fields, isSource), *chain)
		}
	}
	g, err := build("check", file, "", keys, overrides)
	if err == nil && own.Get("stack") == nil && !slices.ContainsFunc(overrides, func(o Override) bool { return o.Key == "stack" }) {
		// Only now, since a mistake should not wait for a download.
		keys.Set(scalar("stack", c.Stack(), tree.Place{}))
		g, err = build("check", file, "", keys, overrides)
	}
	if err == nil {
		g.narrowLimits()
	}
	return g, err
}

// narrowLimits keeps each limit off what it is not about, unless its where asks for that. Broken
// paths are meant to fail, and clients are only asked whether they connect.
func (g *Grid) narrowLimits() {
	first := g.Profiles[0].Columns()
	for i, limit := range g.Expect {
		aside := [][]string{axis.Columns(axis.Path)}
		if !slices.Contains([]string{expect.Failures, expect.FailuresPct, expect.Status}, limit.Measure) {
			aside = append(aside, []string{"client_command", "tls_version"})
		}
		where := map[string][]string{}
		for _, columns := range aside {
			for _, column := range columns {
				if !slices.ContainsFunc(columns, func(named string) bool { return limit.Where[named] != nil }) {
					where[column] = []string{first[column]}
					if axis.Of(column).Has(axis.TCPOnly) {
						where[column] = append(where[column], axis.Inapplicable, axis.Of(column).Default)
					}
				}
			}
		}
		maps.Copy(where, limit.Where)
		g.Expect[i].Where = where
	}
}

func scalar(key, text string, at tree.Place) tree.Field {
	return tree.Field{Key: key, At: at, Value: &tree.Node{At: at, Text: text, Exact: text}}
}

func mapping(key string, fields ...tree.Field) tree.Field {
	return tree.Field{Key: key, At: fields[0].At, Value: &tree.Node{At: fields[0].At, Kind: tree.Mapping, Fields: fields}}
}

// isSource reports whether a configuration's key says where its chain comes from.
func isSource(f tree.Field) bool {
	return f.Key != reissueKey && slices.Contains(certificateKeys, f.Key)
}

// configurationsIn lists the bodies under a tls key, which may be nil.
func configurationsIn(n *tree.Node) (bodies []*tree.Node) {
	for _, entry := range cmp.Or(n, &tree.Node{}).Entries() {
		for _, f := range entry.Fields {
			bodies = append(bodies, f.Value)
		}
	}
	return bodies
}

// hasSteps reports whether a grid re-issues a chain itself.
func hasSteps(keys *tree.Node) bool {
	return slices.ContainsFunc(configurationsIn(keys.Get("tls")), func(body *tree.Node) bool { return body.Get(reissueKey) != nil })
}

// chainOf is the key that gives every step its chain, or nil where the user's own steps have theirs.
func (c Check) chainOf(own *tree.Node, file string) (*tree.Field, error) {
	if path := c.Chain; path != "" {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, tree.Place{Source: path}.Errorf("is not a plain file; give the file of certificates, such as fullchain.pem")
		} else if _, err := pki.ReadDelivered(path, ""); err != nil {
			return nil, tree.Place{Source: "check"}.Errorf("%v", err)
		} else if c.Grid != "" {
			path, _ = filepath.Abs(path) // build reports a current folder that is gone
		}
		return new(mapping(filesKey, scalar("chain", path, tree.Place{Source: "check"}))), nil
	} else if hasSteps(own) {
		return nil, nil
	}
	var sources []tree.Field
	for _, body := range configurationsIn(own.Get("tls")) {
		sources = append(sources, slices.DeleteFunc(slices.Clone(body.Fields), func(f tree.Field) bool { return !isSource(f) })...)
	}
	if len(sources) == 0 {
		return nil, tree.Place{Source: file}.Errorf("names no chain; give it too, as in `pqlab check fullchain.pem --grid %s`", c.Grid)
	}
	return &sources[max(slices.IndexFunc(sources, func(f tree.Field) bool { return f.Key == filesKey }), 0)], nil
}

// overlay lays a user's keys over the built-in ones. Networks, round trips and clients go to the cases that vary them.
func overlay(keys, own *tree.Node) {
	cases := keys.Get(casesKey)
	if own.Get("server_command") != nil {
		keys.Set(scalar("transport", axis.TCP, tree.Place{})) // few servers listen on both
	}
	for _, f := range own.Fields {
		switch {
		case f.Key == "tls" && !hasSteps(own):
		case own.Get(casesKey) == nil && slices.Contains([]string{"network", "rtt", "client_command"}, f.Key):
			for _, c := range cases.Items {
				if c.Get(f.Key) != nil && c.Get("path_mtu") == nil && c.Get("middlebox") == nil {
					c.Set(f)
				}
			}
		default:
			keys.Set(f)
		}
	}
	transports, _ := choices(axis.Of("transport"), keys.Get("transport")) // build reports a mistake in them
	cases.Items = slices.DeleteFunc(cases.Items, func(c *tree.Node) bool {
		transport := c.Get("transport")
		if transport == nil {
			return false
		} else if clients := own.Get("client_command"); clients != nil && c.Get("client_command") != nil && transport.Text == axis.QUIC && len(transports) > 1 {
			// Nothing says that a program of the user's speaks HTTP/3.
			speaking := slices.DeleteFunc(slices.Clone(readyNames(clients)), func(n *tree.Node) bool {
				client := ready.Named(strings.ToLower(n.Text))
				return client == nil || client.QUICArgs == nil
			})
			if c.Set(tree.Field{Key: "client_command", At: clients.At, Value: &tree.Node{At: clients.At, Kind: tree.List, Items: speaking}}); len(speaking) == 0 {
				return true
			}
		}
		return !slices.ContainsFunc(transports, func(t choice) bool { return t.column == transport.Text })
	})
}

// addSteps gives each algorithm a step like the one that has hybrid key exchange, or else like the last.
func addSteps(steps *tree.Node, algorithms []string) error {
	at, bodies := tree.FlagPlace("also"), configurationsIn(steps)
	for _, typed := range algorithms {
		names, err := tree.Each("also", tree.FromFlag(at, typed), algorithm.CanonicalReissue)
		if err != nil {
			return err
		}
		for _, name := range names {
			step := mapping(name, slices.Clone(cmp.Or(steps.Get("hybrid"), bodies[len(bodies)-1]).Fields)...)
			if step.Value.Set(scalar(reissueKey, name, at)); steps.Kind == tree.List {
				steps.Items = append(steps.Items, mapping("", step).Value)
			} else if steps.Get(name) == nil {
				steps.Fields = append(steps.Fields, step)
			}
		}
	}
	return nil
}
