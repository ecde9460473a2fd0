package figure

import (
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

var (
	phaseColumns = []string{"startup_ms", "connect_ms", "handshake_ms", "response_ms"}
	phaseParts   = []part{
		{"Client start-up", grey}, {"TCP connect", partColours[1]}, {"TLS handshake", partColours[0]}, {"Response", partColours[3]},
	}
)

// phases shows where a typical request spends its time.
func phases(s *study) *Figure {
	v := s.whole("profiles").where(func(r table.Record) bool {
		return !slices.ContainsFunc(phaseColumns, func(column string) bool { return !known(r.Float(column)) })
	})
	if v = v.showing(paperPath, setUpAxes...).atMost(8, "set-ups", setUpAxes...); len(v.rows) == 0 {
		return nil
	}
	v.irrelevantFlag = "p99-straddles"
	x := chart.Linear("Median duration (ms)", totals(phaseBars(v))...)
	c := chart.Chart{Legend: partKeys(phaseParts), Columns: 1}
	for _, setUp := range v.split(setUpAxes...) {
		c.Panels = append(c.Panels, stackedBars(v.setUpName(setUp), x, phaseParts, phaseBars(setUp), rounded))
	}
	return &Figure{Name: "phases", Title: "Where the time to first byte goes", chart: c, Caption: v.caption(
		"The median of each phase, from the client's launch to its first response byte. Medians need not add up to the median of the whole.",
		when(v.varies("client"), "Different kinds of client start their clocks at different moments, so their totals do not compare."),
	)}
}

func phaseBars(v view) (bars []bar) {
	for i, r := range v.rows {
		bars = append(bars, bar{r.Text(tlsAxis), view{rows: v.rows[i : i+1]}.numbers(phaseColumns...)})
	}
	return bars
}
