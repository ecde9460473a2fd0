// Package axis declares the ways in which profiles differ. A grid's keys, the flags,
// the schema, the columns and the analysis all follow from the one list, All.
package axis

import (
	"cmp"
	"slices"

	"github.com/pqlab/pqlab/internal/axis/value"
)

// Axis is one way in which profiles differ.
type Axis struct {
	// Key is its name in a grid and as a flag.
	Key string
	// column is its name in tables, where that is not Key and the unit.
	column string
	// Default is canonical text, without the unit. IDs depend on it, so it never
	// changes. Empty means that every profile's ID covers the axis.
	Default string
	Roles   Role
	// Label goes before the value in the readable part of an ID. An axis without one shows only in the hash.
	Label string
	// Names, if set, is checked before Parse sees a value.
	Names Vocabulary
	// Help describes the flag, and the key to an editor.
	Help string
	// Heading replaces the column's name in a narrow table.
	Heading string
	Words   Words
	// Field has the parser, the unit and the schema's form. A Derived axis has none.
	value.Field[Values]
}

// Bare is the Label of a value that explains itself.
const Bare = "_"

// Words are what a figure calls an axis, puts after its values, and writes along its edge.
type Words struct{ Name, Unit, Title string }

// Vocabulary is a set of names that only the packages above know.
type Vocabulary int

// Package grid has the check for each.
const (
	Stacks Vocabulary = iota + 1
	Configurations
	Groups
	GroupLists
	Chains
	Reissues
	Packets
	Commands
)

var unitInColumn = map[string]string{"ms": "_ms", "%": "_pct", "Mbit": "_mbit"}

var byColumn = map[string]Axis{}

func init() {
	for i, a := range All {
		All[i].column = cmp.Or(a.column, a.Key+unitInColumn[a.Unit])
		byColumn[All[i].column] = All[i]
	}
}

// Column is the axis's name in tables and archives.
func (a Axis) Column() string { return cmp.Or(a.column, a.Key) }

// Has reports whether the axis has any of roles.
func (a Axis) Has(roles Role) bool { return a.Roles&roles != 0 }

// Of returns the axis with a column, or the zero Axis for one that only another release knows.
func Of(column string) Axis { return byColumn[column] }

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

// AtDefault reports whether a further axis is at its default, unset or inapplicable.
func AtDefault(column, value string) bool {
	return Further(column) && (value == "" || value == Of(column).Default || value == Inapplicable && Of(column).Has(TCPOnly))
}
