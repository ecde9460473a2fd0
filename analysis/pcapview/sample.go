package pcapview

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/pqlab/pqlab/internal/stats"
)

const (
	// exactSamples are kept as they are. Past that, all are counted in buckets.
	exactSamples = 200_000
	// bucketWidth is in natural logarithms, so a bucket's middle is within 0.05% of its values.
	bucketWidth = 0.001
)

// sample gives percentiles of any number of times in bounded memory.
type sample struct {
	n       int
	longest float64
	values  []float64
	buckets map[int]int
}

// add leaves out an unknown time.
func (s *sample) add(d time.Duration) {
	if d <= 0 {
		return
	}
	s.n, s.longest, s.values = s.n+1, max(s.longest, ms(d)), append(s.values, ms(d))
	if s.n <= exactSamples {
		return
	}
	if s.buckets == nil {
		s.buckets = map[int]int{}
	}
	for _, value := range s.values {
		s.buckets[int(math.Round(math.Log(value)/bucketWidth))]++
	}
	s.values = s.values[:0]
}

// percentile is in milliseconds.
func (s *sample) percentile(p float64) float64 {
	if s.buckets == nil {
		slices.Sort(s.values)
		return stats.Percentile(s.values, p)
	}
	rank, fraction := math.Modf(float64(s.n-1) * p)
	return (1-fraction)*s.bucketed(int(rank)) + fraction*s.bucketed(int(rank)+1)
}

func (s *sample) bucketed(rank int) float64 {
	for _, bucket := range slices.Sorted(maps.Keys(s.buckets)) {
		if rank -= s.buckets[bucket]; rank < 0 {
			return min(math.Exp(float64(bucket)*bucketWidth), s.longest)
		}
	}
	return s.longest
}
