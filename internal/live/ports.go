package live

import (
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/wire"
)

// Select leaves out the packets of every TCP connection but c.
func Select(c *capture.Connection, packets []capture.Packet) []capture.Packet {
	var decoder wire.Decoder
	var segment wire.Segment
	selected := make([]capture.Packet, 0, len(packets))
	for _, packet := range packets {
		if decoder.Decode(packet.Link, packet.Data, packet.Length, &segment) != wire.TCP ||
			segment.Src == c.Client && segment.Dst == c.Server || segment.Src == c.Server && segment.Dst == c.Client {
			selected = append(selected, packet)
		}
	}
	return selected
}

// ByClientPort sorts the packets to and from one server port by the port at their other end.
func ByClientPort(packets []capture.Packet, serverPort uint16) map[uint16][]capture.Packet {
	var decoder wire.Decoder
	var segment wire.Segment
	sorted := map[uint16][]capture.Packet{}
	for _, packet := range packets {
		if decoder.Decode(packet.Link, packet.Data, packet.Length, &segment) != wire.TCP {
			continue
		}
		if from, to := segment.Src.Port(), segment.Dst.Port(); to == serverPort {
			sorted[from] = append(sorted[from], packet)
		} else if from == serverPort {
			sorted[to] = append(sorted[to], packet)
		}
	}
	return sorted
}
