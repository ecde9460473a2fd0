package report

import (
	"math"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/internal/table"
)

func TestPageWithoutAStudy(t *testing.T) {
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
	scope, err := ScopeOf(profiles)
	if err != nil {
		t.Fatal(err)
	}
	drawn := figure.Figure{Name: "new-experiment", Chart: chart.Chart{Columns: 1, Panels: []chart.Panel{
		{X: chart.Linear("x", 1), Y: chart.Linear("y", 1), Height: 50, Draw: func(chart.Frame) {}},
	}}}
	var page strings.Builder
	if err := (Page{Command: "audit", Scope: scope, Credits: []string{"By others."}, Sections: []Section{
		{ID: "full", Figures: []figure.Figure{drawn}, Tables: []Listing{{Table: profiles}}, Ladders: []Ladder{{Name: "port 443", Remark: "No packets."}}},
		{ID: "causes"},
	}}).Write(&page); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{
		">1280<": 1, `<td class="n">0.05</td>`: 1, "200.0 <small>[1.3, –]</small>": 1, "Unknown in every row: mean_ms.": 1,
		"A note.": 1, "the row is odd.</li>": 1, `<tr class="flagged">`: 2, "By others.": 1,
		">pqlab audit<": 1, "port 443": 1, "No packets.": 1, `id="figure-new-experiment"`: 1, `id="causes"`: 0,
	} {
		if got := strings.Count(page.String(), text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
}

func TestAConfigurationIsSpeltWithoutItsDefaults(t *testing.T) {
	profiles := &table.Table{Rows: func(yield func(table.Row) error) error {
		return yield(table.Row{Cells: []table.Cell{table.Text("fullpqc"), table.Text("MLKEM768"), table.Text("mldsa65"), table.Text("same")}})
	}}
	for _, name := range []string{"tls", "group", "cert", "accept"} {
		profiles.Columns = append(profiles.Columns, table.Column{Name: name, Axis: true})
	}
	scope, err := ScopeOf(profiles)
	if err != nil || len(scope.Axes) != 1 || scope.Axes[0].Values[0] != "fullpqc (MLKEM768 + mldsa65)" {
		t.Error(scope.Axes, err)
	}
}
