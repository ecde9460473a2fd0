package analysis

import (
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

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
