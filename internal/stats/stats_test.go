package stats

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func ranks(n int) (sorted []float64) {
	for i := range n {
		sorted = append(sorted, float64(i+1))
	}
	return sorted
}

func TestPercentileInterpolates(t *testing.T) {
	got := fmt.Sprint(Percentile(nil, 0.5), Percentile(ranks(1), 0.99), Percentile(ranks(4), 0.5), Percentile(ranks(4), 0.75), Percentile(ranks(4), 1))
	if got != "NaN 1 2.5 3.25 4" {
		t.Error(got)
	}
}

func TestIntervalRanks(t *testing.T) {
	for n, want := range map[int]string{0: "NaN NaN", 1: "1 NaN", 367: "359 NaN", 368: "360 368", 1000: "983 997"} {
		if got := fmt.Sprint(PercentileInterval(ranks(n), 0.99, 0.05)); got != want {
			t.Errorf("n = %d: got %s, want %s", n, got, want)
		}
	}
	if got := SamplesToBound(0.99, 0.05); got != 368 {
		t.Errorf("%d samples are said to suffice", got)
	}
}

func TestRateDisagreesOnlyBeyondChance(t *testing.T) {
	random, alarms := rand.New(rand.NewPCG(1, 1)), 0
	for range 2000 {
		hits := 0
		for range 2000 {
			if random.Float64() < 0.02 {
				hits++
			}
		}
		if RateDisagrees(hits, 2000, 0.02, 0.05) {
			alarms++
		}
	}
	if alarms < 40 || alarms > 120 {
		t.Errorf("%d false alarms in 2000 at the 5%% level", alarms)
	}
	got := fmt.Sprint(RateDisagrees(1, 100, 0, 0.05), RateDisagrees(0, 100, 0.001, 0.05),
		RateDisagrees(200_100, 1e7, 0.02, 1e-6), RateDisagrees(195_000, 1e7, 0.02, 1e-6))
	if got != "true false false true" {
		t.Error(got)
	}
}
