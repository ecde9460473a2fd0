package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// document is what the user typed: a file's keys, and the flags that replace them.
type document struct{ file, flags *node }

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
	if err == nil && a.unit != "" {
		err = refuseDecimalComma(a.key, n, values)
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
		choices[i].text = a.textOf(choices[i]) + a.unit
	}
	return choices, nil
}

// textOf is what a choice puts in the axis's column.
func (a axis) textOf(c choice) string {
	var p Profile
	c.set(&p)
	return a.text(p)
}

// read returns the axis's values in a document, or else its default.
func (a axis) read(d document) (choices []choice, err error) {
	if a.choices != nil {
		choices, err = a.choices(d)
	} else {
		n := cmp.Or(d.get(a.key), &node{text: a.fallback + a.unit})
		if a.joinsCommas && n.kind == scalar {
			n = &node{at: n.at, kind: list, items: []*node{n}}
		}
		choices, err = a.parseChoices(n)
	}
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, c := range choices {
		text := a.textOf(c) + a.unit
		if seen[text] {
			return nil, c.at.blame(a.key, fmt.Errorf("%s is repeated; list it once, and use repeats to run it again", text))
		}
		seen[text] = true
	}
	return choices, nil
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

// build makes the grid that a document describes.
func build(name, text string, d document) (*Grid, error) {
	g := &Grid{Name: name, Text: text, canonical: map[string]string{}}
	dimensions, err := g.readAxes(d)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		set, err := parseSingle(s.key, cmp.Or(d.get(s.key), &node{text: s.fallback}), s.parse)
		if err != nil {
			return nil, err
		}
		set(g)
		if text := s.text(*g); text != s.fallback && !s.local {
			g.canonical[s.key] = text
		}
	}
	places := map[string]place{}
	if n := d.get("timeout"); n != nil {
		places["timeout"] = n.at
	}
	if err := g.expand(Profile{}, dimensions, places); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Grid) readAxes(d document) ([]dimension, error) {
	var dimensions []dimension
	profiles := 1
	for _, a := range axes {
		if a.partOfTLS {
			continue
		}
		choices, err := a.read(d)
		if err != nil {
			return nil, err
		}
		if profiles *= len(choices); profiles > maxProfiles {
			return nil, choices[0].at.blame(a.key, fmt.Errorf("takes the grid past %d profiles; use fewer values, or split the grid", maxProfiles))
		}
		defaults, err := a.read(document{&node{}, &node{}})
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

// expand adds every completion of p. places holds where its values were typed.
func (g *Grid) expand(p Profile, rest []dimension, places map[string]place) error {
	if len(rest) == 0 {
		p.ID = p.identify()
		g.Profiles = append(g.Profiles, p)
		return g.refuseImpossible(p, places)
	}
	for _, c := range rest[0].choices {
		c.set(&p)
		places[rest[0].key] = c.at
		if err := g.expand(p, rest[1:], places); err != nil {
			return err
		}
	}
	return nil
}

// refuseImpossible rejects values that are each valid but cannot run together.
func (g *Grid) refuseImpossible(p Profile, places map[string]place) error {
	// Of two values that clash, a flag is the more recent change.
	culprit := func(first, second string) place {
		if places[second].flag && !places[first].flag {
			return places[second]
		}
		return places[first]
	}
	switch {
	case p.Layout == "direct" && p.Link == "builtin":
		return culprit("layout", "link").errorf("layout direct has no place between the hosts for link builtin; use link netem, or layout routed")
	case len(p.Drops) > 0 && p.Link == "netem":
		return culprit("drop", "link").errorf("link netem cannot drop a chosen packet; use link builtin or auto")
	case len(p.Drops) > 0 && p.Layout == "direct":
		return culprit("drop", "layout").errorf("layout direct needs netem, which cannot drop a chosen packet; use layout routed")
	case 3*p.RTT >= g.Timeout:
		return culprit("rtt", "timeout").errorf("a request takes three round trips, %v at rtt %v, and the timeout is %v; raise timeout or lower rtt", 3*p.RTT, p.RTT, g.Timeout)
	}
	return nil
}
