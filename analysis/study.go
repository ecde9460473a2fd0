// Package analysis turns archives into statistics and tables. It reads nothing
// but archives, and needs no privileges. docs/columns.md defines every figure.
package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
)

// maxReaders bounds how many profiles are in memory at once.
const maxReaders = 8

// Study is the profiles of one or more archives. It never pools archives: each
// keeps its own rows.
type Study struct {
	sources []*source
	// profiles holds those with a measured request, in the order of the plans.
	profiles []*profile
}

type source struct {
	*archive.Archive
	hosts map[string]string // by run
	// unmeasured holds the IDs of the profiles with no request.
	unmeasured []string
}

// Load reads archives profile by profile, and keeps a few figures of each.
func Load(dirs ...string) (*Study, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no archive was named")
	}
	s := &Study{}
	for _, dir := range dirs {
		if err := s.load(dir); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Study) load(dir string) error {
	a, err := archive.Open(dir)
	if err != nil {
		return err
	}
	from := &source{Archive: a, hosts: map[string]string{}}
	for _, run := range a.Runs {
		from.hosts[run.ID] = run.Host.Name
	}
	s.sources = append(s.sources, from)
	profiles, faults := make([]*profile, len(a.Manifest.Profiles)), make([]error, len(a.Manifest.Profiles))
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	for i, planned := range a.Manifest.Profiles {
		readers.Go(func() error {
			batches, err := a.Batches(planned.ID)
			profiles[i], faults[i] = summarise(from, planned, batches), err
			return err
		})
	}
	if readers.Wait() != nil {
		return cmp.Or(faults...) // the first in the plan, whichever reader met one first
	}
	for _, p := range profiles {
		if p.requests > 0 {
			s.profiles = append(s.profiles, p)
		} else {
			from.unmeasured = append(from.unmeasured, p.planned.ID)
		}
	}
	return nil
}

// Table is a computed table, with its notes and the flags of its rows.
type Table struct{ table *table.Table }

// TableNames lists the names that Study.Table takes.
func TableNames() []string { return []string{"profiles", "summary", "requests"} }

// Formats lists the formats that Table.Write takes.
func Formats() []string { return slices.Clone(table.Formats) }

// Table returns a table by name. "requests" reads the archives again each time
// it is written, and is never held in memory.
func (s *Study) Table(name string) (*Table, error) {
	var t *table.Table
	switch name {
	case "profiles":
		t = s.profilesTable()
	case "summary":
		t = s.summaryTable()
	case "requests":
		t = s.requestsTable()
	default:
		return nil, fmt.Errorf("there is no table %q; choose from %s", name, strings.Join(TableNames(), ", "))
	}
	t.Name = name
	t.Notes = append(t.Notes, s.gapNotes()...)
	return &Table{t}, nil
}

// Measured reports whether the study holds any request.
func (s *Study) Measured() bool { return len(s.profiles) > 0 }

// Write writes the table in one of Formats.
func (t *Table) Write(w io.Writer, format string) error { return t.table.Write(w, format) }
