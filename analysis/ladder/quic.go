package ladder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
)

const quicLegend = "#N counts a side's datagrams of data as --drop does. + joins the packets in one datagram."

// framesOf names each kind of frame that keys showed in a datagram.
func framesOf(s *capture.Segment) []string {
	return lists.Once(lists.Gather(s.Packets, func(p fact.QUICPacket) []string { return p.Frames }))
}

// describeDatagram gives a datagram's packets, then its messages, then the frames that say more than those do.
func describeDatagram(c *capture.Connection, s *capture.Segment) []string {
	label := []string{size(s)}
	types := slices.Compact(lists.Map(s.Packets, func(p fact.QUICPacket) string { return p.Type }))
	messages := lists.Where(s.Messages, func(name string) bool { return !slices.Contains(types, name) })
	contents := lists.Map(messages, func(name string) string { return messageLabel(c, s, name) })
	frames := framesOf(s)
	for _, frame := range frames {
		switch {
		case frame == "PADDING" && len(frames) > 1:
		case (frame == "CRYPTO" || frame == "ACK") && len(s.Messages) > 0:
		case frame == "STREAM" && (slices.Contains(messages, "request") || slices.Contains(messages, "response")):
		case len(contents) > 0 && !telling(frame):
		default:
			contents = append(contents, printable(frame))
		}
	}
	packets := strings.Join(types, "+")
	if packets != "" && len(contents) > 0 {
		packets += ":"
	}
	for i := range len(contents) - 1 {
		contents[i] += ","
	}
	return lists.WithoutBlanks(slices.Concat(label, []string{packets}, contents))
}

// telling is false for the frames of housekeeping, which are named only where a datagram has nothing else.
func telling(frame string) bool {
	return slices.Contains([]string{"ACK", "CRYPTO", "STREAM", "PING", "HANDSHAKE_DONE", "CONNECTION_CLOSE", "RESET_STREAM", "PATH_CHALLENGE", "PATH_RESPONSE"}, frame)
}

// turnsAway reports whether a datagram closes the connection, or makes the client begin again.
func turnsAway(s *capture.Segment) bool {
	return slices.ContainsFunc(s.Packets, func(p fact.QUICPacket) bool {
		return p.Type == fact.PacketRetry || p.Type == fact.PacketVersionNegotiation || slices.Contains(p.Frames, "CONNECTION_CLOSE")
	})
}

// QUICFeatures lists what a connection did beyond a plain handshake, or nothing over TCP.
func QUICFeatures(c *capture.Connection) (features []string) {
	q := c.QUIC
	if q == nil {
		return nil
	}
	add := func(holds bool, name string) {
		if holds {
			features = append(features, name)
		}
	}
	add(q.Version > 0, fmt.Sprint("version ", q.Version))
	add(q.VersionNegotiation, "version negotiation")
	add(q.Retry, "Retry")
	add(q.Token, "address token")
	add(q.ZeroRTT, "0-RTT packets")
	add(q.Migrations > 0, "changed address")
	add(q.KeyUpdates > 0, "key update")
	return features
}
