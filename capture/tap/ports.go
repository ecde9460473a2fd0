package tap

import (
	"iter"
	"net/netip"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// Select leaves out the packets of every connection but c.
func Select(c *capture.Connection, packets iter.Seq[capture.Packet]) iter.Seq[capture.Packet] {
	return between(packets, func(a, b netip.AddrPort) bool { return a == c.Client && b == c.Server })
}

// OnPort leaves out the packets of every connection that has the port at neither end.
func OnPort(port uint16, packets iter.Seq[capture.Packet]) iter.Seq[capture.Packet] {
	return between(packets, func(a, _ netip.AddrPort) bool { return a.Port() == port })
}

func hasPorts(verdict wire.Verdict) bool { return verdict == wire.TCP || verdict == wire.UDP }

// between keeps the connections whose ends are wanted, in either order, and whatever is of no connection.
func between(packets iter.Seq[capture.Packet], wanted func(a, b netip.AddrPort) bool) iter.Seq[capture.Packet] {
	return func(yield func(capture.Packet) bool) {
		var decoder wire.Decoder
		var segment wire.Segment
		for packet := range packets {
			other := hasPorts(decoder.Decode(packet.Link, packet.Data, packet.Length, &segment)) &&
				!wanted(segment.Src, segment.Dst) && !wanted(segment.Dst, segment.Src)
			if !other && !yield(packet) {
				return
			}
		}
	}
}
