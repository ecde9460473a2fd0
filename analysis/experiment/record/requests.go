package record

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
)

// Requests lists every request. Its tables read the archives again each time that they are written.
var Requests = question.Question{Tables: []question.Table{{Name: "requests", Build: requestsTable}, {Name: "superseded", Build: supersededTable}}}

// cursor is the request that is being written, with its context.
type cursor struct {
	profile *study.Profile
	median  float64
	batch   archive.Batch
	request archive.Request
	// attempt numbers a superseded batch from 1, as its file does.
	attempt int
}

// requestColumn reads one cell at a cursor.
type requestColumn struct {
	table.Column
	cell func() table.Cell
}

// columns returns every stored column, so that a new field of archive.Request
// needs no code here, and then those that analysis derives.
func (c *cursor) columns() (columns []requestColumn) {
	for field, value := range reflect.ValueOf(&c.request).Elem().Fields() {
		if name := field.Tag.Get("column"); name != "" {
			columns = append(columns, storedColumn(name, value.Addr().Interface()))
		}
	}
	return append(columns,
		requestColumn{table.Column{Name: "retransmissions", Numeric: true}, func() table.Cell {
			client, server := c.request.ClientRetransmissions, c.request.ServerRetransmissions
			return sheet.IfKnown(client.Value+server.Value, client.Known && server.Known)
		}},
		requestColumn{table.Column{Name: "delay_class"}, func() table.Cell { return table.Text(study.DelayClass(&c.request, c.median)) }},
		requestColumn{table.Column{Name: "profile"}, func() table.Cell { return table.Text(c.profile.Planned.ID) }},
		storedColumn("batch", &c.batch.Index),
	)
}

func storedColumn(name string, field any) requestColumn {
	text, number := table.Column{Name: name}, table.Column{Name: name, Numeric: true, Decimals: 3}
	switch v := field.(type) {
	case *string:
		return requestColumn{text, func() table.Cell { return table.Text(*v) }}
	case *bool:
		return requestColumn{text, func() table.Cell { return table.Bool(*v) }}
	case *int:
		return requestColumn{number, func() table.Cell { return table.Int(*v) }}
	case *archive.Optional[int]:
		return requestColumn{number, func() table.Cell { return sheet.IfKnown(v.Value, v.Known) }}
	case *archive.Optional[float64]:
		return requestColumn{number, func() table.Cell { return sheet.IfKnown(v.Value, v.Known) }}
	}
	return requestColumn{text, func() table.Cell {
		encoded, _ := json.Marshal(field) // it was decoded from JSON
		if string(encoded) == "null" {
			return table.Cell{}
		}
		return table.JSON(encoded)
	}}
}

func requestsTable(s *study.Study) *table.Table {
	return tableOfRequests(s, s.Profiles, (*cursor).columns, func(_ *study.Source, b archive.Batch) ([]archive.Batch, error) {
		return []archive.Batch{b}, nil
	})
}

// supersededTable lists the requests of the attempts that the guard had measured again.
func supersededTable(s *study.Study) *table.Table {
	at := func(c *cursor) []requestColumn {
		return append(c.columns(), storedColumn("attempt", &c.attempt), storedColumn("reason", &c.batch.Disturbed))
	}
	remeasured := lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Guard.Remeasured > 0 })
	return tableOfRequests(s, remeasured, at, (*study.Source).Superseded)
}

// attemptsAt gives the wanted attempts at a batch.
type attemptsAt func(from *study.Source, counted archive.Batch) ([]archive.Batch, error)

func tableOfRequests(s *study.Study, profiles []*study.Profile, columnsAt func(*cursor) []requestColumn, wanted attemptsAt) *table.Table {
	t := sheet.New(s, s.Axes(), lists.Map(columnsAt(new(cursor)), func(c requestColumn) table.Column { return c.Column }))
	return &table.Table{
		Columns: t.Columns,
		Notes:   english.GapNotes(s),
		Rows: func(yield func(table.Row) error) error {
			for _, p := range profiles {
				batches, err := p.Source.Batches(p.Planned.ID)
				at := &cursor{profile: p, median: p.Percentile(0.5)}
				columns := columnsAt(at)
				for i := 0; i < len(batches) && err == nil; i++ {
					var attempts []archive.Batch
					attempts, err = wanted(p.Source, batches[i])
					for j := 0; j < len(attempts) && err == nil; j++ {
						at.batch, at.attempt = attempts[j], j+1
						err = at.yieldBatch(t, columns, yield)
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (c *cursor) yieldBatch(t *sheet.Sheet, columns []requestColumn, yield func(table.Row) error) error {
	// A request has one host and one link, even where its profile mixes them.
	narrowed := *c.profile
	narrowed.Hosts, narrowed.Links = []string{c.profile.Source.Hosts[c.batch.Run]}, []string{c.batch.Link}
	cells := slices.Grow(t.Opening(&narrowed), len(columns))
	for _, c.request = range c.batch.Requests {
		if c.request.Drops == nil && study.LogsDrops(&c.batch) {
			c.request.Drops = []archive.Drop{} // known to be none
		}
		cells = cells[:len(t.Axes)]
		for _, column := range columns {
			cells = append(cells, column.cell())
		}
		if err := yield(table.Row{Cells: cells}); err != nil {
			return err
		}
	}
	return nil
}
