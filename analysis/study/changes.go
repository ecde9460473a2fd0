package study

import (
	"cmp"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
)

// What a Change can be measured in. Failures are in percentage points, and the rest in ms.
const (
	MeasureFailures = "failures"
	MeasureMedian   = "median"
	MeasureMean     = "mean"
	MeasureTail     = "p99"
)

// Change is a step from one value of an axis to another, under every condition that has both.
type Change struct {
	Axis string
	Matching
	// Conditions holds, for each, the repeats of the profile that has the new value.
	Conditions [][]*Profile
	// Medians holds how far the median moved under each condition that can be timed.
	Medians []float64
	// Effect is the largest that chance does not explain, or has no Measure.
	Effect
}

// Effect is what a change did under one condition.
type Effect struct {
	Measure string
	stats.Estimate
	Under []*Profile
}

// Size ranks effects: failures above any time.
func (e Effect) Size() float64 {
	if e.Measure == MeasureFailures {
		return 1e9 * math.Abs(e.Value)
	}
	return math.Abs(e.Value)
}

// Notable reports whether a difference from a profile's times is worth a sentence.
func Notable(ms float64, from *Profile) bool { return math.Abs(ms) >= max(1, from.MedianTime()/100) }

// GoesWith lists an axis and the columns that its value decides.
func GoesWith(key string) []string {
	switch key {
	case "tls":
		return axis.Columns(axis.TLS)
	case "network":
		return []string{key, "rtt_ms", "bandwidth_mbit", "uplink_bandwidth_mbit"}
	case "transport":
		return append(axis.Columns(axis.TCPOnly), key)
	case "client_command":
		return []string{key, "client"}
	case "archive":
		return append(axis.Columns(axis.Derived), "link")
	}
	return []string{key}
}

// findChanges covers every axis that varies, and puts the largest effect first.
func (s *Study) findChanges() (changes []Change) {
	profiles := lists.Where(s.Profiles, (*Profile).AsAsked)
	for _, key := range Varying(s.AxesBut("repeat", "host"), profiles) {
		if axis.Of(key).Has(axis.PartOfTLS) {
			continue
		}
		free := GoesWith(key)
		// Archives that share no value of the axis are compared across it.
		if len(s.Sources) > 1 && len(GroupBy([]string{key, "archive"}, profiles)) == len(ValuesOn(key, profiles)) {
			free = append(slices.Clip(free), "archive", "host")
		}
		m := Matching{Baseline: map[*Profile]*Profile{}}
		for _, cell := range GroupBy(s.AxesBut(free...), profiles) {
			baseline := slices.MinFunc(cell, func(a, b *Profile) int { return plainerOn(key, a, b) })
			for _, p := range cell {
				if p.On(key) != baseline.On(key) {
					m.Profiles, m.Baseline[p] = append(m.Profiles, p), baseline
				}
			}
		}
		for _, step := range lists.Group(m.Profiles, func(p *Profile) [2]string { return [2]string{p.On(key), m.Baseline[p].On(key)} }) {
			c := Change{Axis: key, Matching: m, Conditions: GroupBy(s.AxesBut("repeat"), step)}
			c.measure()
			changes = append(changes, c)
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(b.Size(), a.Size()) })
	return changes
}

// plainerOn puts first the value that others are set against: the default, or else the least number.
func plainerOn(key string, a, b *Profile) int {
	rank := func(p *Profile) float64 {
		if value := p.On(key); value == axis.Of(key).Default && key != "stack" || key == "tls" && value == preferredBaseline {
			return math.Inf(-1)
		} else if number := stats.Number(value); !math.IsNaN(number) && !axis.Of(key).Has(axis.Name) {
			return number
		}
		return math.Inf(1)
	}
	return cmp.Compare(rank(a), rank(b))
}

// timesCompare is false where two clocks start at different moments, or the machine spoilt one.
func (c *Change) timesCompare(p *Profile) bool {
	b := c.Baseline[p]
	return p.HasTimes() && b.HasTimes() && p.TimesName() == b.TimesName() && !p.Disturbed() && !b.Disturbed() &&
		p.On("client") == b.On("client") && p.On("client_command") == b.On("client_command")
}

func (c *Change) measure() {
	var candidates []Effect
	for _, repeats := range c.Conditions {
		add := func(measure string, pool []*Profile, of func(*Profile) float64) float64 {
			var sum float64
			for _, p := range pool {
				sum += of(p) - of(c.Baseline[p])
			}
			candidates = append(candidates, Effect{measure, stats.Estimate{Value: sum / float64(len(pool))}, pool})
			return sum / float64(len(pool))
		}
		add(MeasureFailures, repeats, func(p *Profile) float64 { return stats.Percent(p.Failures(), p.Requests) })
		timed := lists.Where(repeats, c.timesCompare)
		if len(timed) == 0 {
			continue
		}
		c.Medians = append(c.Medians, add(MeasureMedian, timed, (*Profile).MedianTime))
		if both := c.With(timed); timed[0].Succeeded() && slices.ContainsFunc(both, func(p *Profile) bool { return p.LosesByChance() || p.Loaded() }) {
			add(MeasureMean, timed, (*Profile).MeanTime)
			add(MeasureTail, timed, func(p *Profile) float64 { return p.Tail.Value })
		}
	}
	// The median is what most requests meet, so another measure must be twice as large to be named in its place.
	weight := func(e Effect) float64 {
		return e.Size() * map[bool]float64{true: 2, false: 1}[e.Measure == MeasureMedian]
	}
	slices.SortStableFunc(candidates, func(a, b Effect) int { return cmp.Compare(weight(b), weight(a)) })
	for _, e := range candidates {
		if e.Value == 0 || e.Measure != MeasureFailures && !Notable(e.Value, c.Baseline[e.Under[0]]) {
			continue
		}
		if e.Estimate = c.estimate(e); e.StandsOutAmong(len(candidates)) {
			c.Effect = e
			return
		}
	}
}

func (c *Change) estimate(e Effect) stats.Estimate {
	switch e.Measure {
	case MeasureMedian:
		return c.Percentile(e.Under, 0.5)
	case MeasureMean:
		return c.Mean(e.Under)
	case MeasureTail:
		// A bootstrap is too sure of a p99, so each repeat must show the gap by itself.
		gap := stats.Estimate{Value: e.Value, Low: e.Value, High: e.Value}
		for _, p := range e.Under {
			gap = gap.Widened(stats.PercentileGap(p.TTFB, c.Baseline[p].TTFB, 0.99))
		}
		return gap
	}
	if math.Abs(e.Value) == 100 && !slices.ContainsFunc(c.With(e.Under), (*Profile).LosesByChance) {
		return stats.Estimate{Value: e.Value, Low: e.Value, High: e.Value} // no chance was at work
	}
	counts := lists.Map(c.With(e.Under), func(p *Profile) stats.Count {
		return stats.Count{Hits: float64(p.Failures()), Trials: float64(p.Requests)}
	})
	return stats.ShareDifference(counts[:len(e.Under)], counts[len(e.Under):]).Percent()
}
