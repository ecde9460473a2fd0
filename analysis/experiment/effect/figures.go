package effect

import (
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// Axes draws the times along every axis that varies.
var Axes = question.Question{
	ID: "axes", Heading: "Each axis",
	Sentence: "The time to first byte along each setting that varies, with the others held still.",
	Figures:  lists.Map(axis.All, func(a axis.Axis) figure.Maker { return along(a) }),
}

var timeParts = []figure.Part{{Name: "Median", Colour: figure.PartColours[0]}, {Name: "More for the slowest 1% (p99)", Colour: figure.PartColours[1]}}

// timeBars leaves out a p99 that too few requests support.
func timeBars(v figure.View, name func(table.Record) string) chart.Chart {
	parts := timeParts[:1]
	bars := lists.Map(v.Rows, func(r table.Record) figure.Bar {
		bar := figure.Bar{Name: name(r), Values: []float64{r.Float("p50_ms"), math.NaN()}}
		if !figure.Known(bar.Values[0]) {
			bar.Name += figure.When(r.Float("failures") > 0, " (all failed)")
		} else if r.Has("p99_ms") && figure.Known(r.Float("p99_ms")) && (!r.Has("p99_high_ms") || figure.Known(r.Float("p99_high_ms"))) {
			parts, bar.Values[1] = timeParts, r.Float("p99_ms")-r.Float("p50_ms")
		}
		return bar
	})
	x := chart.Linear("Time to first byte (ms)", figure.Totals(bars)...)
	return chart.Chart{Legend: figure.PartKeys(parts), Panels: []chart.Panel{figure.StackedBars("", x, parts, bars, figure.Rounded)}}
}

func hasTimes(v figure.View) bool {
	return len(v.Rows) > 0 && v.Rows[0].Has("p50_ms") && slices.ContainsFunc(v.Numbers("p50_ms"), figure.Known)
}

// Overview opens the report, with the rows that a sweep prints.
func Overview(s *figure.Tables) *figure.Figure {
	v := s.Whole("brief")
	if !hasTimes(v) || len(v.Rows) < 2 {
		return nil
	}
	keys := lists.Where(lists.Map(v.Axes, func(c table.Column) string { return c.Name }), v.Varies)
	name := func(r table.Record) string {
		return strings.Join(lists.WithoutBlanks(lists.Map(keys, func(key string) string {
			if value := r.Text(key); value == "" || axis.Of(key).Has(axis.Name|axis.Compared) || key == "network" {
				return value
			}
			return figure.Condition(key, r.Text(key))
		})), ", ")
	}
	// The whole table knows the conditions that these rows share.
	all := s.Whole("profiles").Where(func(r table.Record) bool {
		return slices.ContainsFunc(v.Rows, func(own table.Record) bool {
			return !slices.ContainsFunc(own.Axes(), func(key string) bool { return own.Text(key) != r.Text(key) })
		})
	})
	all = all.ShowingUpTo(len(all.Rows), nil, lists.Map(all.Axes, func(c table.Column) string { return c.Name })...)
	all.IrrelevantFlag = "few-samples"
	return &figure.Figure{Name: "overview", Title: "Time to the first byte of the response", Chart: timeBars(v, name), Caption: all.Caption()}
}

func along(a axis.Axis) figure.Maker {
	const mostLevels, mostConfigurations = 8, 4
	key := a.Column()
	return func(s *figure.Tables) *figure.Figure {
		all := s.Whole("profiles")
		if a.Has(axis.TLS) || key == axis.Wire || key == figure.Repeat || !hasTimes(all) || !all.Rows[0].Has(key) || !all.Varies(key) {
			return nil
		}
		// What the axis decides changes with it, such as a preset's round trip, or the archive that holds each value.
		var following []string
		for _, c := range all.Axes {
			if c.Name != key && c.Name != figure.TLS && all.Varies(c.Name) && len(all.Split(key, c.Name)) == len(all.Split(key)) {
				following = append(following, c.Name)
			}
		}
		if key == "host" && slices.Contains(following, "archive") || key != "network" && slices.Contains(following, "network") {
			return nil // that axis's figure is the same
		}
		shown := append(slices.Clone(following), key)
		v := all.ShowingUpTo(mostConfigurations, figure.Target{figure.RTT: 50, figure.MTU: 1500, figure.Loss: 100}, shown...)
		if !v.Varies(key) {
			v = all.ShowingUpTo(mostConfigurations, nil, shown...)
		}
		if v = v.Thinned(mostLevels, key); !v.Varies(key) || !hasTimes(v) {
			return nil
		}
		v.Rows = lists.Gather(v.Levels(key), func(level string) []table.Record { return v.With(key, level).Rows })
		name := func(r table.Record) string {
			return figure.Condition(key, r.Text(key)) + figure.When(v.Varies(figure.TLS), ", "+r.Text(figure.TLS))
		}
		v.IrrelevantFlag = "few-samples"
		return &figure.Figure{Name: "by-" + strings.ReplaceAll(a.Key, "_", "-"), Title: "Time to first byte by " + figure.AxisName(key), Chart: timeBars(v, name), Caption: v.Caption(
			"Successful requests only; p99 is drawn where there are enough to bound it.",
			figure.When(!v.Varies(figure.TLS), "The configuration is "+v.Text(figure.TLS)+"."),
			figure.When(following != nil, "These change with it: "+strings.Join(lists.Map(following, figure.AxisName), ", ")+"."),
			figure.When(v.Varies("client"), "Different kinds of client start their clocks at different moments."),
		)}
	}
}
