package predict

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// toy is a protocol whose every lost packet is sent again, and can be lost again.
func toy(lost func(place int) bool) (packets int, ttfb float64) {
	for _, cost := range []float64{1000, 1000, 0, 0, 300, 0, 50, 50, 50, 50, 300, 0} {
		for packets++; lost(packets) && cost > 0; packets++ {
			ttfb, cost = ttfb+cost, 2*cost
		}
	}
	return packets, 150 + ttfb
}

func toyMap(mostLosses int, spanOf func(k int) int) archive.LossMap {
	m, random := archive.LossMap{Timeout: 5000}, rand.New(rand.NewPCG(3, 4))
	for k := range mostLosses + 1 {
		m.Spans = append(m.Spans, spanOf(k))
		for i := range 1200 {
			trial := archive.Trial{Lose: random.Perm(spanOf(k))[:k]}
			for j := range trial.Lose {
				trial.Lose[j]++
			}
			if slices.Sort(trial.Lose); k == 1 {
				trial.Lose[0] = 1 + i%spanOf(k)
			}
			packets, ttfb := toy(func(place int) bool { return slices.Contains(trial.Lose, place) })
			trial.Packets, trial.TTFB = packets, archive.Optional[float64]{Value: ttfb, Known: ttfb < m.Timeout}
			m.Trials = append(m.Trials, trial)
		}
	}
	return m
}

func TestBoundsHoldWhatRandomLossGives(t *testing.T) {
	whole, short := toyMap(6, func(k int) int { return 11 + k }), toyMap(2, func(int) int { return 12 })
	for _, loss := range []float64{0.005, 0.02, 0.1} {
		const n = 400_000
		random := rand.New(rand.NewPCG(5, 6))
		var times []float64
		for range n {
			if _, ttfb := toy(func(int) bool { return random.Float64() < loss }); ttfb < 5000 {
				times = append(times, ttfb)
			}
		}
		slices.Sort(times)
		median := stats.Percentile(times, 0.5)
		from, _ := slices.BinarySearch(times, median+900)
		to, _ := slices.BinarySearch(times, median+1600)
		for _, m := range []archive.LossMap{whole, short} {
			p := New(m).At(loss)
			for name, c := range map[string]struct {
				got         stats.Estimate
				want, slack float64
			}{
				"1 s class": {p.Share(900, 1600), float64(to-from) / n, 4 * math.Sqrt(float64(to-from)) / n},
				"failures":  {p.Share(math.Inf(1), math.Inf(1)), 1 - float64(len(times))/n, 4 * math.Sqrt(float64(n-len(times)+1)) / n},
				"p95":       {p.Percentile(0.95), stats.Percentile(times, 0.95), 0},
			} {
				if c.want < c.got.Low-c.slack || c.want > c.got.High+c.slack {
					t.Errorf("%d strata at loss %v: %s is %v, predicted %+v", len(m.Spans), loss, name, c.want, c.got)
				}
			}
			if total := p.draws[0].between(0, math.Inf(1)) + p.draws[0].between(math.Inf(1), math.Inf(1)) + p.Unexplored(); math.Abs(total-1) > 1e-9 {
				t.Errorf("the probabilities add up to %v", total)
			}
		}
		if narrow := New(whole).At(loss).Share(900, 1600); narrow.High-narrow.Low > 0.15*narrow.Value {
			t.Errorf("at loss %v the bounds say little: %+v", loss, narrow)
		}
	}
	if deep, shallow := New(whole).At(0.1).Unexplored(), New(short).At(0.1).Unexplored(); deep > 0.002 || shallow < 0.1 {
		t.Errorf("unexplored at 10%%: %v with six losses, %v with two", deep, shallow)
	}
}

func TestWeightsUndoAnUnevenChoiceOfTrials(t *testing.T) {
	even := toyMap(4, func(k int) int { return 11 + k })
	uneven := even
	uneven.Trials = nil
	for _, trial := range even.Trials {
		if len(trial.Lose) > 0 && trial.Lose[0] <= 2 {
			trial.Weight = 0.25
			uneven.Trials = append(uneven.Trials, trial, trial, trial)
		}
		uneven.Trials = append(uneven.Trials, trial)
	}
	if got, want := New(uneven).At(0.02).Share(900, 1600).Value, New(even).At(0.02).Share(900, 1600).Value; math.Abs(got-want) > 1e-9 {
		t.Errorf("the 1 s class is %v, and %v from even trials", got, want)
	}
}

func TestP99PassesASecondWhereOneInAHundredLosesASYN(t *testing.T) {
	model := New(toyMap(6, func(k int) int { return 11 + k }))
	if got := model.Crossing(0.99, 1100); math.Abs(got.Value-0.005) > 0.0002 || got.Low > got.Value || got.High < got.Value {
		t.Errorf("crossing at %+v, want 0.5%%", got)
	}
	if got := model.Crossing(0.99, 100).Value; got != 0 {
		t.Errorf("a budget below the clean time is passed at %v", got)
	}
}
