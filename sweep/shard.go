package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/sweep/grid"
)

// Shard is one of the parts that a grid is split into. The zero Shard is the whole grid.
type Shard struct {
	// index counts from 1.
	index, count int
}

// String is "I/N", or empty for the whole grid.
func (s Shard) String() string {
	if s == (Shard{}) {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.index, s.count)
}

// Suffix keeps the names of the shards' archives apart.
func (s Shard) Suffix() string {
	if s == (Shard{}) {
		return ""
	}
	return fmt.Sprintf("-shard-%d-of-%d", s.index, s.count)
}

// Shard returns the part of the plan that falls to s, which may be empty, and
// says in a sentence how large that part is.
func (p *Plan) Shard(s Shard) (part *Plan, share string) {
	if s == (Shard{}) {
		return p, ""
	}
	// The whole grid is split, so that --only never moves a profile to another host.
	owners := splitCells(p.Grid.Profiles, s.count)
	narrowed := *p
	narrowed.shard = s
	narrowed.Profiles = slices.DeleteFunc(slices.Clone(p.Profiles), func(profile grid.Profile) bool {
		return owners[profile.Cell()] != s.index
	})
	switch {
	case s.index > len(owners):
		share = fmt.Sprintf("shard %s is empty: the grid has only %s to share out", s, words.Count(len(owners), "network condition"))
	case len(narrowed.Profiles) == 0:
		share = fmt.Sprintf("shard %s is empty: other shards have every profile that --only selects", s)
	default:
		share = fmt.Sprintf("shard %s has %d of %s", s, len(narrowed.Profiles), words.Count(len(p.Profiles), "profile"))
	}
	return &narrowed, share
}

// splitCells gives each cell, heaviest first, to the shard that has least so far.
func splitCells(profiles []grid.Profile, shards int) (owners map[string]int) {
	weights := map[string]int64{}
	for _, profile := range profiles {
		weights[profile.Cell()] += shardWeight(profile)
	}
	cells := slices.SortedFunc(maps.Keys(weights), func(a, b string) int {
		return cmp.Or(cmp.Compare(weights[b], weights[a]), strings.Compare(a, b))
	})
	owners = make(map[string]int, len(cells))
	loads := make([]int64, min(shards, len(cells)))
	for _, cell := range cells {
		lightest := slices.Index(loads, slices.Min(loads))
		loads[lightest] += weights[cell]
		owners[cell] = lightest + 1
	}
	return owners
}

// shardWeight is roughly a request's microseconds. Hosts must agree on the split
// whatever their release or processor, so it is in integers, shares nothing with
// the time estimate, and must never be tuned.
func shardWeight(p grid.Profile) int64 {
	const million, processes, timeouts = 1_000_000, 12_000, 3_000_000
	rtt, lostPerMillion := p.RTT.Microseconds(), int64(math.Round(p.Loss*million))
	return processes + 7*rtt/2 + lostPerMillion*(timeouts+12*rtt)/million
}
