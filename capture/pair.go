package capture

import (
	"iter"
	"slices"
)

// Pair analyses packets from taps at both ends of a path, stamped by one clock.
// It returns the connections that the client's tap saw, timed as the client saw
// them, with each direction counted at its sender. A packet that only its
// sender's tap saw is known to be lost, so less is left to inference.
func Pair(client, server []Packet, keyLog []byte) []*Connection {
	return PairStreams(slices.Values(client), slices.Values(server), keyLog)
}

// PairStreams is Pair for packets that need not fit in memory. It keeps no reference to their data.
func PairStreams(client, server iter.Seq[Packet], keyLog []byte) []*Connection {
	far := NewAnalyzer(func(*Connection) {})
	far.witness = true
	for packet := range server {
		far.Add(packet)
	}
	var connections []*Connection
	near := NewAnalyzer(func(c *Connection) { connections = append(connections, c) })
	near.far, near.KeepPackets = far, func(int) bool { return true }
	near.AddKeys(keyLog)
	for packet := range client {
		near.Add(packet)
	}
	near.Finish()
	return connections
}

// witnessOf finds the server's view of a flow: the one on the same ports that
// the same SYN opened.
func (a *Analyzer) witnessOf(f *flow) *flow {
	for _, far := range a.witnessed[keyOf(f.ends[0], f.ends[1])] {
		if far.ends == f.ends && far.senders[0].base == f.senders[0].base {
			return far
		}
	}
	return &flow{detail: new(detail)} // nothing got through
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
