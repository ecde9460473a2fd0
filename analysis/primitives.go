package analysis

import (
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

const primitiveAxis = "primitive"

func (s *Study) primitivesTable() *table.Table {
	axes := slices.DeleteFunc(s.axes(nil), func(a axis) bool { return !slices.Contains([]string{"stack", "repeat", "host", "archive"}, a.key) })
	t := newSheet(axes, slices.Concat(textColumns("algorithm", "operation"), numberColumns(0, "timings"), estimateColumns(1, "median", "_us")))
	for _, p := range s.primitives {
		for _, operation := range p.operations {
			median := stats.Median(slices.Sorted(slices.Values(operation.Micros)))
			t.add(p, flagIf(nil, !median.Bounded(), flagFewSamples), cellsOf(operation.Algorithm, operation.Name, len(operation.Micros), median)...)
		}
	}
	return t.finish("Times of single cryptographic operations, in microseconds. They are no part of any request's time.")
}
