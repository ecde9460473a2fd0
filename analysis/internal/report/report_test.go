package report

import (
	"math"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/internal/table"
)

func TestPageOfOneTable(t *testing.T) {
	flag := table.Flag{Name: "odd", Meaning: "the row is odd."}
	profiles := &table.Table{Flags: []table.Flag{flag}, Notes: []string{"A note."}}
	for _, name := range []string{"mtu", "loss_pct", "requests", "failures", "p99_ms", "p99_low_ms", "p99_high_ms", "mean_ms"} {
		profiles.Columns = append(profiles.Columns, table.Column{Name: name, Numeric: true, Axis: name == "mtu" || name == "loss_pct", Decimals: strings.Count(name, "_ms")})
	}
	profiles.Rows = func(yield func(table.Row) error) error {
		for _, loss := range []float64{0.05, 2} {
			cells := []table.Cell{table.Exact(1280), table.Exact(loss), table.Int(9), table.Int(0), table.Float(100 * loss), table.Float(1.26), table.Float(math.Inf(1)), {}}
			if err := yield(table.Row{Cells: cells, Flags: []table.Flag{flag}}); err != nil {
				return err
			}
		}
		return nil
	}
	tables := func(name string) *table.Table { return map[string]*table.Table{"profiles": profiles}[name] }
	figures, err := figure.All(tables)
	if err != nil || len(figures) == 0 {
		t.Fatalf("%d figures, error %v", len(figures), err)
	}
	figures[0].Name = "new-experiment"
	var page strings.Builder
	if err := Write(&page, Content{Table: tables, Figures: figures, Credits: []string{"By others."}}); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{
		">1280<": 1, `<td class="n">0.05</td>`: 1, "200.0 <small>[1.3, –]</small>": 1, "Unknown in every row: mean_ms.": 1,
		"A note.": 1, "the row is odd.</li>": 1, `<tr class="flagged">`: 2, "By others.": 1,
		`id="further"`: 1, `id="figure-new-experiment"`: 1, `id="causes"`: 0,
	} {
		if got := strings.Count(page.String(), text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
}
