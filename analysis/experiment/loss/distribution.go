package loss

import (
	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Distribution asks how times are spread.
var Distribution = question.Question{
	ID: "distribution", Heading: "Distributions",
	Sentence: "The share of requests slower than each time. The log scale gives the tail as much room as the median.",
	Tables:   []question.Table{{Name: "distribution", Build: distributionTable}},
	Figures:  []figure.Maker{distributionFigure},
}

func distributionTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.Axes(), sheet.Text("profile"), sheet.Numbers(1, "ttfb_ms"), sheet.Numbers(2, "share_slower_pct"))
	for _, p := range lists.Where(s.Profiles, (*study.Profile).Succeeded) {
		flags, n := sheet.PoolFlags(p), len(p.TTFB)
		for _, rank := range study.DistributionRanks(p.TTFB) {
			t.Add(p, flags, p.Planned.ID, p.TTFB[rank], stats.Percent(n-rank, n))
		}
	}
	return t.Finish("Each point is a measured time to first byte, with the share of the profile's successes that took as long or longer.")
}

// distributionFigure shows the share of requests slower than each time.
func distributionFigure(s *figure.Tables) *figure.Figure {
	v := s.View("distribution", "ttfb_ms").Where(func(r table.Record) bool { return figure.Positive(r.Float("ttfb_ms")) })
	v = v.Showing(figure.PaperPath, figure.Loss).Thinned(3, figure.Loss)
	if !v.Varies("ttfb_ms") {
		return nil
	}
	x := chart.Log("Time to first byte, t (ms)", v.Numbers("ttfb_ms")...)
	y := chart.Log("Requests taking t or longer (%)", append(v.Numbers("share_slower_pct"), 100, 10)...)
	c := chart.Chart{Legend: append(s.Legend(v), v.HollowKey()...), Columns: 3}
	for _, loss := range v.Levels(figure.Loss) {
		rows := v.With(figure.Loss, loss)
		c.Panels = append(c.Panels, chart.Panel{
			Title: figure.When(loss != "", "Loss "+loss+"%"), X: x, Y: y, Height: figure.PanelHeight,
			Draw: func(f chart.Frame) {
				for _, line := range rows.Split(figure.TLS) {
					drawSteps(f, s.Style(line.Text(figure.TLS)), line)
				}
			},
		})
	}
	return &figure.Figure{Name: "distribution", Title: "Distribution of the time to first byte", Chart: c, Caption: v.Caption(
		"The share of successful requests that took t or longer, with both scales logarithmic; a line crosses 1% at about its p99.",
		"A flat stretch is a range of times that few requests took, or none. Each line ends at its slowest request.",
	)}
}

// steps holds each share back to the previous time, since a slope would invent
// requests between a fast group and a slow one.
func steps(line figure.View) (corners []chart.XY) {
	previous := line.Number("ttfb_ms")
	for _, r := range line.Rows {
		at := chart.XY{X: r.Float("ttfb_ms"), Y: r.Float("share_slower_pct")}
		corners, previous = append(corners, chart.XY{X: previous, Y: at.Y}, at), at.X
	}
	return corners
}

func drawSteps(f chart.Frame, style chart.Style, line figure.View) {
	corners, nextMark := steps(line), 50.0
	f.Line(style, corners...)
	style.Hollow = line.Flagged()
	for i := 1; i < len(corners); i += 2 {
		if at := corners[i]; at.Y <= nextMark || i == len(corners)-1 {
			f.Mark(style, at)
			nextMark = at.Y / 5
		}
	}
}
