package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// document is what the user typed: a file's keys, and the flags that replace them.
type document struct {
	file, flags *node
	// dir is where relative paths start.
	dir string
}

// get returns a key's value, or nil where the default applies.
func (d document) get(key string) *node { return cmp.Or(d.flags.get(key), d.file.get(key)) }

// choice is one value of an axis.
type choice struct {
	at place
	// text is canonical, and carries the unit.
	text string
	set  func(*Profile)
}

func parseSingle[T any](key string, n *node, parse func(string) (T, error)) (value T, err error) {
	text, err := n.single(key)
	if err != nil {
		return value, err
	}
	if value, err = parse(text); err != nil {
		return value, n.at.blame(key, err)
	}
	return value, nil
}

func parseEach[T any](key string, n *node, parse func(string) (T, error)) ([]T, error) {
	values, err := n.values(key)
	if err != nil {
		return nil, err
	}
	parsed := make([]T, len(values))
	for i, value := range values {
		if parsed[i], err = parseSingle(key, value, parse); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

// parseChoices reads one value or a list.
func (a axis) parseChoices(n *node) ([]choice, error) {
	values, err := n.values(a.key)
	if err == nil {
		err = a.refuseSplitNumber(n, values)
	}
	if err != nil {
		return nil, err
	}
	choices := make([]choice, len(values))
	for i, value := range values {
		set, err := parseSingle(a.key, value, a.parse)
		if err != nil {
			return nil, err
		}
		choices[i] = choice{at: value.at, set: set}
		choices[i].text = a.withUnit(a.textOf(choices[i]))
	}
	return choices, nil
}

// textOf is what a choice puts in the axis's column.
func (a axis) textOf(c choice) string {
	var p Profile
	c.set(&p)
	return a.text(p)
}

// joined keeps text with commas as one value, on an axis where it is one.
func (a axis) joined(n *node) *node {
	if a.joinsCommas && n.kind == scalar {
		return &node{at: n.at, kind: list, items: []*node{n}}
	}
	return n
}

// read returns the axis's values in a document, or else its default.
func (a axis) read(d document) (choices []choice, err error) {
	if a.choices != nil {
		choices, err = a.choices(d)
	} else {
		choices, err = a.parseChoices(a.joined(cmp.Or(d.get(a.key), &node{text: a.withUnit(a.fallback)})))
	}
	if err != nil {
		return nil, err
	}
	return choices, a.refuseRepeated(choices, "list it once, and use repeats to run it again")
}

// refuseRepeated catches one value in two spellings too.
func (a axis) refuseRepeated(choices []choice, remedy string) error {
	seen := map[string]bool{}
	for _, c := range choices {
		text := a.withUnit(a.textOf(c))
		if seen[text] {
			return c.at.blame(a.key, fmt.Errorf("%s is repeated; %s", text, remedy))
		}
		seen[text] = true
	}
	return nil
}

func repeatChoices(d document) ([]choice, error) {
	n := cmp.Or(d.get("repeats"), &node{text: "1"})
	count, err := parseSingle("repeats", n, wholeNumber(1, maxRepeats))
	choices := make([]choice, count)
	for i := range choices {
		choices[i] = choice{n.at, strconv.Itoa(i + 1), func(p *Profile) { p.Repeat = i + 1 }}
	}
	return choices, err
}

// canonical is equal for the same values in any spelling and order.
func canonical(choices []choice) string {
	texts := make([]string, len(choices))
	for i, c := range choices {
		texts[i] = c.text
	}
	slices.SortFunc(texts, func(a, b string) int {
		x, _, errA := quantity(a, "")
		y, _, errB := quantity(b, "")
		switch {
		case errA == nil && errB == nil:
			return cmp.Or(x.Cmp(y), cmp.Compare(a, b))
		case errA == nil:
			return -1
		case errB == nil:
			return 1
		}
		return cmp.Compare(a, b)
	})
	return strings.Join(texts, ", ")
}

// dimension is an axis with the values that a grid gives it.
type dimension struct {
	key     string
	choices []choice
}

// build makes the grid that the keys of a file, which may be "", and the flags describe.
func build(name, file, text string, keys, flags *node) (*Grid, error) {
	dir, err := folderOf(file)
	if err != nil {
		return nil, err
	}
	d := document{keys, flags, dir}
	g := &Grid{Name: name, Text: text, Dir: d.dir, canonical: map[string]string{}}
	dimensions, err := g.readAxes(d)
	if err != nil {
		return nil, err
	}
	g.pinOverNetwork(d, dimensions)
	at := places{}
	for _, s := range settings {
		set, err := parseSingle(s.key, cmp.Or(d.get(s.key), &node{text: s.fallback}), s.parse)
		if err != nil {
			return nil, err
		}
		set(g)
		if text := s.text(*g); text != s.fallback && !s.local {
			g.canonical[s.key] = text
		}
		if n := d.get(s.key); n != nil {
			at[s.key] = n.at
		}
	}
	if err := g.checkSize(dimensions, at); err != nil {
		return nil, err
	}
	excluded, err := readExclusions(d)
	if err != nil {
		return nil, err
	}
	if err := g.expand(d, Profile{}, dimensions, excluded, at); err != nil {
		return nil, err
	}
	if err := excluded.check(len(g.Profiles)); err != nil {
		return nil, err
	}
	if text := excluded.canonical(); text != "" {
		g.canonical[excludeKey] = text
	}
	if err := g.readExpect(d); err != nil {
		return nil, err
	}
	g.archivedText = g.textToArchive(keys)
	return g, nil
}

func (g *Grid) readAxes(d document) ([]dimension, error) {
	var dimensions []dimension
	for _, a := range axes {
		if a.partOfTLS {
			continue
		}
		choices, err := a.read(d)
		if err != nil {
			return nil, err
		}
		defaults, err := a.read(document{file: &node{}, flags: &node{}})
		if err != nil {
			return nil, err
		}
		if text := canonical(choices); text != canonical(defaults) {
			g.canonical[a.key] = text
		}
		dimensions = append(dimensions, dimension{a.key, choices})
	}
	if _, ok := g.canonical["repeats"]; ok {
		i := slices.IndexFunc(dimensions, func(d dimension) bool { return d.key == "repeats" })
		g.canonical["repeats"] = strconv.Itoa(len(dimensions[i].choices))
	}
	return dimensions, nil
}

// expand adds every completion of p that is not excluded.
func (g *Grid) expand(d document, p Profile, rest []dimension, excluded *exclusions, at places) error {
	if len(rest) == 0 {
		at, err := fillNetwork(&p, d, at)
		if err != nil {
			return err
		}
		if p.ClientCommand != nil && p.Client == "s_client" {
			p.Client = commandClient
		}
		if excluded.removes(p) {
			return nil
		}
		p.ID = p.identify()
		g.Profiles = append(g.Profiles, p)
		return g.refuseImpossible(p, at)
	}
	for _, c := range rest[0].choices {
		c.set(&p)
		at[rest[0].key] = c.at
		if err := g.expand(d, p, rest[1:], excluded, at); err != nil {
			return err
		}
	}
	return nil
}
