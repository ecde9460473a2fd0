package pcapview

import (
	"slices"
	"sort"
	"time"
)

// Slowest is a view that remembers the slowest connections on their way to another.
type Slowest struct {
	View
	Limit int
	// ByHandshake leaves out the time after the handshake, which an idle client can make long.
	ByHandshake bool
	// Entries run from the slowest down; of equals, the first reported leads.
	Entries []Entry
}

// Add ranks a connection and passes it on.
func (s *Slowest) Add(e Entry) error {
	s.rank(e)
	return s.View.Add(e)
}

func (s *Slowest) timeOf(e Entry) time.Duration {
	if s.ByHandshake {
		return e.Secured
	}
	return e.elapsed()
}

func (s *Slowest) rank(e Entry) {
	place := sort.Search(len(s.Entries), func(i int) bool { return s.timeOf(s.Entries[i]) < s.timeOf(e) })
	if place < s.Limit && (!s.ByHandshake || e.Secured > 0) {
		s.Entries = slices.Insert(s.Entries[:min(len(s.Entries), s.Limit-1)], place, e)
	}
}
