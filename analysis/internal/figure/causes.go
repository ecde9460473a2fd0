package figure

import (
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
)

// causeParts gives the common causes the same colour in every study.
var causeParts = []part{
	{"syn-lost", partColours[0]}, {"synack-lost", partColours[1]},
	{"client-data-lost", partColours[3]}, {"server-data-lost", partColours[4]}, {"ack-lost", partColours[8]},
	{"congestion-window", partColours[2]}, {"delayed-ack", partColours[7]}, {"server-busy", partColours[6]},
	{"host", partColours[5]}, {"mtu-black-hole", chart.Black}, {"connection-reset", 0xee7733},
	{"path-delay", 0x0077bb}, {"path-mtu", 0xee3377}, {"receive-window", 0x33bbee},
	{"none", 0x999999}, {"unknown", grey},
}

// causes crosses the delay classes with what the packets show.
func causes(s *study) *Figure {
	classes := []string{"round_trip", "sub_second", "one_second", "longer", "failed"}
	v := s.view("causes", "share_of_class_pct").at("delay_class", classes).showing(paperPath)
	present := v.values("cause")
	if !slices.ContainsFunc(present, func(cause string) bool { return !isUnset(cause) && cause != "unknown" }) {
		return nil
	}
	parts := slices.DeleteFunc(slices.Clone(causeParts), func(p part) bool { return !slices.Contains(present, p.name) })
	for i, cause := range present {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == cause }) {
			parts = append(parts, part{cause, chart.Blend([]chart.Colour{0x442200, 0xeeccaa}, float64(i)/float64(len(present)))})
		}
	}
	c := chart.Chart{Legend: partKeys(parts), Columns: 2}
	for _, class := range classes {
		var bars []bar
		for _, name := range v.values(tlsAxis) {
			if rows := v.with("delay_class", class).with(tlsAxis, name); len(rows.rows) > 0 {
				bars = append(bars, causeBar(rows, parts))
			}
		}
		if bars != nil {
			c.Panels = append(c.Panels, stackedBars(classNames[class], chart.Linear("Share of the class (%)", 100), parts, bars,
				func(share float64) string { return fmt.Sprintf("%.0f", share) }))
		}
	}
	return &Figure{Name: "causes", Title: "Why requests were delayed", chart: c, Caption: v.caption(
		"The requests of each delay class, by the cause of their longest wait as read from their packets; n counts them.",
		"Pooled over stacks, hosts, MTUs, round-trip times, loss rates and repeats.",
	)}
}

func causeBar(v view, parts []part) bar {
	b := bar{name: fmt.Sprintf("%s (n = %.0f)", v.text(tlsAxis), sum(v.numbers("requests")))}
	for _, p := range parts {
		b.values = append(b.values, v.with("cause", p.name).number("share_of_class_pct"))
	}
	return b
}
