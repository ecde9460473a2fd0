package capture

import (
	"iter"
	"slices"

	"github.com/pqlab/pqlab/capture/internal/transport"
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
	far := newAnalyzer(nil, 1)
	far.witness, far.witnessed = true, map[flowKey][]transport.Flow{}
	far.AddKeys(keyLog)
	for packet := range server {
		far.Add(packet)
	}
	var connections []*Connection
	near := newAnalyzer(func(c *Connection) { connections = append(connections, c) }, 1)
	near.far, near.KeepPackets = far, func(int) bool { return true }
	near.AddKeys(keyLog)
	for packet := range client {
		near.Add(packet)
	}
	near.Finish()
	return connections
}
