package analysis

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

var tableBuilders = []struct {
	name  string
	build func(*Study) *table.Table
}{
	{"profiles", (*Study).profilesTable},
	{"summary", (*Study).summaryTable},
	{"requests", (*Study).requestsTable},
	{"superseded", (*Study).supersededTable},
	{"findings", (*Study).findingsTable},
	{"classes", (*Study).classesTable},
	{"syn", (*Study).synTable},
	{"differences", (*Study).differencesTable},
	{"overhead", (*Study).overheadTable},
	{"stacks", (*Study).stacksTable},
	{"matched", (*Study).matchedTable},
	{"load", (*Study).loadTable},
	{"sessions", (*Study).sessionsTable},
	{"payload", (*Study).payloadTable},
	{"chains", (*Study).chainsTable},
	{"paths", (*Study).pathsTable},
	{"causes", (*Study).causesTable},
	{"losses", (*Study).lossesTable},
	{"repeats", (*Study).repeatsTable},
	{"distribution", (*Study).distributionTable},
	{"packetization", (*Study).packetizationTable},
	{"messages", (*Study).messagesTable},
	{"primitives", (*Study).primitivesTable},
	{"lossmap", (*Study).lossMapTable},
	{"prediction", (*Study).predictionTable},
	{"agreement", (*Study).agreementTable},
	{"tails", (*Study).tailsTable},
	{"comparison", (*Study).comparisonTable},
	{"slowest", (*Study).slowestTable},
	{"validity", (*Study).validityTable},
	{"departures", (*Study).departuresTable},
	{"provenance", (*Study).provenanceTable},
}

func (s *Study) prepareTables() {
	s.tables = map[string]func() *table.Table{}
	for _, builder := range tableBuilders {
		s.tables[builder.name] = sync.OnceValue(func() *table.Table {
			t := builder.build(s)
			t.Name = builder.name
			return t
		})
	}
}

// computed returns a table, or nil for an unknown name. Callers share it, so
// they must not change it. It is safe for concurrent use.
func (s *Study) computed(name string) *table.Table {
	if build := s.tables[name]; build != nil {
		return build()
	}
	return nil
}

// Table is a computed table, with its notes and the flags of its rows.
type Table struct{ table *table.Table }

// TableNames lists the names that Study.Table takes.
func TableNames() (names []string) {
	for _, builder := range tableBuilders {
		names = append(names, builder.name)
	}
	return names
}

// Formats lists the formats that Table.Write takes.
func Formats() []string { return slices.Clone(table.Formats) }

// Table returns a table by name. One that does not apply to the archives has no
// rows. "requests" and "superseded" read the archives again each time they are
// written, and are never held in memory.
func (s *Study) Table(name string) (*Table, error) {
	shared := s.computed(name)
	if shared == nil {
		return nil, fmt.Errorf("there is no table %q; choose from %s", name, strings.Join(TableNames(), ", "))
	}
	t := *shared
	if name != "requests" && t.Rows(func(table.Row) error { return io.EOF }) == nil {
		t.Notes = []string{"The archives hold nothing for this table."}
	}
	// A table that travels alone must say what the archive lacks.
	for _, note := range s.gapNotes() {
		if !slices.Contains(t.Notes, note) {
			t.Notes = append(slices.Clip(t.Notes), note)
		}
	}
	return &Table{&t}, nil
}

// Write writes the table in one of Formats.
func (t *Table) Write(w io.Writer, format string) error { return t.table.Write(w, format) }

// sheet is a table being filled, whose rows open with their axes.
type sheet struct {
	axes    []axis
	columns []table.Column
	rows    []table.Row
}

func newSheet(axes []axis, measured []table.Column) *sheet {
	return &sheet{axes: axes, columns: append(axisColumns(axes), measured...)}
}

// sheetBut starts a table that has every axis but those named.
func (s *Study) sheetBut(keys []string, measured ...[]table.Column) *sheet {
	columns := slices.Concat(measured...)
	return newSheet(s.axesBut(keys, columns...), columns)
}

// add appends a row that has p's values on the axes.
func (t *sheet) add(p *profile, flags []table.Flag, cells ...table.Cell) {
	t.rows = append(t.rows, table.Row{Cells: append(axisCells(t.axes, p), cells...), Flags: flags})
}

// say appends a row of text to a table that has no axes.
func (t *sheet) say(words ...string) {
	var cells []table.Cell
	for _, word := range words {
		cells = append(cells, table.Text(word))
	}
	t.add(nil, nil, cells...)
}

func (t *sheet) finish(notes ...string) *table.Table {
	var occurring []table.Flag
	if len(t.axes) > 0 {
		occurring = []table.Flag{}
	}
	for _, row := range t.rows {
		for _, flag := range row.Flags {
			occurring = flagIf(occurring, !slices.Contains(occurring, flag), flag)
		}
	}
	return &table.Table{Columns: t.columns, Flags: occurring, Notes: notes, Rows: func(yield func(table.Row) error) error {
		for _, row := range t.rows {
			if err := yield(row); err != nil {
				return err
			}
		}
		return nil
	}}
}

func textColumns(names ...string) (columns []table.Column) {
	for _, name := range names {
		columns = append(columns, table.Column{Name: name})
	}
	return columns
}

func numberColumns(decimals int, names ...string) (columns []table.Column) {
	for _, name := range names {
		columns = append(columns, table.Column{Name: name, Numeric: true, Decimals: decimals})
	}
	return columns
}

// estimateColumns names the three cells of an estimate. unit is a suffix, such as "_ms".
func estimateColumns(decimals int, name, unit string) []table.Column {
	return numberColumns(decimals, name+unit, name+"_low"+unit, name+"_high"+unit)
}

// cellsOf spells values as cells. An estimate takes three.
func cellsOf(values ...any) (cells []table.Cell) {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			cells = append(cells, table.Text(v))
		case int:
			cells = append(cells, table.Int(v))
		case float64:
			cells = append(cells, table.Float(v))
		case bool:
			cells = append(cells, table.Bool(v))
		case stats.Estimate:
			cells = append(cells, table.Float(v.Value), table.Float(v.Low), table.Float(v.High))
		default:
			cells = append(cells, value.(table.Cell))
		}
	}
	return cells
}

// sum adds up a count over profiles.
func sum(profiles []*profile, of func(*profile) int) (total int) {
	for _, p := range profiles {
		total += of(p)
	}
	return total
}

func inClass(class string) func(*profile) int {
	return func(p *profile) int { return p.classes[class] }
}
