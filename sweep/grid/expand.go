package grid

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// document is what the user typed: a file's keys, and the flags that replace them.
type document struct {
	file, flags *tree.Node
	// dir is where relative paths start.
	dir string
	// pickedTLS names the configurations that a case keeps.
	pickedTLS *tree.Node
	// unread lets the user's files be absent, for a grid that is only listed.
	unread bool
}

// get returns a key's value, or nil where the default applies.
func (d document) get(key string) *tree.Node { return cmp.Or(d.flags.Get(key), d.file.Get(key)) }

// read returns an axis's values, or else its default.
func (d document) read(a axis.Axis) (chosen []choice, err error) {
	switch n := cmp.Or(d.get(a.Key), &tree.Node{Text: a.WithUnit(a.Default)}); {
	case a.Key == "tls":
		chosen, err = d.tlsChoices()
	case a.Key == "repeats":
		chosen, err = repeatChoices(a, n)
	case a.Has(axis.Command):
		chosen, err = d.commands(a, n)
	default:
		chosen, err = choices(a, n)
	}
	if err != nil {
		return nil, err
	}
	// A client_command turns s_client into command too.
	if i := slices.IndexFunc(chosen, func(c choice) bool { return c.text == axis.CommandClient }); a.Key == "client" && i >= 0 && len(chosen) > 1 {
		return nil, chosen[i].at.Errorf(`client command follows from client_command; to compare with s_client, write "client_command: {none: none, NAME: [...]}"`)
	}
	return chosen, refuseRepeated(a, chosen, "list it once, and use repeats to run it again")
}

// repeatChoices takes a count, and numbers that many repeats.
func repeatChoices(a axis.Axis, n *tree.Node) ([]choice, error) {
	set, err := tree.One(a.Key, n, a.Parse)
	if err != nil {
		return nil, err
	}
	var last axis.Values
	set(&last)
	chosen := make([]choice, last.Repeat)
	for i := range chosen {
		chosen[i], _ = choose(a, n.At, strconv.Itoa(i+1)) // It is no more than the count.
	}
	return chosen, nil
}

// dimension is an axis with the values that a grid gives it.
type dimension struct {
	axis.Axis
	choices []choice
}

// build makes the grid that the keys of a file, which may be "", and the flags describe.
func build(name, file, text string, keys *tree.Node, overrides []Override) (*Grid, error) {
	flags, errFlags := readFlags(overrides)
	dir, errDir := folderOf(file)
	if err := cmp.Or(errFlags, errDir); err != nil {
		return nil, err
	}
	return document{file: keys, flags: flags, dir: dir}.build(name, text)
}

func (d document) build(name, text string) (*Grid, error) {
	at := places{}
	g := &Grid{Name: name, Text: text, Dir: d.dir, canonical: map[string]string{}, defaults: map[string]string{}}
	dimensions, err := g.readAxes(d)
	if err := cmp.Or(err, g.readSettings(d, at)); err != nil {
		return nil, err
	}
	cases, errCases := g.readCases(d, dimensions)
	excluded, err := readExclusions(d)
	if err := cmp.Or(errCases, g.checkSize(cases, at), err); err != nil {
		return nil, err
	}
	for _, c := range cases {
		if err := g.expand(c.document, c.seed, c.dimensions, excluded, at); err != nil {
			return nil, err
		}
	}
	err = g.checkExclusions(excluded)
	if err == nil && len(g.Profiles) == 0 {
		err = at["client_command"].Errorf("no stack serves these algorithms yet, so a real client cannot be tried with them; leave client_command out")
	}
	g.dropTwins()
	for _, c := range cases {
		err = cmp.Or(err, g.refuseIdle(c.document, c.dimensions))
	}
	if err := cmp.Or(err, g.readExpect(d)); err != nil {
		return nil, err
	}
	g.archivedText = g.textToArchive(d.file)
	return g, nil
}

func (g *Grid) readAxes(d document) (dimensions []dimension, err error) {
	for _, a := range axes {
		if a.Has(axis.PartOfTLS) {
			continue
		}
		chosen, err := d.read(a)
		defaults, errDefaults := document{file: &tree.Node{}, flags: &tree.Node{}}.read(a)
		if err := cmp.Or(err, errDefaults); err != nil {
			return nil, err
		}
		g.defaults[a.Key] = canonical(defaults)
		if text := canonical(chosen); a.Key == "repeats" && len(chosen) > 1 {
			g.canonical[a.Key] = strconv.Itoa(len(chosen))
		} else if text != canonical(defaults) {
			g.canonical[a.Key] = text
		}
		dimensions = append(dimensions, dimension{a, chosen})
	}
	// Even at its default, a key that overrides a network preset makes another grid.
	for _, dim := range dimensions {
		if g.canonical["network"] != "" && slices.Contains(axis.NetworkKeys, dim.Key) && d.get(dim.Key) != nil {
			g.canonical[dim.Key] = canonical(dim.choices)
		}
	}
	return dimensions, nil
}

func (g *Grid) readSettings(d document, at places) error {
	for _, s := range settings {
		n := d.get(s.key)
		if n != nil {
			at[s.key] = n.At
		}
		set, err := tree.One(s.key, cmp.Or(n, &tree.Node{Text: s.fallback}), s.Parse)
		if err != nil {
			return err
		}
		set(g)
		absent := s.fallback
		if s.key == pairedKey {
			// An archive that does not mention pairing has none.
			absent, g.pairedByDefault = "false", n == nil
		}
		if !s.local {
			if g.defaults[s.key] = absent; s.Text(g) != absent {
				g.canonical[s.key] = s.Text(g)
			}
		}
	}
	return nil
}

// expand adds every completion of p that is not excluded.
func (g *Grid) expand(d document, p Profile, rest []dimension, excluded *exclusions, at places) error {
	if len(rest) == 0 {
		// A preset fills each axis that the user leaves unset, and takes the blame for it.
		for i, text := range axis.Networks[p.Network] {
			if key := axis.NetworkKeys[i]; d.get(key) == nil {
				p.set(key, text)
				at = maps.Clone(at)
				at[key] = at["network"]
			}
		}
		if p.ClientCommand != nil && p.Client == "s_client" {
			p.Client = axis.CommandClient
		}
		if excluded.removes(&p) || p.asksClientInVain() {
			return nil
		}
		p.resetIdle()
		p.complete()
		g.Profiles = append(g.Profiles, p)
		return g.as(p).refuseImpossible(p, at)
	}
	for _, c := range rest[0].choices {
		c.set(&p)
		at[rest[0].Key] = c.at
		if err := g.expand(d, p, rest[1:], excluded, at); err != nil {
			return err
		}
	}
	return nil
}
