package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/predict"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// timerSpreadMS is how far the kernel's timers spread a time that waited for one.
const timerSpreadMS = 35

var (
	disagrees = table.Flag{Name: "disagrees", Meaning: "the prediction lies outside the measured 95% interval and, for a time, more than 35 ms from the measurement."}
	shifted   = table.Flag{Name: "shifted", Meaning: "the map used another kind of client, so its times are moved by the difference between the two medians."}
)

// overlay is a measured profile with the prediction for it.
type overlay struct {
	*profile
	forecasts []forecast
	tail      []predict.Point
	// shift moves the map's times to the profile's kind of client.
	shift float64
	flags []table.Flag
}

// matchMaps pairs each profile that met random, per-segment loss with a map, its own archive's if it can.
func (s *Study) matchMaps() (overlays []overlay) {
	type question struct {
		m    *lossMap
		loss float64
	}
	answers := map[question]overlay{}
	for _, p := range s.profiles {
		if !(p.asked("loss_pct") > 0) || !p.succeeded() || p.departs() || !p.fitsMap() || p.on("layout") != "routed" || p.on("isolate") == "false" || p.loaded() {
			continue
		}
		var best *lossMap
		for _, m := range s.maps {
			if serves(m.stored, p.planned) && (best == nil || m.source == p.source && best.source != p.source) {
				best = m
			}
		}
		if best == nil {
			continue
		}
		q := question{best, p.asked("loss_pct")}
		o, answered := answers[q]
		if !answered {
			o.forecasts, o.tail = best.forecasts(q.loss)
			answers[q] = o
		}
		o.profile, o.flags = p, best.flags()
		if p.on("client") != best.on("client") {
			median := o.forecasts[slices.IndexFunc(o.forecasts, func(f forecast) bool { return f.name == "p50_ms" })]
			o.shift, o.flags = p.median.Value-median.predicted.Value, append(o.flags, shifted)
		}
		overlays = append(overlays, o)
	}
	return overlays
}

func (s *Study) agreementTable() *table.Table {
	t := s.sheetBut(nil, textColumns("figure"), estimateColumns(2, "predicted", ""), estimateColumns(2, "measured", ""), textColumns("agrees"))
	var compared, agreeing int
	misses := map[string]int{}
	for _, o := range s.overlays() {
		for _, f := range o.forecasts {
			// Past 200 ms of round trip, that class is empty by definition.
			if f.measured == nil || f.name == classRoundTrip+"_pct" && roundTripFloor(o.asked("rtt_ms")) >= subSecondMS {
				continue
			}
			predicted, measured := f.predicted, f.measured(o.profile)
			if f.isTime() {
				predicted = stats.Estimate{Value: predicted.Value + o.shift, Low: predicted.Low + o.shift, High: predicted.High + o.shift}
			}
			// A bound that too few requests cannot give is open.
			agrees := !(predicted.Value < measured.Low || predicted.Value > measured.High) ||
				f.isTime() && math.Abs(predicted.Value-measured.Value) <= timerSpreadMS
			if compared++; agrees {
				agreeing++
			} else {
				misses[f.name]++
			}
			t.add(o.profile, flagIf(slices.Concat(o.flags, f.flags), !agrees, disagrees), cellsOf(f.name, predicted, measured, agrees)...)
		}
	}
	verdict := fmt.Sprintf("%d of %d predicted figures agree with the measurement; a perfect prediction would miss up to one in twenty by chance.", agreeing, compared)
	var where []string
	for _, name := range slices.Sorted(maps.Keys(misses)) {
		where = append(where, fmt.Sprintf("%s in %s", name, profileCount(misses[name])))
	}
	if where != nil {
		verdict += " They disagree on " + listed(where) + "."
	}
	return t.finish(verdict)
}

// tailsTable lays three curves over one another for each mapped profile.
func (s *Study) tailsTable() *table.Table {
	t := s.sheetBut(nil, textColumns("curve"), numberColumns(1, "ttfb_ms"), numberColumns(3, "share_slower_pct"))
	for _, o := range s.overlays() {
		n := len(o.ttfb)
		for _, rank := range distributionRanks(o.ttfb) {
			t.add(o.profile, o.flags, cellsOf("measured", o.ttfb[rank], percent(n-rank, n))...)
		}
		for _, point := range o.tail {
			t.add(o.profile, o.flags, cellsOf("predicted", point.TTFB+o.shift, 100*point.Slower)...)
		}
		t.add(o.profile, o.flags, cellsOf("syn-only", o.median.Value, 100.0)...)
		t.add(o.profile, o.flags, cellsOf("syn-only", o.median.Value+1000, o.predictedPct())...)
	}
	return t.finish("Each point is the share of successes that take that long or longer. The syn-only curve is the paper's: a share 1-(1-p)^2 waits 1 s more than the median, and nothing else waits.")
}
