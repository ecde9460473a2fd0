package analysis

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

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

// TableNames lists the names that Study.Table takes. The list may grow.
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
	public := s.withoutTemporaryPaths()
	t := public.table(name)
	if t == nil {
		return nil, fmt.Errorf("there is no table %q; choose from %s", name, strings.Join(TableNames(), ", "))
	}
	if name != "requests" && t.Rows(func(table.Row) error { return io.EOF }) == nil {
		t.Notes = []string{"The archives hold nothing for this table."}
	}
	// A table that travels alone must say what the archive lacks.
	for _, note := range public.sentences(s.gapNotes()) {
		if !slices.Contains(t.Notes, note) {
			t.Notes = append(slices.Clip(t.Notes), note)
		}
	}
	return &Table{t}, nil
}

// Write writes the table in one of Formats.
func (t *Table) Write(w io.Writer, format string) error { return t.table.Write(w, format) }
