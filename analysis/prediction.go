package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/predict"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// usualLosses, in percent, are predicted for a map whose grid has no loss.
var usualLosses = []float64{0.1, 0.5, 1, 2}

// timerSpreadMS is how far the kernel's timers spread a time that waited for one.
const timerSpreadMS = 35

var (
	onEdge    = table.Flag{Name: "on-edge", Meaning: "p99 sits on the edge between two delay classes, so another map, or a sweep, may give a very different one."}
	disagrees = table.Flag{Name: "disagrees", Meaning: "the prediction lies outside the measured 95% interval and, for a time, more than 35 ms from the measurement."}
	shifted   = table.Flag{Name: "shifted", Meaning: "the map used another kind of client, so its times are moved by the difference between the two medians."}
)

// forecast is one figure that a map predicts.
type forecast struct {
	name      string
	predicted stats.Estimate
	flags     []table.Flag
	// measured, if set, gives the same figure from a sweep.
	measured func(*profile) stats.Estimate
}

func (f forecast) isTime() bool { return strings.HasSuffix(f.name, "_ms") }

// forecasts lists what a map predicts at a loss rate, and traces the tail.
func (m *lossMap) forecasts(lossPct float64) ([]forecast, []predict.Point) {
	p, never := m.model.At(lossPct/100), math.Inf(1)
	percentile := func(name string, fraction float64) forecast {
		return forecast{name: name, predicted: p.Percentile(fraction), measured: func(swept *profile) stats.Estimate {
			low, high := stats.PercentileInterval(swept.ttfb, fraction, intervalAlpha)
			return stats.Estimate{Value: swept.percentile(fraction), Low: low, High: high}
		}}
	}
	share := func(class string, from, to float64) forecast {
		return forecast{name: class + "_pct", predicted: p.Share(from, to).Percent(), measured: func(swept *profile) stats.Estimate {
			return stats.Share(float64(swept.classes[class]), float64(swept.classified())).Percent()
		}}
	}
	median, p99 := forecast{name: "p50_ms", predicted: p.Percentile(0.5)}, percentile("p99_ms", 0.99)
	classOf := func(ttfb float64) string {
		return delayClass(&archive.Request{OK: true, TTFB: archive.Known(ttfb)}, median.predicted.Value)
	}
	// 0.15 points either way is what 20,000 requests could not tell from 1%.
	p99.flags = flagIf(nil, classOf(min(p.Percentile(0.9885).Value, p99.predicted.Low)) != classOf(max(p.Percentile(0.9915).Value, p99.predicted.High)), onEdge)
	unexplored := stats.Estimate{Value: 100 * p.Unexplored(), Low: math.NaN(), High: math.NaN()}
	all := []forecast{
		{name: "mean_ms", predicted: p.Mean()}, median, percentile("p95_ms", 0.95), p99, {name: "p999_ms", predicted: p.Percentile(0.999)},
		share(classRoundTrip, roundTripFloor(m.asked("rtt_ms")), subSecondMS), share(classSubSecond, subSecondMS, oneSecondMS),
		share(classOneSecond, oneSecondMS, longerMS), share(classLonger, longerMS, never), share(classFailed, never, never),
		{name: "unexplored_pct", predicted: unexplored},
	}
	return all, p.Tail()
}

// lossesOf lists the loss rates, in percent, of the planned profiles that a map serves.
func (m *lossMap) lossesOf(planned []archive.Profile) []float64 {
	var losses []float64
	for _, p := range planned {
		if loss := (&profile{planned: p}).asked("loss_pct"); loss > 0 && serves(m.stored, p) {
			losses = append(losses, loss)
		}
	}
	if losses == nil {
		return usualLosses
	}
	slices.Sort(losses)
	return slices.Compact(losses)
}

func (s *Study) predictionTable() *table.Table {
	return s.tableOfPredictions(s.maps, func(m *lossMap) []float64 { return m.lossesOf(m.source.Manifest.Profiles) })
}

func (s *Study) tableOfPredictions(maps []*lossMap, losses func(*lossMap) []float64) *table.Table {
	t := s.sheetBut(notInAMap, textColumns("map"), numberColumns(2, "loss_pct"), textColumns("figure"), estimateColumns(2, "predicted", ""))
	for _, m := range maps {
		for _, loss := range losses(m) {
			forecasts, _ := m.forecasts(loss)
			for _, f := range forecasts {
				t.add(m.profile, append(m.flags(), f.flags...), cellsOf(m.stored.ID, table.Exact(loss), f.name, f.predicted)...)
			}
		}
	}
	return t.finish("Predictions are for independent loss in each direction. Bounds hold the map's 95% sampling error and the share of requests that it has not explored.")
}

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
		if !(p.asked("loss_pct") > 0) || !p.succeeded() || !p.fitsMap() || p.on("layout") != "routed" || p.on("isolate") == "false" || p.loaded() {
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
