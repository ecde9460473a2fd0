package grid

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// mapped are the axes on which a loss map departs from its grid.
const mapped = axis.SetByMap | axis.SpannedByMap

// Pick narrows the grid that load makes to the one profile that filters select, and
// runs it as Single does. Flags of the axes that a loss map sets apply to that
// profile alone, so that neither the grid's other profiles nor its rules can refuse them.
func Pick(load func(...Override) (*Grid, error), filters []string, overrides ...Override) (*Grid, error) {
	var early, late []Override
	for _, o := range overrides {
		if a, err := axisNamed(o.Key); err == nil && a.Has(mapped) {
			late = append(late, o)
		} else {
			early = append(early, o)
		}
	}
	for _, o := range singleSettings {
		if !slices.ContainsFunc(early, func(given Override) bool { return given.Key == o.Key }) {
			early = append(early, o)
		}
	}
	g, err := load(early...)
	if err != nil {
		return nil, err
	}
	profiles, err := g.Only(filters)
	if err != nil {
		return nil, err
	}
	// Cases differ in too many axes to choose among with --only, so the first that matches wins.
	first := profiles[0].caseIndex
	profiles = slices.DeleteFunc(profiles, func(p Profile) bool { return p.caseIndex != first })
	at := places{}
	for _, o := range late {
		a, _ := axisNamed(o.Key) // it was found above
		at[a.Key] = tree.FlagPlace(o.Key)
		chosen, err := choices(a, tree.FromFlag(at[a.Key], o.Value))
		if err != nil {
			return nil, err
		} else if len(chosen) > 1 {
			return nil, at[a.Key].Errorf("has %d values, and a run is one profile; give one", len(chosen))
		}
		for i := range profiles {
			chosen[0].set(&profiles[i])
		}
	}
	p := profiles[0]
	for _, a := range axes {
		text := a.Text(&p.Values)
		if a.Key != "repeats" && slices.ContainsFunc(profiles, func(other Profile) bool { return a.Text(&other.Values) != text }) {
			return nil, tree.FlagPlace("grid").Errorf("has more than one %s, and a run is one profile; choose with --only, as in --only %[1]s=%s", a.Key, a.WithUnit(text))
		}
	}
	p.complete()
	g.Profiles, g.Expect, g.Cliff, g.canonical = []Profile{p}, nil, false, maps.Clone(g.canonical)
	g.canonical["profile"] = p.ID
	return g, g.as(p).refuseImpossible(p, at)
}

// RunFlags are the flags that make `pqlab run` take a profile that ForMap made of this grid's.
func (g *Grid) RunFlags(p Profile) (flags []string) {
	if g.file != "" {
		file := g.file
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			file = filepath.Join(g.Dir, filepath.Base(file))
		}
		flags = []string{"--grid", file}
	}
	given := map[string]bool{}
	for _, o := range g.overrides {
		a, err := axisNamed(o.Key)
		switch {
		case o.Key == "timeout" || o.Key == "chain" || err == nil && a.Has(axis.PartOfTLS):
		case err != nil || a.Has(mapped):
			continue
		default:
			o.Value, given[a.Key] = a.WithUnit(a.Text(&p.Values)), true
		}
		flags = append(flags, "--"+o.Key, o.Value)
	}
	left := slices.Clone(g.Profiles)
	for _, a := range axes {
		text := a.Text(&p.Values)
		if a.Key == "link" {
			text = a.Default // a drop makes that the builtin link
		}
		differs := func(other Profile) bool { return a.Text(&other.Values) != text }
		switch {
		case a.Has(axis.PartOfTLS) || a.Key == "repeats" || a.Key == "drop" || a.Key == "client" && p.ClientCommand != nil:
		case a.Has(mapped):
			// Without the flag that made this grid, its file may have any value.
			if slices.ContainsFunc(left, differs) || slices.ContainsFunc(g.overrides, func(o Override) bool { return o.Key == a.Key }) {
				flags = append(flags, "--"+a.Key, a.WithUnit(text))
			}
		case slices.ContainsFunc(left, differs):
			if left = slices.DeleteFunc(left, differs); !given[a.Key] {
				flags = append(flags, "--only", a.Key+"="+a.WithUnit(text))
			}
		}
	}
	return flags
}
