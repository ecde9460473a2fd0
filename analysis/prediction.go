package analysis

import (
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

var onEdge = table.Flag{Name: "on-edge", Meaning: "p99 sits on the edge between two delay classes, so another map, or a sweep, may give a very different one."}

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
