package model

import (
	"slices"
	"sort"

	quic "github.com/pqlab/pqlab/internal/datagram"
)

// packet is a frame with its place in a connection.
type packet struct {
	name           Name
	connection     *connection // nil outside a known connection
	tcp            bool
	clientPort     uint16
	offset, length int
	finAttempt     int  // a FIN may ride on a payload segment
	splitHello     bool // a QUIC datagram with only a part of the first ClientHello
	tooBig         bool // an ICMP message from the narrow hop
}

// stray is neither TCP nor a part of a QUIC connection, so no trial can be told to be its own.
func (p *packet) stray() bool { return !p.tcp && p.connection == nil }

func (p *packet) openedIn(trial int) bool { return p.connection != nil && p.connection.trial == trial }

type connection struct {
	trial          int           // the trial during which its first packet came
	quic           *quic.Counter // nil for TCP
	client, server sender
	acksCovering   []int // for each rule, the bare ACKs that have covered its byte
	splitHello     int   // the size of a ClientHello that the middlebox saw span segments
}

// sender is what one end of a connection has sent so far.
type sender struct {
	initialSeq       uint32
	syns, fins, rsts int
	sent             int // bytes of the stream
	// segments follows the first few, which were acknowledged long ago and end at forgottenEnd.
	segments                []span
	forgotten, forgottenEnd int
	lastAck, acks           int
}

// span is a payload segment as first transmitted.
type span struct{ end, attempts int }

type ports struct {
	client, server uint16
	udp            bool
}

// portsOf reads the start of a TCP or UDP header.
func portsOf(header []byte, toServer, udp bool) ports {
	if toServer {
		return ports{client: be.Uint16(header), server: be.Uint16(header[2:]), udp: udp}
	}
	return ports{client: be.Uint16(header[2:]), server: be.Uint16(header), udp: udp}
}

// namer follows connections in order to name their packets. It keeps two
// generations of them, so that forgetting idle ones needs no scan.
type namer struct{ recent, older map[ports]*connection }

func newNamer() namer {
	return namer{recent: map[ports]*connection{}, older: map[ports]*connection{}}
}

// forgetIdle bounds memory over a long run of trials.
func (n *namer) forgetIdle() {
	const generation = 512
	const mostSpans = 1 << 16
	var spans int
	for _, c := range n.recent {
		spans += cap(c.client.segments) + cap(c.server.segments)
	}
	if len(n.recent) >= generation || spans > mostSpans {
		n.recent, n.older = n.older, n.recent
		clear(n.recent)
	}
}

func (n *namer) find(key ports) *connection {
	c := n.recent[key]
	if c == nil {
		if c = n.older[key]; c != nil {
			n.recent[key] = c
		}
	}
	return c
}

func (n *namer) identify(frame []byte, toServer bool, trial int) packet {
	p := packet{name: Name{ToServer: toServer, Attempt: 1}}
	s, ok := parseSegment(frame)
	if !ok {
		n.identifyQUIC(&p, frame, trial)
		return p
	}
	key := portsOf(s.body, toServer, false)
	c := n.find(key)
	if toServer && s.flags&(flagSyn|flagAck) == flagSyn && (c == nil || c.client.initialSeq != s.seq) {
		c = &connection{trial: trial}
		n.recent[key] = c
	}
	p.tcp, p.clientPort, p.connection = true, key.client, c
	if c != nil {
		c.describe(&p, &s)
	}
	return p
}

func (c *connection) describe(p *packet, s *segment) {
	from, peer, opening := &c.server, &c.client, SynAck
	if p.name.ToServer {
		from, peer, opening = &c.client, &c.server, Syn
	}
	if s.flags&flagFin != 0 {
		from.fins++
		p.finAttempt = from.fins
	}
	switch {
	case s.flags&flagRst != 0:
		from.rsts++
		p.name.Kind, p.name.Attempt = Rst, from.rsts
	case s.flags&flagSyn != 0:
		from.initialSeq = s.seq
		from.syns++
		p.name.Kind, p.name.Attempt = opening, from.syns
	case len(s.payload) > 0:
		if p.offset, p.length = from.offset(s.seq), len(s.payload); p.offset >= from.forgottenEnd {
			p.name.Kind = Data
			p.name.Number, p.name.Attempt = from.transmit(p.offset, p.offset+p.length)
		}
	case s.flags&flagFin != 0:
		p.offset = from.offset(s.seq)
		p.name.Kind, p.name.Attempt = Fin, from.fins
	default:
		if acked := peer.offset(s.ack); acked != from.lastAck {
			peer.forgetBefore(from.lastAck)
			from.lastAck, from.acks = acked, 0
		}
		from.acks++
		p.name.Kind, p.name.Number, p.name.Attempt = Ack, from.lastAck, from.acks
	}
}

// offset places a sequence number in the stream, across wrap-around.
func (s *sender) offset(seq uint32) int {
	return max(0, s.sent+int(int32(seq-s.initialSeq-1-uint32(s.sent))))
}

// transmit counts a payload segment. TCP may cut a retransmission differently,
// so one takes the number of the segment that first carried its first byte.
func (s *sender) transmit(start, end int) (number, attempt int) {
	first := sort.Search(len(s.segments), func(i int) bool { return s.segments[i].end > start })
	for i, covered := first, start; i < len(s.segments) && covered < end; i++ {
		s.segments[i].attempts++
		covered = s.segments[i].end
	}
	if end > s.sent {
		if s.segments == nil {
			s.segments = make([]span, 0, 32) // room for a whole handshake
		}
		s.segments = append(s.segments, span{end: end, attempts: 1})
		s.sent = end
	}
	return s.forgotten + first + 1, s.segments[first].attempts
}

// forgetBefore bounds the memory of a long transfer, by letting go of segments that
// lie far behind an acknowledgement. Should one be sent again, it gets no name.
func (s *sender) forgetBefore(acked int) {
	const kept = 512
	if len(s.segments) <= 2*kept || s.segments[2*kept].end > acked {
		return
	}
	old := sort.Search(len(s.segments), func(i int) bool { return s.segments[i].end > acked }) - kept
	s.forgotten, s.forgottenEnd = s.forgotten+old, s.segments[old-1].end
	s.segments = slices.Delete(s.segments, 0, old)
}

// chosenBy reports whether a rule picks this packet. Call it once per packet.
func (p *packet) chosenBy(rules []Name) bool {
	chosen := false
	for i, rule := range rules {
		switch {
		case rule.ToServer != p.name.ToServer:
		case rule.Kind == Fin:
			chosen = chosen || rule.Attempt == p.finAttempt
		case rule.Kind == Ack && p.tcp && p.name.Kind == Ack && p.name.Number >= rule.Number:
			// Which bytes get an ACK of their own varies from run to run, so a
			// rule takes the ACKs that cover its byte.
			c := p.connection
			if c.acksCovering == nil {
				c.acksCovering = make([]int, len(rules))
			}
			c.acksCovering[i]++
			chosen = chosen || c.acksCovering[i] == rule.Attempt
		default:
			chosen = chosen || rule == p.name
		}
	}
	return chosen
}
