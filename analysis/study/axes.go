package study

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Axes lists the columns that say which profile a row belongs to.
func (s *Study) Axes() []string {
	keys := axis.Columns(axis.Fixed)
	for _, from := range s.Sources {
		keys = append(keys, from.Manifest.Axes...)
	}
	keys = append(keys, axis.Wire)
	if len(s.Sources) > 1 {
		keys = append(keys, "archive")
	}
	var axes []string
	for _, key := range keys {
		// Only primitives have that axis, and they have a table to themselves.
		if key != "primitive" && !slices.Contains(axes, key) {
			axes = append(axes, key)
		}
	}
	return axes
}

// AxesBut returns the study's axes, less those named.
func (s *Study) AxesBut(keys ...string) []string {
	for _, key := range keys {
		s.mustKnow(key)
	}
	return slices.DeleteFunc(s.Axes(), func(key string) bool { return slices.Contains(keys, key) })
}

// KnownAxes adds to the study's axes those that none of its archives has.
func (s *Study) KnownAxes() []string {
	return append(s.Axes(), lists.Map(axis.All, axis.Axis.Column)...)
}

// mustKnow panics with a table.UnknownName for a misspelt axis, which would otherwise pass for an unset one.
func (s *Study) mustKnow(key string) {
	if axis.Of(key).Key == "" && !slices.Contains(s.Axes(), key) {
		panic(table.UnknownName{Kind: "axis", Name: key})
	}
}

// RowProfiles are all that can give a row its axes.
func (s *Study) RowProfiles() []*Profile {
	return slices.Concat(s.Profiles, lists.Map(s.Maps, func(m *LossMap) *Profile { return m.Profile }), s.Primitives)
}

// IsNumeric reports whether an axis is set, and only ever to numbers. A configuration called "1" is still a name.
func (s *Study) IsNumeric(key string) bool {
	set := lists.Where(s.RowProfiles(), func(p *Profile) bool {
		return p.Planned.Axes[key] != "" && p.Planned.Axes[key] != axis.Inapplicable && (p.Requests > 0 || p.Operations == nil)
	})
	return !axis.Of(key).Has(axis.Name) && len(set) > 0 && !slices.ContainsFunc(set, func(p *Profile) bool { return math.IsNaN(p.Asked(key)) })
}

// On returns the profile's value on an axis, or "" if its archive lacks that.
func (p *Profile) On(key string) string {
	switch key {
	case "host":
		return strings.Join(p.Hosts, "+")
	case "link":
		return strings.Join(p.Links, "+")
	case axis.Wire:
		return cmp.Or(p.Wire.Instead(), axis.Absent(axis.Wire))
	case "archive":
		return p.Source.Dir
	}
	value, set := p.Planned.Axes[key]
	if !set && axis.Of(key).Key == "" {
		p.Source.study.mustKnow(key)
	}
	return value
}

// Asked returns the profile's value on a numeric axis, or NaN.
func (p *Profile) Asked(key string) float64 { return stats.Number(p.On(key)) }

// ByAsked orders profiles by a numeric axis.
func ByAsked(key string) func(a, b *Profile) int {
	return func(a, b *Profile) int { return cmp.Compare(a.Asked(key), b.Asked(key)) }
}

// position is equal for profiles that agree on all the axes.
func position(axes []string, p *Profile) string { return strings.Join(lists.Map(axes, p.On), "\x00") }

// GroupBy gathers the profiles that agree on all the axes, in the order of the plan.
func GroupBy(axes []string, profiles []*Profile) [][]*Profile {
	return lists.Group(profiles, func(p *Profile) string { return position(axes, p) })
}

// ValuesOn lists the values that profiles take on an axis, sorted as text. One that does not apply to a profile has none there.
func ValuesOn(key string, profiles []*Profile) []string {
	values := lists.Distinct(lists.Map(profiles, func(p *Profile) string { return p.On(key) }))
	return lists.Where(values, func(value string) bool { return value != axis.Inapplicable })
}

// Varying keeps the axes on which some profiles differ.
func Varying(axes []string, profiles []*Profile) []string {
	return lists.Where(axes, func(key string) bool { return len(ValuesOn(key, profiles)) > 1 })
}

// Altered lists the axes of a role on which the profile leaves the default.
func (p *Profile) Altered(role axis.Role) []string {
	return lists.Where(axis.Columns(role), func(key string) bool { return !p.AtDefault(key) })
}

// AllAtDefault reports whether a further axis says nothing about some profiles.
func AllAtDefault(key string, profiles []*Profile) bool {
	return !slices.ContainsFunc(profiles, func(p *Profile) bool { return !p.AtDefault(key) })
}

// Alongside returns the profiles that pass a test, with those that differ from one of them only on some axes.
func (s *Study) Alongside(test func(*Profile) bool, keys ...string) []*Profile {
	axes, wanted := s.AxesBut(append(slices.Clip(keys), axis.Wire)...), map[string]bool{}
	for _, p := range lists.Where(s.Profiles, test) {
		wanted[position(axes, p)] = true
	}
	return lists.Where(s.Profiles, func(p *Profile) bool { return wanted[position(axes, p)] })
}

// LastSeries returns profiles that differ only on some axes, for a finding to
// spell out: the longest such series, and of several the last in the plan,
// where grids put their post-quantum configuration.
func (s *Study) LastSeries(profiles []*Profile, keys ...string) (series []*Profile) {
	for _, group := range GroupBy(s.AxesBut(keys...), profiles) {
		if len(group) >= len(series) {
			series = group
		}
	}
	return series
}

// Implies reports whether an axis adds nothing to one that is shown: it only
// spells out a named TLS configuration, or it is a further axis that repeats it.
func (s *Study) Implies(shown, other string) bool {
	if shown == "tls" && axis.Of(other).Has(axis.PartOfTLS) {
		return len(GroupBy([]string{shown, other}, s.Profiles)) == len(ValuesOn(shown, s.Profiles))
	}
	return !axis.Of(other).Has(axis.Fixed) && !s.Any(func(p *Profile) bool { return p.On(shown) != p.On(other) })
}

// ByConfiguration groups the profiles that have one configuration().
var ByConfiguration = []string{"tls", axis.Wire}
