package quic

import (
	"cmp"
	"slices"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
)

// Ladder lists the datagrams in order of time, each as its sender's tap saw it.
func (t *timeline) Ladder() []fact.Segment {
	ladder := make([]fact.Segment, 0, len(t.events))
	for i := range t.events {
		e := &t.events[i]
		if e.guessed {
			continue
		}
		rung := fact.Segment{At: e.left, Arrived: e.arrived, FromClient: e.Side == client, Length: e.Size, Lost: e.lost, Packets: e.Describe()}
		if e.Data {
			rung.Number = e.number
		}
		if e.overtaken {
			rung.Mark = "reordered"
		} else if e.repeats {
			rung.Mark = "retransmission"
		}
		if names, inferred := t.messagesIn(e); !inferred {
			rung.Messages = names
		}
		ladder = append(ladder, rung)
	}
	slices.SortStableFunc(ladder, func(a, b fact.Segment) int { return cmp.Compare(a.At, b.At) })
	return ladder
}

// messagesIn names what a datagram carries any part of, and says whether a name comes from its place alone.
func (t *timeline) messagesIn(e *event) (names []string, inferred bool) {
	add := func(name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, s := range e.spans {
		known := false
		for i := range t.tls.Messages {
			m := &t.tls.Messages[i]
			if s.lane > handshakeLane || m.FromClient != (e.Side == client) {
				continue
			}
			base := t.log.Base[e.Side][s.lane]
			if _, overlaps := s.within(span{s.lane, m.Start - base, m.End - base}); overlaps && m.Name != tlsmsg.AlertMessage {
				known = true
				add(m.Name)
			}
		}
		switch {
		case s.lane == streamLane:
			add([2]string{"request", "response"}[e.Side])
		case s.lane == initialLane && !known: // an Initial has room for nothing else
			add([2]string{tlsmsg.ClientHello, tlsmsg.ServerHello}[e.Side])
		}
	}
	if e.has(quiclog.Retry) {
		add(fact.PacketRetry)
	}
	if len(names) == 0 && e.isSealed() && e.bears(quiclog.Handshake) {
		return []string{tlsmsg.EncryptedHandshake}, true
	}
	return names, false
}
