package analysis

import (
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

const preferredBaseline = "classical"

// matching pairs profiles with those of the baseline configuration that agree
// on every other axis. Both of a pair have a success, and ran as asked.
type matching struct {
	profiles []*profile
	baseline map[*profile]*profile
}

func (s *Study) matchConfigurations() matching {
	m := matching{baseline: map[*profile]*profile{}}
	names := map[*source]string{}
	timed := where(s.profiles, (*profile).timed)
	for _, p := range timed {
		if _, chosen := names[p.source]; !chosen || p.on("tls") == preferredBaseline {
			names[p.source] = p.on("tls")
		}
	}
	for _, cell := range groupBy(s.axesBut(tlsAxes), where(timed, func(p *profile) bool { return p.succeeded() && p.asAsked() })) {
		at := slices.IndexFunc(cell, func(p *profile) bool { return p.on("tls") == names[p.source] })
		for i, p := range cell {
			if at >= 0 && i != at {
				m.baseline[p] = cell[at]
			}
		}
	}
	m.profiles = where(timed, func(p *profile) bool { return m.baseline[p] != nil })
	return m
}

// with returns the profiles followed by their baselines.
func (m matching) with(pool []*profile) []*profile {
	both := slices.Clone(pool)
	for _, p := range pool {
		both = append(both, m.baseline[p])
	}
	return both
}

// percentile is the mean difference from the baseline, in ms.
func (m matching) percentile(pool []*profile, fraction float64) stats.Estimate {
	var samples, baselines [][]float64
	var differences []float64
	for _, p := range pool {
		samples, baselines = append(samples, p.ttfb), append(baselines, m.baseline[p].ttfb)
		differences = append(differences, p.percentile(fraction)-m.baseline[p].percentile(fraction))
	}
	if len(pool) < stats.FewestClusters {
		return stats.PercentileDifference(samples, baselines, fraction)
	}
	return stats.ClusterMean(differences)
}

// share is the mean difference from the baseline in some classes, in percentage points.
func (m matching) share(pool []*profile, classes ...string) stats.Estimate {
	var counts []stats.Count
	for _, p := range m.with(pool) {
		count := stats.Count{Trials: float64(p.classified())}
		for _, class := range classes {
			count.Hits += float64(p.classes[class])
		}
		counts = append(counts, count)
	}
	return stats.ShareDifference(counts[:len(pool)], counts[len(pool):]).Percent()
}

func (s *Study) differencesTable() *table.Table {
	t := s.sheetBut(pooledAxes, textColumns("baseline"), numberColumns(0, "pairs"), textColumns("measure"), estimateColumns(2, "difference", ""))
	m := s.matchConfigurations()
	for _, pool := range groupBy(t.axes, m.profiles) {
		both := m.with(pool)
		flags := flagIf(poolFlags(both...), len(pool) < stats.FewestClusters, flagFewClusters)
		add := func(measure string, e stats.Estimate, flags []table.Flag) {
			t.add(pool[0], flags, cellsOf(m.baseline[pool[0]].on("tls"), len(pool), measure, e)...)
		}
		for _, q := range []struct {
			name     string
			fraction float64
		}{{"p50_ms", 0.5}, {"p95_ms", 0.95}, {"p99_ms", 0.99}} {
			few := slices.ContainsFunc(both, func(p *profile) bool { return len(p.ttfb) < stats.SamplesToBound(q.fraction, intervalAlpha) })
			straddles := q.name == "p99_ms" && slices.ContainsFunc(both, (*profile).straddles)
			add(q.name, m.percentile(pool, q.fraction), flagIf(flagIf(flags, straddles, flagStraddles), few, flagFewSamples))
		}
		for _, class := range []string{classRoundTrip, classSubSecond, classOneSecond} {
			add(class+"_pct", m.share(pool, class), flags)
		}
	}
	return t.finish("Each difference is the mean, over pairs of profiles that differ only in TLS configuration, of this one's value less the baseline's. "+
		"Shares differ in percentage points. A pair needs a success on both sides, and a wire that shows what was asked for.", poolNote,
		"The 95% intervals resample whole pairs. They are not corrected for the number of rows, and one that includes zero does not show equality.")
}

const withinRunNote = "The 95% intervals resample each profile's requests, so they leave out variation between runs."

func (s *Study) overheadTable() *table.Table {
	t := s.sheetBut(nil, textColumns("baseline"), numberColumns(1, "baseline_p50_ms", "p50_ms"),
		estimateColumns(2, "difference", "_ms"), estimateColumns(1, "overhead", "_pct"))
	m := s.matchConfigurations()
	for _, p := range m.profiles {
		baseline := m.baseline[p]
		difference, relative := stats.MedianChange(p.ttfb, baseline.ttfb)
		t.add(p, flagIf(poolFlags(p, baseline), !difference.Bounded(), flagFewSamples),
			cellsOf(baseline.on("tls"), baseline.median.Value, p.median.Value, difference, relative.Percent())...)
	}
	return t.finish("Each profile's median time to first byte stands against that of the baseline configuration under the same conditions.", withinRunNote)
}
