package pcapview

import (
	"slices"
	"sort"
)

// Slowest is a view that remembers the slowest connections on their way to another.
type Slowest struct {
	View
	Limit int
	// Entries run from the slowest down; of equals, the first reported leads.
	Entries []Entry
}

// Add ranks a connection and passes it on.
func (s *Slowest) Add(e Entry) error {
	s.rank(e)
	return s.View.Add(e)
}

func (s *Slowest) rank(e Entry) {
	place := sort.Search(len(s.Entries), func(i int) bool { return s.Entries[i].elapsed() < e.elapsed() })
	if place < s.Limit {
		s.Entries = slices.Insert(s.Entries[:min(len(s.Entries), s.Limit-1)], place, e)
	}
}
