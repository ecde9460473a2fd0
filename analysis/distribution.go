package analysis

import (
	"math"
	"slices"
	"sort"

	"github.com/pqlab/pqlab/internal/table"
)

// A distribution is read in even steps, and in equal ratios over its slowest quarter.
const (
	evenPoints = 20
	tailPoints = 45
)

// distributionRanks returns the ranks to show, each the first of its value.
func distributionRanks(sorted []float64) []int {
	n := len(sorted)
	var ranks []int
	for i := range evenPoints {
		ranks = append(ranks, i*n/evenPoints)
	}
	for i := range tailPoints + 1 {
		ranks = append(ranks, n-int(math.Round(math.Pow(max(float64(n)/4, 1), float64(i)/tailPoints))))
	}
	for i, rank := range ranks {
		ranks[i] = sort.SearchFloat64s(sorted, sorted[rank])
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

func (s *Study) distributionTable() *table.Table {
	t := s.sheetBut(nil, textColumns("profile"), numberColumns(1, "ttfb_ms"), numberColumns(2, "share_slower_pct"))
	for _, p := range where(s.profiles, (*profile).succeeded) {
		opening, flags, n := slices.Clip(axisCells(t.axes, p)), poolFlags(p), len(p.ttfb)
		for _, rank := range distributionRanks(p.ttfb) {
			cells := []table.Cell{table.Text(p.planned.ID), table.Float(p.ttfb[rank]), table.Float(percent(n-rank, n))}
			t.rows = append(t.rows, table.Row{Cells: slices.Concat(opening, cells), Flags: flags})
		}
	}
	return t.finish("Each point is a measured time to first byte, with the share of the profile's successes that took as long or longer.")
}
