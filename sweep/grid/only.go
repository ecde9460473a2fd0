package grid

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// Only returns the profiles that match filters of the form AXIS=VALUE, in grid
// order. Values of one axis are alternatives; every axis named must match.
func (g *Grid) Only(filters []string) ([]Profile, error) {
	return only(g.Profiles, (*Profile).column, filters)
}

// Archived returns the IDs of an archive's profiles that match filters as Only takes them.
func Archived(m archive.Manifest, filters []string) (ids []string, err error) {
	profiles, err := only(m.Profiles, func(p *archive.Profile, a axis.Axis) string {
		// A value that only another release knows stays as it is, and the others still select.
		column := cmp.Or(p.Axes[a.Column()], a.Default)
		c, _ := choose(a, tree.Place{}, a.WithUnit(column))
		return cmp.Or(c.column, column)
	}, filters)
	for _, p := range profiles {
		ids = append(ids, p.ID)
	}
	return ids, err
}

func only[P any](profiles []P, column func(*P, axis.Axis) string, filters []string) ([]P, error) {
	wanted := map[string]condition{}
	for _, filter := range rejoin(filters) {
		at := tree.FlagPlace("only " + filter)
		name, text, ok := strings.Cut(filter, "=")
		if !ok {
			return nil, at.Errorf("names no axis; write AXIS=VALUE, such as rtt=50ms")
		}
		c, err := readCondition("", tree.Field{Key: strings.ToLower(strings.TrimSpace(name)), At: at, Value: tree.FromFlag(at, text)}, true)
		if err != nil {
			return nil, err
		}
		var present []string
		for i := range profiles {
			if text := c.WithUnit(column(&profiles[i], c.Axis)); !slices.Contains(present, text) {
				present = append(present, text)
			}
		}
		for _, choice := range c.choices {
			if !slices.Contains(present, choice.text) {
				return nil, at.Errorf("the grid has no %s %s; it has %s", c.Key, choice.text, strings.Join(present, ", "))
			}
		}
		maps.Copy(c.met, wanted[c.Key].met)
		wanted[c.Key] = c
	}
	profiles = slices.DeleteFunc(slices.Clone(profiles), func(p P) bool {
		for _, c := range wanted {
			if !c.meets(column(&p, c.Axis)) {
				return true
			}
		}
		return false
	})
	if len(profiles) == 0 {
		return nil, tree.FlagPlace("only").Errorf("no profile matches all of %s; leave one out", strings.Join(filters, " and "))
	}
	return profiles, nil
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
