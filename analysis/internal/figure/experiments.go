package figure

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

// reading is one panel's column, drawn against the levels of an axis.
type reading struct {
	estimates
	title, label string
	scale        func(label string, values ...float64) chart.Axis
}

// against draws a row of panels for each set-up, with a line for each configuration.
// names label the levels.
func against(s *study, v view, axis string, levels, names []string, readings ...reading) chart.Chart {
	c := chart.Chart{Legend: append(s.legend(v), v.hollowKey()...), Columns: len(readings)}
	for _, setUp := range v.split(rowAxes(axis)...) {
		name := v.setUpName(setUp)
		if axis != "session" && v.varies("session") {
			name += ", " + setUp.text("session")
		}
		for _, r := range readings {
			r.axis, r.levels, r.unordered = axis, levels, axis == "session"
			c.Panels = append(c.Panels, chart.Panel{
				Title: r.title + when(name != "", ", "+name), Height: panelHeight,
				X: chart.Levels(axisTitle(axis), names...), Y: r.scale(r.label, v.numbers(r.value, r.low, r.high)...),
				Draw: func(f chart.Frame) { r.draw(f, s, setUp) },
			})
		}
	}
	return c
}

// rowAxes get a row of panels for each of their values, in a figure along an axis.
func rowAxes(axis string) []string {
	if axis == "session" {
		return setUpAxes
	}
	return append([]string{"session"}, setUpAxes...)
}

// along keeps the rows that differ only in set-up, session, repeat, configuration and on an axis.
func (v view) along(axis string) view {
	v = v.showing(paperPath, append([]string{axis, repeatAxis}, rowAxes(axis)...)...)
	return v.atMost(4, "set-ups", rowAxes(axis)...).atMost(3, "repeats", repeatAxis)
}

// amount reads an axis whose column is text, because it also takes words such as "none".
func amount(value string) float64 {
	n, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return math.NaN()
	}
	return n
}

var tailEstimates = estimates{value: "p99_ms", low: "p99_low_ms", high: "p99_high_ms", openEnded: true}

const tailBarsNote = "Bars on p99 are 95% order-statistic intervals within one run, and dotted where it had too few requests for a bound."

// timeName is what a view's times are of.
func (v view) timeName() string {
	if v.text("measure") == "connection" {
		return "connection time"
	}
	return "time to first byte"
}

// underLoad is the paper's Figures 3 and 4, for a closed or an open loop.
func underLoad(axis, title, method string) func(*study) *Figure {
	return func(s *study) *Figure {
		v := s.view("load", "successes_per_second").where(func(r table.Record) bool { return known(amount(r.Text(axis))) })
		if v = v.along(axis).thinned(maxLevels, axis); len(v.rows) == 0 {
			return nil
		}
		levels := v.levels(axis)
		c := against(s, v, axis, levels, levels,
			reading{estimates{value: "successes_per_second"}, "Throughput", "Successes a second", chart.Linear},
			reading{tailEstimates, "Tail", "p99 " + v.timeName() + " (ms)", chart.Log})
		return &Figure{Name: "load-" + axis, Title: title, chart: c, Caption: v.caption(method,
			"Throughput is counted while the whole load was applied. The tail's scale is logarithmic.", levelsNote, tailBarsNote)}
	}
}

func sessions(s *study) *Figure {
	v := s.view("sessions", "p50_ms").along("session").atMost(6, "kinds of session", "session")
	if !v.varies("session") {
		return nil
	}
	levels := v.values("session")
	c := against(s, v, "session", levels, levels,
		reading{estimates{value: "p50_ms", low: "p50_low_ms", high: "p50_high_ms"}, "Median", "Median " + v.timeName() + " (ms)", chart.Linear},
		reading{tailEstimates, "Tail", "p99 " + v.timeName() + " (ms)", chart.Linear})
	c.Columns = 1 // the names of sessions need the width
	return &Figure{Name: "sessions", Title: "Kinds of session", chart: c, Caption: v.caption(
		"The "+v.timeName()+" of successful requests, by the kind of session that was asked for.", tailBarsNote)}
}

func payload(s *study) *Figure {
	v := s.view("payload", "total_ms").along("response").thinned(7, "response")
	if !v.varies("response") {
		return nil
	}
	// These warnings are about p99, which is not drawn.
	for i := range v.rows {
		v.rows[i].Flags = slices.DeleteFunc(slices.Clone(v.rows[i].Flags), func(f table.Flag) bool {
			return f.Name == "p99-straddles" || f.Name == "few-samples" && known(v.rows[i].Float("total_high_ms"))
		})
	}
	levels := v.levels("response")
	var names []string
	for _, level := range levels {
		names = append(names, size(amount(level)))
	}
	// One scale for both shows how much of a request comes after its first byte.
	shared := func(label string, _ ...float64) chart.Axis {
		return chart.Linear(label, v.numbers("ttfb_ms", "ttfb_high_ms", "total_ms", "total_high_ms")...)
	}
	c := against(s, v, "response", levels, names,
		reading{estimates{value: "ttfb_ms", low: "ttfb_low_ms", high: "ttfb_high_ms"}, "First byte", "Median time (ms)", shared},
		reading{estimates{value: "total_ms", low: "total_low_ms", high: "total_high_ms"}, "Whole request", "Median time (ms)", shared})
	return &Figure{Name: "payload", Title: "Time against the size of the response", chart: c, Caption: v.caption(
		"Medians over successful requests, with 95% intervals within one run.", levelsNote)}
}

func size(bytes float64) string {
	switch {
	case bytes >= 1e6:
		return chart.Number(bytes/1e6) + " MB"
	case bytes >= 1e3:
		return chart.Number(bytes/1e3) + " kB"
	}
	return chart.Number(bytes) + " B"
}

// chains draws the longest path, where a round trip stands out from the hosts' work.
func chains(s *study) *Figure {
	v := s.view("chains", "round_trips")
	if len(v.rows) == 0 {
		return nil
	}
	longest := target{rttAxis: slices.Max(v.numbers(rttAxis)), mtuAxis: paperPath[mtuAxis]}
	v = v.showingUpTo(24, longest, "initcwnd").thinned(4, "initcwnd")
	parts := []part{{"Usually fits the congestion window", partColours[1]}, {"Usually waits for the congestion window", partColours[4]}}
	c := chart.Chart{Legend: partKeys(parts), Columns: 1}
	for _, window := range v.levels("initcwnd") {
		rows := slices.Clone(v.with("initcwnd", window).rows)
		slices.SortStableFunc(rows, func(a, b table.Record) int {
			return cmp.Compare(a.Float("server_flight_bytes"), b.Float("server_flight_bytes"))
		})
		var bars []bar
		for _, r := range rows {
			flight := r.Float("server_flight_bytes")
			b := bar{r.Text(tlsAxis) + when(known(flight), " ("+rounded(flight/1000)+" kB)"), []float64{r.Float("round_trips"), 0}}
			if r.Text("cause") == "congestion-window" {
				slices.Reverse(b.values)
			}
			bars = append(bars, b)
		}
		x := chart.Counts("Round trips from the first SYN to the first byte", v.numbers("round_trips")...)
		c.Panels = append(c.Panels, stackedBars(when(window != "", "Initial window of "+window+" segments"), x, parts, bars, rounded))
	}
	return &Figure{Name: "chains", Title: "Round trips by certificate chain", chart: c, Caption: v.caption(
		"The median number of round trips from the first SYN to the first byte. A fresh connection needs three. Brackets give the size of the server's flight.")}
}
