package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
)

// Only returns the profiles that match filters of the form AXIS=VALUE, in grid
// order. Values of one axis are alternatives; every axis named must match.
func (g *Grid) Only(filters []string) ([]Profile, error) {
	wanted := map[string][]string{}
	for _, filter := range rejoin(filters) {
		a, texts, err := g.readFilter(filter)
		if err != nil {
			return nil, err
		}
		wanted[a.key] = append(wanted[a.key], texts...)
	}
	profiles := slices.DeleteFunc(slices.Clone(g.Profiles), func(p Profile) bool {
		return slices.ContainsFunc(axes, func(a axis) bool {
			texts, filtered := wanted[a.key]
			return filtered && !slices.Contains(texts, a.text(p))
		})
	})
	if len(profiles) == 0 {
		return nil, flagPlace("only").errorf("no profile matches all of %s; leave one out", strings.Join(filters, " and "))
	}
	return profiles, nil
}

// Archived returns the IDs of an archive's profiles that match filters as Only takes them.
func Archived(m archive.Manifest, filters []string) ([]string, error) {
	g := &Grid{Profiles: make([]Profile, len(m.Profiles))}
	for i, archived := range m.Profiles {
		g.Profiles[i].ID = archived.ID
		for _, a := range axes {
			// A value that only a later release knows stays unset, and the other axes still select.
			if set, err := a.parse(a.withUnit(cmp.Or(archived.Axes[a.columnName()], a.fallback))); err == nil {
				set(&g.Profiles[i])
			}
		}
	}
	profiles, err := g.Only(filters)
	ids := make([]string, len(profiles))
	for i, p := range profiles {
		ids[i] = p.ID
	}
	return ids, err
}

// rejoin gives each filter one axis, whether or not the flag parser has split
// "rtt=20,50,mtu=1500" at its commas.
func rejoin(filters []string) []string {
	var joined []string
	for _, filter := range filters {
		for part := range strings.SplitSeq(filter, ",") {
			if len(joined) == 0 || strings.Contains(part, "=") {
				joined = append(joined, part)
			} else {
				joined[len(joined)-1] += "," + part
			}
		}
	}
	return joined
}

// readFilter returns a filter's axis and the canonical text of its values.
func (g *Grid) readFilter(filter string) (axis, []string, error) {
	at := flagPlace("only " + filter)
	name, text, ok := strings.Cut(filter, "=")
	if !ok {
		return axis{}, nil, at.errorf("names no axis; write AXIS=VALUE, such as rtt=50ms")
	}
	name = strings.ToLower(strings.TrimSpace(name))
	value := flagValue(at, text)
	if name == "chain" {
		name, value.text = "cert", strings.ReplaceAll(value.text, ",", "+")
	}
	a, err := axisNamed(name)
	if err != nil {
		return a, nil, at.errorf("%v", err)
	}
	choices, err := a.parseChoices(value)
	if err != nil {
		return a, nil, err
	}
	present := g.valuesOf(a)
	texts := make([]string, len(choices))
	for i, c := range choices {
		if !slices.Contains(present, c.text) {
			return a, nil, at.errorf("the grid has no %s %s; it has %s", name, c.text, strings.Join(present, ", "))
		}
		texts[i] = a.textOf(c)
	}
	return a, texts, nil
}

// axisNamed finds an axis by its key or its column.
func axisNamed(name string) (axis, error) {
	name = keyName(name)
	for _, a := range axes {
		switch name {
		case a.key:
			return a, nil
		case a.columnName():
			return a.withImpliedUnit(), nil
		}
	}
	known := []string{"chain"}
	for _, a := range axes {
		known = append(known, a.key)
	}
	return axis{}, fmt.Errorf("unknown axis %s; %s", quote(name), suggest(name, known))
}

// withImpliedUnit reads bare numbers as the axis's column does: loss_pct=1 is 1%.
func (a axis) withImpliedUnit() axis {
	a.parse = implying(a.unit, a.parse)
	return a
}

// implying gives a bare number a unit before parsing it.
func implying[T any](implied string, parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		if _, unit, err := quantity(text, ""); err == nil && unit == "" {
			text += implied
		}
		return parse(text)
	}
}

// valuesOf lists an axis's values with their unit, in grid order.
func (g *Grid) valuesOf(a axis) []string {
	var values []string
	seen := map[string]bool{}
	for _, p := range g.Profiles {
		if text := a.text(p); !seen[text] {
			seen[text] = true
			values = append(values, a.withUnit(text))
		}
	}
	return values
}
