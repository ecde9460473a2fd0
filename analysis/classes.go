package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

const (
	classNote = "A request's class goes by its excess over its profile's median: round_trip from half a round trip (at least 10 ms), " +
		"sub_second from 100 ms, one_second from 900 ms, longer from 1600 ms. A host's own pauses count too."
	poolNote = "Rows pool MTUs, round-trip times, repeats, stacks and hosts."
)

// pooledButLoss are the axes that the tables of causes pool.
var pooledButLoss = append(slices.Clip(pooledAxes), "loss_pct")

func (s *Study) classesTable() *table.Table {
	t := s.sheetBut(pooledAxes, numberColumns(0, "profiles", "requests"), textColumns("delay_class"),
		estimateColumns(2, "share", "_pct"), numberColumns(2, "predicted_pct"))
	for _, pool := range groupBy(t.axes, where(s.profiles, (*profile).timed)) {
		flags := flagIf(poolFlags(pool...), len(pool) < stats.FewestClusters, flagFewClusters)
		for _, class := range delayedClasses {
			var hits, trials []float64
			for _, p := range pool {
				hits, trials = append(hits, float64(p.classes[class])), append(trials, float64(p.classified()))
			}
			predicted := math.NaN()
			if class == classOneSecond {
				predicted = pooledPredictedPct(pool)
			}
			t.add(pool[0], flags, cellsOf(len(pool), sum(pool, (*profile).classified), class, stats.PooledShare(hits, trials).Percent(), predicted)...)
		}
	}
	return t.finish(classNote, poolNote+" Shares are of successes plus failures.",
		"The 95% intervals resample whole profiles, and are never narrower than the exact binomial interval.")
}

func causesOf(p *profile) map[causeKey]*tally { return p.causes }

func (s *Study) causesTable() *table.Table {
	t := s.sheetBut(pooledButLoss, textColumns("delay_class", "cause"), numberColumns(0, "requests"),
		numberColumns(1, "share_of_class_pct", "median_cost_ms"))
	for _, pool := range groupBy(t.axes, where(s.profiles, func(p *profile) bool { return len(p.causes) > 0 })) {
		tallies, flags := pooledTallies(pool, causesOf), poolFlags(pool...)
		keys := slices.SortedFunc(maps.Keys(tallies), func(a, b causeKey) int {
			return cmp.Or(tallies[b].count-tallies[a].count, cmp.Compare(a.cause, b.cause))
		})
		for _, class := range delayedClasses {
			whole := sum(pool, inClass(class))
			for _, key := range keys {
				if found := tallies[key]; key.class == class {
					t.add(pool[0], flags, cellsOf(class, key.cause, found.count, percent(found.count, whole), stats.MedianOf(found.costs))...)
				}
			}
		}
	}
	return t.finish("A request's cause is its largest wait, as its packets show it, and the cost is that wait's.",
		classNote, poolNote+" They also pool loss rates.")
}

func (s *Study) lossesTable() *table.Table {
	t := s.sheetBut(pooledButLoss, textColumns("cause", "message", "recovery"), numberColumns(0, "waits"), numberColumns(1, "median_cost_ms"))
	for _, pool := range groupBy(t.axes, where(s.profiles, func(p *profile) bool { return len(p.losses) > 0 })) {
		tallies, flags := pooledTallies(pool, func(p *profile) map[lossKey]*tally { return p.losses }), poolFlags(pool...)
		for _, key := range slices.SortedFunc(maps.Keys(tallies), func(a, b lossKey) int {
			return cmp.Or(tallies[b].count-tallies[a].count, cmp.Compare(a.cause, b.cause), cmp.Compare(a.message, b.message), cmp.Compare(a.recovery, b.recovery))
		}) {
			t.add(pool[0], flags, cellsOf(key.cause, key.message, key.recovery, tallies[key].count, stats.MedianOf(tallies[key].costs))...)
		}
	}
	return t.finish("Each wait for a lost packet before the first byte counts, so a request can count twice. A loss that cost no time does not.",
		poolNote+" They also pool loss rates.")
}
