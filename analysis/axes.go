package analysis

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/table"
)

// fixedAxes open every table, whichever axes the archives have.
var fixedAxes = []string{"stack", "tls", "mtu", "rtt_ms", "loss_pct", "repeat", "host", "link", "layout", "client"}

// pooledAxes are the only ones over which profiles are ever pooled.
var pooledAxes = []string{"mtu", "rtt_ms", "repeat", "stack", "host"}

// tlsAxes are a configuration's name and what spells it out.
var tlsAxes = []string{"tls", "group", "cert", "chain"}

// axis is a column that says which profile a row belongs to.
type axis struct {
	table.Column
	key string
}

// axes returns the study's axes. One whose name a measured column has gets
// the prefix "grid_", so that what was asked is never read as what happened.
func (s *Study) axes(measured []table.Column) []axis {
	keys := slices.Clone(fixedAxes)
	for _, from := range s.sources {
		keys = append(keys, from.Manifest.Axes...)
	}
	keys = append(keys, usual.WireAxis)
	if len(s.sources) > 1 {
		keys = append(keys, "archive")
	}
	// Only primitives have this axis, and they have a table to themselves.
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == primitiveAxis })
	var axes []axis
	measuredProfiles := slices.Concat(s.profilesAndMaps(), s.primitives)
	for i, key := range keys {
		if slices.Index(keys, key) < i {
			continue
		}
		a := axis{table.Column{Name: key, Numeric: s.isNumeric(key), Axis: true, AtDefault: allAtDefault(key, measuredProfiles)}, key}
		if key == "flags" || key == "notes" || slices.ContainsFunc(measured, func(c table.Column) bool { return c.Name == key }) {
			a.Name = "grid_" + key
		}
		axes = append(axes, a)
	}
	return axes
}

func (s *Study) profilesAndMaps() []*profile {
	profiles := slices.Clip(s.profiles)
	for _, m := range s.maps {
		profiles = append(profiles, m.profile)
	}
	return profiles
}

func (s *Study) isNumeric(key string) bool {
	// A configuration called "1" is still a name.
	if slices.Contains([]string{"stack", "tls", "host", "link", "archive"}, key) {
		return false
	}
	numbers := false
	for _, p := range s.profilesAndMaps() {
		if p.planned.Axes[key] == "" {
			continue
		}
		if numbers = !math.IsNaN(p.asked(key)); !numbers {
			return false
		}
	}
	return numbers
}

func (a axis) value(p *profile) string { return p.on(a.key) }

// on returns the profile's value on an axis.
func (p *profile) on(key string) string {
	switch key {
	case "host":
		return strings.Join(p.hosts, "+")
	case "link":
		return strings.Join(p.links, "+")
	case usual.WireAxis:
		return p.insteadOnWire()
	case "archive":
		return p.source.Dir
	}
	return p.planned.Axes[key]
}

// axesBut returns the study's axes, less those named.
func (s *Study) axesBut(keys []string, measured ...table.Column) []axis {
	return slices.DeleteFunc(s.axes(measured), func(a axis) bool { return slices.Contains(keys, a.key) })
}

// position is equal for profiles that agree on all the axes.
func position(axes []axis, p *profile) string {
	var key strings.Builder
	for _, a := range axes {
		key.WriteString(strconv.Quote(a.value(p)))
	}
	return key.String()
}

// groupBy gathers the profiles that agree on all the axes, in the order of the plan.
func groupBy(axes []axis, profiles []*profile) (groups [][]*profile) {
	index := map[string]int{}
	for _, p := range profiles {
		key := position(axes, p)
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], p)
	}
	return groups
}

// valuesOn lists the values that profiles take on an axis, sorted as text.
func valuesOn(key string, profiles []*profile) []string {
	return namesOf(profiles, func(p *profile) string { return p.on(key) })
}

func (a axis) cell(p *profile) table.Cell {
	if value := a.value(p); !a.Numeric || value == "" {
		return table.Text(value)
	}
	return table.Exact(p.asked(a.key))
}

func axisColumns(axes []axis) (columns []table.Column) {
	for _, a := range axes {
		columns = append(columns, a.Column)
	}
	return columns
}

func axisCells(axes []axis, p *profile) (cells []table.Cell) {
	for _, a := range axes {
		cells = append(cells, a.cell(p))
	}
	return cells
}
