package loss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Repeats asks how far a result moves when it is measured again.
var Repeats = question.Question{
	ID: "repeats", Heading: "Repeats",
	Sentence: "How much a result moves when it is measured again, beside how much it varies within one run.",
	Tables:   []question.Table{{Name: "repeats", Build: repeatsTable, Title: "Variation between and within repeats"}},
}

// variation sets the spread of one condition's repeats beside that within them.
type variation struct {
	profiles []*study.Profile
	// median is the mean of the repeats' medians, between their standard
	// deviation, and within what sampling alone would make that.
	median, within, between float64
	leastP99, mostP99       float64
	overlap                 table.Cell
}

func variations(s *study.Study, profiles []*study.Profile) (variations []variation) {
	for _, repeats := range study.GroupBy(s.AxesBut("repeat"), lists.Where(profiles, (*study.Profile).Succeeded)) {
		if len(repeats) < 2 {
			continue
		}
		var medians, variances, p99s, lows, highs []float64
		for _, p := range repeats {
			standardError := stats.MedianError(p.TTFB)
			medians, variances = append(medians, p.Median.Value), append(variances, standardError*standardError)
			p99s, lows, highs = append(p99s, p.Tail.Value), append(lows, p.Tail.Low), append(highs, p.Tail.High)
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

func repeatsTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut("repeat"), sheet.Numbers(0, "repeats"), sheet.Numbers(1, "p50_ms"),
		sheet.Numbers(3, "p50_within_ms", "p50_between_ms", "p50_run_effect_ms"),
		sheet.Numbers(1, "p99_min_ms", "p99_max_ms"), sheet.Numbers(2, "p99_ratio"), sheet.Text("p99_intervals_overlap"))
	for _, v := range variations(s, s.Profiles) {
		flags := sheet.FlagIf(sheet.PoolFlags(v.profiles...), slices.ContainsFunc(v.profiles, (*study.Profile).Straddles), sheet.Straddles)
		runEffect := math.Sqrt(max(0, v.between*v.between-v.within*v.within))
		t.Add(v.profiles[0], sheet.FlagIf(flags, v.overlap == table.Cell{}, sheet.FewSamples),
			len(v.profiles), v.median, v.within, v.between, runEffect, v.leastP99, v.mostP99, v.mostP99/v.leastP99, v.overlap)
	}
	return t.Finish("p50_within_ms is the standard error of one run's median, and p50_between_ms the standard deviation of the repeats' medians. " +
		"p50_run_effect_ms is the part of the second that the first does not explain. With two or three repeats, both are rough.")
}
