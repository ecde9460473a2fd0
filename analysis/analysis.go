// Package analysis turns archives into statistics, tables and a report. It reads
// nothing but archives, and needs no privileges.
//
// [Load] reads archives into a [Study], which gives each [Table] and writes the
// report. For a table's values, write it as JSON or CSV and decode that.
// docs/columns.md defines every column, and docs/method.md the methods.
package analysis

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment"
	"github.com/pqlab/pqlab/analysis/experiment/loss"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/table"
)

// Study is the profiles of one or more archives. It never pools archives: each
// keeps its own rows. Make one with Load.
type Study struct {
	data     *study.Study
	computed func(name string) *table.Table
}

// Load reads the archives in dirs profile by profile, and keeps the times and
// counts of each, not its requests. Later archives are compared with the first.
func Load(dirs ...string) (*Study, error) { return LoadOnly(nil, dirs...) }

// LoadOnly is Load for the profiles with some IDs, or for all if ids is nil.
func LoadOnly(ids []string, dirs ...string) (*Study, error) {
	data, err := study.LoadOnly(ids, dirs...)
	if err != nil {
		return nil, err
	}
	return &Study{data, experiment.Tables(data)}, nil
}

// Measured reports whether the study holds any request, or any timing of an operation.
func (s *Study) Measured() bool { return s.data.Measured() }

// Table is a computed table, with its notes and the flags of its rows.
type Table struct{ table *table.Table }

// TableNames lists the names that Study.Table takes. The list may grow.
func TableNames() []string { return experiment.TableNames() }

// Formats lists the formats that Table.Write takes.
func Formats() []string { return slices.Clone(table.Formats) }

// Table returns a table by name. One that does not apply to the archives has no
// rows. "requests" and "superseded" read the archives again each time they are
// written, and are never held in memory.
func (s *Study) Table(name string) (_ *Table, err error) {
	defer table.Catch(&err)
	if !slices.Contains(TableNames(), name) {
		return nil, fmt.Errorf("there is no table %q; choose from %s", name, strings.Join(TableNames(), ", "))
	}
	public := s.withoutTemporaryPaths()
	t := public.table(name)
	if name != "requests" && t.Empty() {
		t.Notes = []string{"The archives hold nothing for this table."}
	}
	// A table that travels alone must say what the archive lacks.
	for _, note := range public.gaps() {
		if !slices.Contains(t.Notes, note) {
			t.Notes = append(t.Notes, note)
		}
	}
	return &Table{t}, nil
}

// Columns returns the table with just the named columns, in that order, and its flags.
func (t *Table) Columns(names ...string) (*Table, error) {
	chosen, err := t.table.Choose(names)
	return &Table{chosen}, err
}

// Write writes the table in one of Formats.
func (t *Table) Write(w io.Writer, format string) error { return t.table.Write(w, format) }

// MapQuery asks about a study's loss maps.
type MapQuery = loss.MapQuery

// ErrNoMaps says that a study has no loss map for what was asked.
var ErrNoMaps = loss.ErrNoMaps

// WriteMaps writes loss maps and their predictions, as "text" or "json".
func (s *Study) WriteMaps(w io.Writer, format string, q MapQuery) error {
	return loss.WriteMaps(s.data, w, format, q)
}
