package capture

import "github.com/pqlab/pqlab/capture/internal/wire"

// Pair analyses packets from taps at both ends of a path, stamped by one clock.
// It returns the connections that the client's tap saw, timed as the client saw
// them, with each direction counted at its sender.
func Pair(client, server []Packet, keyLog []byte) []*Connection {
	far := NewAnalyzer(func(*Connection) {})
	far.Brief = true
	for _, packet := range server {
		far.Add(packet)
	}
	var connections []*Connection
	near := NewAnalyzer(func(c *Connection) {
		if f := far.flows[keyOf(c.Client, c.Server)]; f != nil {
			c.S2C = f.senders[0].counts
			if f.ends[0] != c.Server {
				c.S2C = f.senders[1].counts
			}
		}
		connections = append(connections, c)
	})
	near.AddKeys(keyLog)
	for _, packet := range client {
		near.Add(packet)
	}
	near.Finish()
	return connections
}

// Select leaves out the packets of other TCP connections.
func (c *Connection) Select(packets []Packet) []Packet {
	var decoder wire.Decoder
	var segment wire.Segment
	own := keyOf(c.Client, c.Server)
	selected := make([]Packet, 0, len(packets))
	for _, packet := range packets {
		if decoder.Decode(packet.Link, packet.Data, packet.Length, &segment) != wire.TCP || keyOf(segment.Src, segment.Dst) == own {
			selected = append(selected, packet)
		}
	}
	return selected
}
