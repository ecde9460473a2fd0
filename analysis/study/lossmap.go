package study

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/predict"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
)

// LossMap is a stored map. Its profile holds no request, and only gives rows their axes.
type LossMap struct {
	*Profile
	Stored archive.LossMap
	Model  *predict.Model
}

func (s *Study) loadMaps(from *Source) error {
	stored, err := from.Maps()
	// Maps are committed as they finish, so the plan gives them their order.
	rank := func(m archive.LossMap) int {
		return slices.IndexFunc(from.Manifest.Profiles, func(p archive.Profile) bool { return Serves(m, p) })
	}
	slices.SortFunc(stored, func(a, b archive.LossMap) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.ID, b.ID))
	})
	for _, m := range stored {
		if s.Partial && rank(m) < 0 {
			continue
		}
		p := &Profile{Source: from, Planned: archive.Profile{ID: m.ID, Axes: m.Axes}, Hosts: []string{from.Hosts[m.Run]}, Links: []string{loggingLink}}
		if m.Search {
			s.Searches = append(s.Searches, &LossMap{Profile: p, Stored: m})
		} else {
			s.Maps = append(s.Maps, &LossMap{Profile: p, Stored: m, Model: predict.New(m)})
		}
	}
	return err
}

// Serves reports whether a map was made for a planned profile.
func Serves(m archive.LossMap, p archive.Profile) bool {
	for _, key := range slices.Concat(slices.Collect(maps.Keys(m.Axes)), slices.Collect(maps.Keys(p.Axes))) {
		same := cmp.Or(m.Axes[key], axis.Absent(key)) == cmp.Or(p.Axes[key], axis.Absent(key))
		if !same && !axis.Of(key).Has(axis.SpannedByMap|axis.SetByMap) {
			return false
		}
	}
	return true
}

// usualLosses, in percent, are predicted for a map whose grid has no loss.
var usualLosses = []float64{0.1, 0.5, 1, 2}

// LossesOf lists the loss rates, in percent, of the planned profiles that a map serves.
func (m *LossMap) LossesOf(planned []archive.Profile) []float64 {
	var losses []float64
	for _, p := range planned {
		if loss := stats.Number(p.Axes["loss_pct"]); loss > 0 && Serves(m.Stored, p) {
			losses = append(losses, loss)
		}
	}
	if losses == nil {
		return usualLosses
	}
	return lists.Distinct(losses)
}

// Forecast is one figure that a map predicts.
type Forecast struct {
	Name      string
	Predicted stats.Estimate
	// OnEdge says that the figure lies between two delay classes.
	OnEdge bool
	// Measured, if set, gives the same figure from a sweep.
	Measured func(*Profile) stats.Estimate
}

// IsTime is false for a share.
func (f Forecast) IsTime() bool { return strings.HasSuffix(f.Name, "_ms") }

// Forecasts lists what a map predicts at a loss rate, and traces the tail.
func (m *LossMap) Forecasts(lossPct float64) ([]Forecast, []predict.Point) {
	p, never := m.Model.At(lossPct/100), math.Inf(1)
	percentile := func(name string, fraction float64) Forecast {
		return Forecast{Name: name, Predicted: p.Percentile(fraction), Measured: func(swept *Profile) stats.Estimate { return stats.PercentileOf(swept.TTFB, fraction) }}
	}
	share := func(class string, from, to float64) Forecast {
		return Forecast{Name: class + "_pct", Predicted: p.Share(from, to).Percent(), Measured: func(swept *Profile) stats.Estimate {
			return stats.Share(float64(swept.Classes[class]), float64(swept.Classified())).Percent()
		}}
	}
	median, p99 := Forecast{Name: "p50_ms", Predicted: p.Percentile(0.5)}, percentile("p99_ms", 0.99)
	classOf := func(ttfb float64) string {
		return DelayClass(&archive.Request{OK: true, TTFB: archive.Known(ttfb)}, median.Predicted.Value)
	}
	// 0.15 points either way is what 20,000 requests could not tell from 1%.
	p99.OnEdge = classOf(min(p.Percentile(0.9885).Value, p99.Predicted.Low)) != classOf(max(p.Percentile(0.9915).Value, p99.Predicted.High))
	unexplored := stats.Estimate{Value: 100 * p.Unexplored(), Low: math.NaN(), High: math.NaN()}
	all := []Forecast{
		{Name: "mean_ms", Predicted: p.Mean()}, median, percentile("p95_ms", 0.95), p99, {Name: "p999_ms", Predicted: p.Percentile(0.999)},
		share(ClassRoundTrip, RoundTripFloor(m.Asked("rtt_ms")), SubSecondMS), share(ClassSubSecond, SubSecondMS, oneSecondMS),
		share(ClassOneSecond, oneSecondMS, longerMS), share(ClassLonger, longerMS, never), share(ClassFailed, never, never),
		{Name: "unexplored_pct", Predicted: unexplored},
	}
	return all, p.Tail()
}

// Overlay is a measured profile with the prediction for it.
type Overlay struct {
	*Profile
	Forecasts []Forecast
	Tail      []predict.Point
	// Shift moves the map's times to the profile's kind of client.
	Shift   float64
	Shifted bool
	// From is the map that predicts.
	From *LossMap
}

// matchMaps pairs each profile that met random, per-segment loss with a map, its own archive's if it can.
func (s *Study) matchMaps() (overlays []Overlay) {
	type question struct {
		m    *LossMap
		loss float64
	}
	answers := map[question]Overlay{}
	for _, p := range s.Profiles {
		if !(p.Asked("loss_pct") > 0) || !p.Succeeded() || p.Departs() || !p.fitsMap() || p.On("layout") != "routed" || p.On("isolate") == "false" || p.Loaded() {
			continue
		}
		var best *LossMap
		for _, m := range s.Maps {
			if Serves(m.Stored, p.Planned) && (best == nil || m.Source == p.Source && best.Source != p.Source) {
				best = m
			}
		}
		if best == nil {
			continue
		}
		q := question{best, p.Asked("loss_pct")}
		o, answered := answers[q]
		if !answered {
			o.Forecasts, o.Tail = best.Forecasts(q.loss)
			answers[q] = o
		}
		o.Profile, o.From = p, best
		if p.On("client") != best.On("client") {
			median := o.Forecasts[slices.IndexFunc(o.Forecasts, func(f Forecast) bool { return f.Name == "p50_ms" })]
			o.Shift, o.Shifted = p.Median.Value-median.Predicted.Value, true
		}
		overlays = append(overlays, o)
	}
	return overlays
}
