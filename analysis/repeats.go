package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// variation sets the spread of one condition's repeats beside that within them.
type variation struct {
	profiles []*profile
	// median is the mean of the repeats' medians, between their standard
	// deviation, and within what sampling alone would make that.
	median, within, between float64
	leastP99, mostP99       float64
	overlap                 table.Cell
}

func (s *Study) variations(profiles []*profile) (variations []variation) {
	for _, repeats := range groupBy(s.axesBut([]string{"repeat"}), where(profiles, (*profile).succeeded)) {
		if len(repeats) < 2 {
			continue
		}
		var medians, variances, p99s, lows, highs []float64
		for _, p := range repeats {
			standardError := stats.MedianError(p.ttfb)
			medians, variances = append(medians, p.median.Value), append(variances, standardError*standardError)
			p99s, lows, highs = append(p99s, p.tail.Value), append(lows, p.tail.Low), append(highs, p.tail.High)
		}
		v := variation{profiles: repeats, within: math.Sqrt(stat.Mean(variances, nil)), leastP99: slices.Min(p99s), mostP99: slices.Max(p99s)}
		v.median, v.between = stat.MeanStdDev(medians, nil)
		if shared := slices.Min(highs) - slices.Max(lows); !math.IsNaN(shared) {
			v.overlap = table.Bool(shared >= 0)
		}
		variations = append(variations, v)
	}
	return variations
}

func (s *Study) repeatsTable() *table.Table {
	t := s.sheetBut([]string{"repeat"}, numberColumns(0, "repeats"), numberColumns(1, "p50_ms"),
		numberColumns(3, "p50_within_ms", "p50_between_ms", "p50_run_effect_ms"),
		numberColumns(1, "p99_min_ms", "p99_max_ms"), numberColumns(2, "p99_ratio"), textColumns("p99_intervals_overlap"))
	for _, v := range s.variations(s.profiles) {
		flags := flagIf(poolFlags(v.profiles...), slices.ContainsFunc(v.profiles, (*profile).straddles), flagStraddles)
		runEffect := math.Sqrt(max(0, v.between*v.between-v.within*v.within))
		t.add(v.profiles[0], flagIf(flags, v.overlap == table.Cell{}, flagFewSamples),
			cellsOf(len(v.profiles), v.median, v.within, v.between, runEffect, v.leastP99, v.mostP99, v.mostP99/v.leastP99, v.overlap)...)
	}
	return t.finish("p50_within_ms is the standard error of one run's median, and p50_between_ms the standard deviation of the repeats' medians. " +
		"p50_run_effect_ms is the part of the second that the first does not explain. With two or three repeats, both are rough.")
}
