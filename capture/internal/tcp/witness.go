package tcp

import (
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/transport"
)

// Pair finds the server's view of a flow: the one that the same SYN opened.
func (f *flow) Pair(witnesses []transport.Flow) {
	for _, witness := range witnesses {
		if far, isTCP := witness.(*flow); isTCP && far.ends == f.ends && far.senders[0].base == f.senders[0].base {
			f.far = far
			return
		}
	}
	f.far = &flow{detail: new(detail), senders: [2]sender{{counts: new(fact.Direction)}, {counts: new(fact.Direction)}}} // nothing got through
}

// addWitness sets the server's log beside the client's, and matches up the two
// sightings of each packet.
func (t *timeline) addWitness(far, near *flow) {
	t.far = append([]event{}, far.detail.log...)
	shift := far.result.Start.Sub(near.result.Start)
	type identity struct {
		start, ack  int64
		length      int32
		tsVal       uint32
		id          uint16
		side, flags uint8
	}
	identify := func(e *event) identity { return identity{e.start, e.ack, e.length, e.tsVal, e.id, e.side, e.flags} }
	unmatched := make(map[identity][]*event, len(t.far))
	for i := range t.far {
		e := &t.far[i]
		e.at += shift
		unmatched[identify(e)] = append(unmatched[identify(e)], e)
	}
	for i := range t.log {
		e := &t.log[i]
		if twins := unmatched[identify(e)]; len(twins) > 0 {
			e.twin, twins[0].twin, unmatched[identify(e)] = twins[0], e, twins[1:]
		}
	}
	t.markUnmatched(t.log, t.client, t.far)
	t.markUnmatched(t.far, t.server, t.log)
}

// markUnmatched marks as lost what a side sent and the other tap never saw,
// unless it may still have been on its way when the taps were read.
func (t *timeline) markUnmatched(own []event, side uint8, other []event) {
	if len(other) == maxLog {
		return // that log was cut short
	}
	end := own[max(len(own)-1, 0):]
	for i := range own {
		if e := &own[i]; e.side == side && e.twin == nil {
			last := end[0].at
			if len(other) > 0 {
				last = max(last, other[len(other)-1].at)
			}
			e.lost = last-e.at > (t.reach[0]+t.reach[1])*3/4
		}
	}
}
