// Package axis declares the ways in which profiles differ. A grid's keys, the flags,
// the schema, the columns and the analysis all follow from the one list, All.
package axis

import (
	"cmp"
	"slices"
)

// Axis is one way in which profiles differ.
type Axis struct {
	// Key is its name in a grid and as a flag.
	Key string
	// column is its name in tables, where that is not Key.
	column string
	// Default is canonical text, without the unit. IDs depend on it, so it never
	// changes. Empty means that every profile's ID covers the axis.
	Default string
	Roles   Role
}

// Column is the axis's name in tables and archives.
func (a Axis) Column() string { return cmp.Or(a.column, a.Key) }

// Has reports whether the axis has any of roles.
func (a Axis) Has(roles Role) bool { return a.Roles&roles != 0 }

// Of returns the axis with a column, or the zero Axis for one that only another release knows.
func Of(column string) Axis {
	if i := slices.IndexFunc(All, func(a Axis) bool { return a.Column() == column }); i >= 0 {
		return All[i]
	}
	return Axis{}
}

// Columns lists the axes that have any of roles, in column order.
func Columns(roles Role) (columns []string) {
	for _, a := range All {
		if a.Has(roles) {
			columns = append(columns, a.Column())
		}
	}
	return slices.Clip(columns)
}

// Absent is the value of a column in an archive that lacks it, or "" where that cannot be known.
// It is what lets an archive with a new axis match the rows of an older one.
func Absent(column string) string {
	if a := Of(column); !a.Has(Fixed) || a.Has(Assumed) {
		return a.Default
	}
	return ""
}

// Further reports whether a column is worth a mention only away from its default.
func Further(column string) bool {
	a := Of(column)
	return a.Default != "" && !a.Has(Fixed)
}

// AtDefault reports whether a further axis is at its default, or unset.
func AtDefault(column, value string) bool {
	return Further(column) && (value == "" || value == Of(column).Default)
}
