package tcp

import (
	"slices"

	"github.com/pqlab/pqlab/capture/fact"
)

// numbering holds where each of a side's payload segments starts, in order.
type numbering []int64

// numbering lists a side's segments as they were first cut.
func (t *timeline) numbering(side uint8) numbering {
	var starts numbering
	for e := range t.sentBy(side) {
		// A retransmission may join bytes that the tap has seen to earlier ones that it has not.
		if e.isFirstCopy() || e.length > 0 && e.kind == repeat && e.start >= 0 && !t.carriedBefore(e) {
			starts = append(starts, max(e.start, 0))
		}
	}
	slices.Sort(starts)
	return starts
}

// carriedBefore reports whether an earlier packet had a packet's first byte.
func (t *timeline) carriedBefore(resent *event) bool {
	for e := range t.sentBy(resent.side) {
		if e == resent {
			break
		}
		if e.length > 0 && e.start <= resent.start && resent.start < e.end() {
			return true
		}
	}
	return false
}

// of returns the number, from 1, of the segment that first carried a byte.
func (n numbering) of(offset int64) int {
	after, _ := slices.BinarySearch(n, offset+1)
	return after
}

// messagesIn names the TLS messages that a packet carries any part of, and says whether any name is inferred.
func (t *timeline) messagesIn(e *event) (names []string, inferred bool) {
	if t.tls == nil {
		return nil, false
	}
	for i := range t.tls.Messages {
		if m := &t.tls.Messages[i]; t.carries(e, m) {
			if inferred = inferred || m.Inferred; !slices.Contains(names, m.Name) {
				names = append(names, m.Name)
			}
		}
	}
	return names, inferred
}

func (t *timeline) carries(e *event, m *fact.Message) bool {
	return m.Start < e.end() && e.start < m.End && t.sideOf(m.FromClient) == e.side
}
