package model

import "time"

// What a middlebox does to a ClientHello that spans segments or datagrams.
const (
	MiddleboxDrop  = "drop"
	MiddleboxReset = "reset"
)

// Path is everything that a link does to frames.
type Path struct {
	Impairments      [2]Impairment
	MTU              int // 0 is no limit
	NoICMP, ClampMSS bool
	Middlebox        string
}

// LeastDelay is the shortest time for which the link can hold a frame.
func (p Path) LeastDelay() time.Duration {
	least := Never
	for _, i := range p.Impairments {
		if i.Reorder > 0 {
			return 0
		}
		least = min(least, i.Delay-i.Jitter)
	}
	return least
}

// obstacle is the reason why the path cannot carry a frame, or "". The narrow
// hop comes before the middlebox.
func (p *Path) obstacle(frame []byte, named *packet) string {
	if p.MTU > 0 && len(frame)-ethernetHeader > p.MTU {
		// What a router would fragment crosses whole, as it would be reassembled.
		if d, ok := parseDatagram(frame); ok && !d.mayBeCut {
			return ReasonMTU
		}
	}
	if p.Middlebox != "" && named.splitHello {
		return ReasonMiddlebox
	}
	if p.Middlebox == "" || !named.tcp || named.name.Kind != Data || !named.name.ToServer {
		return ""
	}
	c := named.connection
	if named.offset == 0 && c.splitHello == 0 {
		s, _ := parseSegment(frame)
		if size := helloSize(s.payload); size > len(s.payload) {
			c.splitHello = size
		}
	}
	if named.offset < c.splitHello {
		return ReasonMiddlebox
	}
	return ""
}

// helloSize is the least number of bytes that the ClientHello at the start of
// a stream takes up, or 0 if there is none.
func helloSize(stream []byte) int {
	const recordHeader, messageHeader, handshake, tlsMajor, clientHello = 5, 4, 22, 3, 1
	if len(stream) < recordHeader+messageHeader || stream[0] != handshake || stream[1] != tlsMajor || stream[recordHeader] != clientHello {
		return 0
	}
	return recordHeader + messageHeader + int(be.Uint32(stream[recordHeader:])&0xffffff)
}

// answer sends what the obstacle that stopped a frame has to say.
func (l *Link) answer(d Direction, frame []byte, p *packet, at time.Duration, reason string) {
	switch {
	case reason == ReasonMTU && !l.path.NoICMP:
		// The message takes its chances on the way back, as it does on netem.
		cause, _ := parseDatagram(frame)
		message := packet{name: Name{ToServer: d == ToClient, Attempt: 1}, tooBig: true}
		l.admit(1-d, l.forge.tooBig(&cause, l.path.MTU), &message, at, true)
	case reason != ReasonMiddlebox || l.path.Middlebox != MiddleboxReset:
	case !p.tcp:
		// UDP has no reset, so a firewall that rejects it says that the port is closed.
		cause, _ := parseDatagram(frame)
		l.lanes[ToClient].hold(held{frame: l.buffers.copyOf(l.forge.portUnreachable(&cause))}, at, false)
	case p.offset == 0:
		// These are never lost: nothing would repeat the server's, and it would wait for ever.
		cause, _ := parseSegment(frame)
		for way := range Direction(2) {
			l.lanes[way].hold(held{frame: l.buffers.copyOf(l.forge.reset(&cause, way != d))}, at, false)
		}
	}
}
