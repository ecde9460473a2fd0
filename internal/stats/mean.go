package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Mean is a sample's mean, with the variance of that mean.
type Mean struct {
	Value, Variance float64
	count           int
}

// MeanOf allows for a rare jump that the sample may have missed, as if it had met
// one such jump each way. Without that, a run that chanced on no loss would look
// certain. For jumps of 1 this is the width of Bonett and Price's interval for paired shares.
func MeanOf(values []float64, jump float64) Mean {
	mean, variance := stat.MeanVariance(values, nil)
	n := float64(len(values))
	return Mean{mean, variance/n + 2*jump*jump/(n*n), len(values)}
}

// Less is the difference from the mean of an independent sample.
func (m Mean) Less(other Mean) Mean {
	return Mean{m.Value - other.Value, m.Variance + other.Variance, min(m.count, other.count)}
}

// Average is the mean of independent means. With enough of them, its interval
// also holds that of a cluster bootstrap, which sees what varies between runs.
func Average(means []Mean) Estimate {
	var sum, variance, freedom float64
	values := make([]float64, len(means))
	for i, m := range means {
		values[i], sum, variance, freedom = m.Value, sum+m.Value, variance+m.Variance, freedom+float64(m.count-1)
	}
	n := float64(len(means))
	if math.IsNaN(variance) || freedom < 1 {
		return unbounded(sum / n)
	}
	half := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(1-alpha/2) * math.Sqrt(variance) / n
	e := Estimate{sum / n, sum/n - half, sum/n + half}
	if clustered := ClusterMean(values); clustered.Bounded() {
		return e.Widened(clustered)
	}
	return e
}
