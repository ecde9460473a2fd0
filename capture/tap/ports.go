package tap

import (
	"iter"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/wire"
)

// Select leaves out the packets of every TCP connection but c.
func Select(c *capture.Connection, packets iter.Seq[capture.Packet]) iter.Seq[capture.Packet] {
	return func(yield func(capture.Packet) bool) {
		var decoder wire.Decoder
		var segment wire.Segment
		for packet := range packets {
			other := decoder.Decode(packet.Link, packet.Data, packet.Length, &segment) == wire.TCP &&
				(segment.Src != c.Client || segment.Dst != c.Server) && (segment.Src != c.Server || segment.Dst != c.Client)
			if !other && !yield(packet) {
				return
			}
		}
	}
}
