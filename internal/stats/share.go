package stats

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// Share is hits in trials, with the exact interval of Clopper and Pearson.
func Share(hits, trials float64) Estimate {
	if trials <= 0 {
		return unbounded(math.NaN())
	}
	e := Estimate{hits / trials, 0, 1}
	if hits > 0 {
		e.Low = distuv.Beta{Alpha: hits, Beta: trials - hits + 1}.Quantile(alpha / 2)
	}
	if hits < trials {
		e.High = distuv.Beta{Alpha: hits + 1, Beta: trials - hits}.Quantile(1 - alpha/2)
	}
	return e
}

// PooledShare pools clusters' counts. Its interval is the cluster bootstrap's,
// but never narrower than the exact one: a bootstrap of rare events can have no
// width at all. With too few clusters it is the exact one.
func PooledShare(hits, trials []float64) Estimate {
	exact := Share(floats.Sum(hits), floats.Sum(trials))
	if clustered := ClusterRatio(hits, trials); clustered.Bounded() {
		return exact.Widened(clustered)
	}
	return exact
}

// Count is the hits in one cluster's trials.
type Count struct{ Hits, Trials float64 }

// ShareDifference is the mean difference in share over pairs of clusters. Its
// interval joins the two sides' exact intervals in quadrature, as Newcombe's
// does, and is widened to the cluster bootstrap's where there are enough pairs.
func ShareDifference(counts, baselines []Count) Estimate {
	a, b := meanShare(counts), meanShare(baselines)
	difference := a.Value - b.Value
	e := Estimate{
		difference,
		difference - math.Hypot(a.Value-a.Low, b.High-b.Value),
		difference + math.Hypot(a.High-a.Value, b.Value-b.Low),
	}
	differences := make([]float64, len(counts))
	for i, count := range counts {
		differences[i] = count.Hits/count.Trials - baselines[i].Hits/baselines[i].Trials
	}
	if clustered := ClusterMean(differences); clustered.Bounded() {
		return e.Widened(clustered)
	}
	return e
}

// meanShare weighs clusters equally, so unequal ones are worth fewer trials than they hold.
func meanShare(counts []Count) Estimate {
	var shares, reciprocals float64
	for _, count := range counts {
		shares, reciprocals = shares+count.Hits/count.Trials, reciprocals+1/count.Trials
	}
	n := float64(len(counts))
	trials := n * n / reciprocals
	return Share(shares/n*trials, trials)
}

// AtMost is the chance of so few hits in trials at the rate p.
func AtMost(hits, trials int, p float64) float64 {
	switch {
	case hits < 0:
		return 0
	case hits >= trials || p <= 0:
		return 1
	case p >= 1:
		return 0
	}
	return distuv.Binomial{N: float64(trials), P: p}.CDF(float64(hits))
}

// AtLeast is the chance of so many hits in trials at the rate p.
func AtLeast(hits, trials int, p float64) float64 { return AtMost(trials-hits, trials, 1-p) }

// PercentileInTail is the chance that the pth percentile of n samples lies
// wholly in a tail that holds the given share of the distribution.
func PercentileInTail(n int, p, share float64) float64 {
	if n == 0 || math.IsNaN(share) {
		return math.NaN()
	}
	return AtLeast(n-int(float64(n-1)*p), n, share)
}

// SamplesToSettle is about how many samples put the pth percentile's interval on
// one side of the border of such a tail, 19 times in 20. It is rounded up to two
// digits, and infinite where the percentile is the border.
func SamplesToSettle(p, share float64) float64 {
	gap := math.Abs(share - (1 - p))
	if gap < 1e-12 {
		return math.Inf(1)
	}
	spread := distuv.UnitNormal.Quantile(1-alpha/2)*math.Sqrt(p*(1-p)) + distuv.UnitNormal.Quantile(1-alpha)*math.Sqrt(share*(1-share))
	// The last term corrects the normal approximation for whole counts.
	n := max(spread*spread/(gap*gap)+2/gap, float64(SamplesToBound(p, alpha)))
	unit := math.Pow(10, math.Floor(math.Log10(n))-1)
	return math.Ceil(n/unit) * unit
}
