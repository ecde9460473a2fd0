package analysis

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
)

// cursor is the request that is being written, with its context.
type cursor struct {
	profile *profile
	median  float64
	batch   archive.Batch
	request archive.Request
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
			return intCell(archive.Optional[int]{Value: client.Value + server.Value, Known: client.Known && server.Known})
		}},
		requestColumn{table.Column{Name: "delay_class"}, func() table.Cell { return table.Text(delayClass(&c.request, c.median)) }},
		requestColumn{table.Column{Name: "profile"}, func() table.Cell { return table.Text(c.profile.planned.ID) }},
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
		return requestColumn{number, func() table.Cell { return intCell(*v) }}
	case *archive.Optional[float64]:
		return requestColumn{number, func() table.Cell { return floatCell(*v) }}
	}
	return requestColumn{text, func() table.Cell {
		encoded, _ := json.Marshal(field) // it was decoded from JSON
		if string(encoded) == "null" {
			return table.Cell{}
		}
		return table.JSON(encoded)
	}}
}

func (s *Study) requestsTable() *table.Table {
	var measured []table.Column
	for _, column := range new(cursor).columns() {
		measured = append(measured, column.Column)
	}
	axes := s.axes(measured)
	return &table.Table{
		Columns: append(axisColumns(axes), measured...),
		Notes:   s.gapNotes(),
		Rows: func(yield func(table.Row) error) error {
			for _, p := range s.profiles {
				if err := p.yieldRequests(axes, yield); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (p *profile) yieldRequests(axes []axis, yield func(table.Row) error) error {
	batches, err := p.source.Batches(p.planned.ID)
	if err != nil {
		return err
	}
	at := &cursor{profile: p, median: p.percentile(0.5)}
	columns := at.columns()
	for _, at.batch = range batches {
		// A request has one host and one link, even where its profile mixes them.
		narrowed := *p
		narrowed.hosts, narrowed.links = []string{p.source.hosts[at.batch.Run]}, []string{at.batch.Link}
		cells := slices.Grow(axisCells(axes, &narrowed), len(columns))
		for _, at.request = range at.batch.Requests {
			if at.request.Drops == nil && at.batch.Link == loggingLink {
				at.request.Drops = []archive.Drop{} // known to be none
			}
			cells = cells[:len(axes)]
			for _, column := range columns {
				cells = append(cells, column.cell())
			}
			if err := yield(table.Row{Cells: cells}); err != nil {
				return err
			}
		}
	}
	return nil
}
