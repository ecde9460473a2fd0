package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/table"
)

// Counts is counts as a JSON object.
type Counts counts

// MarshalJSON keeps the order of the columns.
func (c *Counts) MarshalJSON() ([]byte, error) { return append(c.appendFields([]byte("{")), '}'), nil }

func (c *Counts) appendFields(text []byte) []byte {
	for i, name := range countNames {
		text = fmt.Appendf(text, "%q:%d,", name, c[i])
	}
	return text[:len(text)-1]
}

// Row is the handshakes of one group. Hello is set for a client.
type Row struct {
	Name, Hello string
	*counts
}

// MarshalJSON puts the counts beside the name.
func (r Row) MarshalJSON() ([]byte, error) {
	text, err := json.Marshal(struct {
		Name  string `json:"name"`
		Hello string `json:"hello,omitempty"`
	}{r.Name, r.Hello})
	return append((*Counts)(r.counts).appendFields(append(text[:len(text)-1], ',')), '}'), err
}

// Network is the hellos from a network of clients, or to one of servers.
type Network struct {
	Name      string `json:"network"`
	Of        string `json:"of"`
	Transport string `json:"transport"`
	Hellos
	// Suspect says that split hellos failed more often there than chance explains.
	Suspect bool `json:"suspect"`
}

// Cost is the handshakes that met one kind of wait, and the time that they lost to it.
type Cost struct {
	Handshakes int     `json:"handshakes"`
	LostMS     float64 `json:"lost_ms"`
}

// Audit is the finished answer.
type Audit struct {
	Totals      *Counts         `json:"totals"`
	TCP         *Counts         `json:"tcp"`
	QUIC        *Counts         `json:"quic"`
	Comparison  *Comparison     `json:"comparison,omitempty"`
	Costs       map[string]Cost `json:"costs"`
	Hellos      Hellos          `json:"hellos"`
	Networks    []Network       `json:"networks"`
	Projections []Projection    `json:"projections"`
	Kinds       []Row           `json:"hello_kinds"`
	By          string          `json:"by"`
	Rows        []Row           `json:"groups"`
	Warnings    []string        `json:"warnings"`

	set   *Set
	names *names
}

var costNames = [len(costs)]string{"hello_retry", "congestion_window", "amplification_limit"}

// New draws the conclusions. before is nil unless there is a comparison. With anonymous, no address, name or file shows.
func New(s, before *Set, anonymous bool) *Audit {
	tcp := s.total
	for i := range tcp {
		tcp[i] -= s.quic[i]
	}
	a := &Audit{
		set: s, names: &names{anonymous, map[string]map[any]int{}}, By: s.by, Totals: (*Counts)(&s.total), TCP: (*Counts)(&tcp), QUIC: (*Counts)(&s.quic),
		Costs: map[string]Cost{}, Networks: []Network{}, Projections: []Projection{}, Kinds: []Row{}, Rows: []Row{}, Warnings: []string{},
	}
	for i, c := range costs {
		a.Costs[costNames[i]] = Cost{s.total.of(c), math.Round(s.lostMS[i]*10) / 10}
	}
	for _, g := range ranked(s.groups.values, (*counts).behind, func(a, b group) int { return cmp.Or(a.compare(b.site), cmp.Compare(a.kind, b.kind)) }) {
		row := Row{Name: a.names.site(g.site), counts: s.groups.values[g]}
		if s.by == ByClient {
			row.Hello = s.kindWords(g.kind)
		}
		a.Rows = append(a.Rows, row)
	}
	for _, key := range ranked(s.kinds.values, (*kind).behind, cmp.Compare) {
		a.Kinds = append(a.Kinds, Row{Name: s.kindWords(key), counts: &s.kinds.values[key].counts})
	}
	for _, key := range ranked(s.servers.values, func(s *server) int { return s.handshakes }, site.compare) {
		// The pooled rest has no one chain.
		if p, known := s.servers.values[key].project(a.names.site(key)); known && key != (site{}) {
			a.Projections = append(a.Projections, p)
		}
	}
	all, networks := s.paths.networks()
	a.Hellos = all
	for _, n := range networks {
		a.Networks = append(a.Networks, Network{a.names.spell("network", n.prefix), []string{"clients", "servers"}[order(n.servers)], []string{"tcp", "quic"}[order(n.quic)], n.Hellos, n.suspect})
	}
	if a.warn(s); before != nil {
		a.Comparison = compare(before, s, a.names)
		a.warn(before)
	}
	return a
}

// ranked lists a map's keys, those with the most first.
func ranked[K comparable, V any](values map[K]*V, most func(*V) int, tie func(a, b K) int) []K {
	type entry struct {
		key  K
		rank int
	}
	entries := make([]entry, 0, len(values))
	for key, value := range maps.All(values) {
		entries = append(entries, entry{key, most(value)})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.rank != b.rank {
			return b.rank - a.rank
		}
		return tie(a.key, b.key)
	})
	return lists.Map(entries, func(e entry) K { return e.key })
}

func (a *Audit) warn(s *Set) {
	if s.groups.overflowed() || s.paths.overflowed() || s.servers.overflowed() {
		a.Warnings = append(a.Warnings, fmt.Sprintf("Past %s groups or networks, or %s server names, the later ones are pooled as %s. The totals are whole.",
			english.Thousands(mostGroups), english.Thousands(mostServers), others))
	}
	switch warnings := slices.Concat(s.outcome.Warnings, s.outcome.Errors); {
	case !a.names.anonymous:
		a.Warnings = append(a.Warnings, warnings...)
	case len(warnings) > 0:
		a.Warnings = append(a.Warnings, "Reading the captures gave "+english.Counted(len(warnings), "warning")+", which are left out here since they name files.")
	}
}

// Formats lists what Write takes.
var Formats = []string{"text", "json", "csv"}

// Write writes the audit in one of Formats. CSV has a row for each group.
func (a *Audit) Write(w io.Writer, format string) error {
	switch format {
	case "json":
		return a.writeJSON(w)
	case "csv":
		return a.table(a.By, a.Rows).Write(w, format)
	}
	return a.lead().WriteText(w)
}

// writeJSON streams the groups, one on a line, since there may be many.
func (a *Audit) writeJSON(w io.Writer) error {
	rest := *a
	rest.Rows = nil
	head, err := json.MarshalIndent(struct {
		*Audit
		Rows []Row `json:"groups,omitempty"`
	}{Audit: &rest}, "", "  ")
	if err != nil {
		return err
	}
	text := append(head[:len(head)-2], ",\n  \"groups\": ["...)
	for i, row := range a.Rows {
		line, _ := row.MarshalJSON() // strings always encode
		if text = append(append(text, ",\n    "[1-min(i, 1):]...), line...); len(text) > 64<<10 {
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
		}
	}
	_, err = w.Write(append(text, "\n  ]\n}\n"...))
	return err
}

func (a *Audit) table(of string, rows []Row) *table.Table {
	t := &table.Table{Name: of, Columns: []table.Column{{Name: of}}}
	if of == ByClient {
		t.Columns = append(t.Columns, table.Column{Name: "hello"})
	}
	for _, name := range countNames {
		t.Columns = append(t.Columns, table.Column{Name: name, Numeric: true})
	}
	t.Rows = func(yield func(table.Row) error) error {
		var cells []table.Cell
		for _, row := range rows {
			if cells = append(cells[:0], table.Text(row.Name)); of == ByClient {
				cells = append(cells, table.Text(row.Hello))
			}
			for _, n := range row.counts {
				cells = append(cells, table.Int(int(n)))
			}
			if err := yield(table.Row{Cells: cells}); err != nil {
				return err
			}
		}
		return nil
	}
	return t
}
