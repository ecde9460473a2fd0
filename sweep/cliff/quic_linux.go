package cliff

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/sweep/grid"
)

const (
	// amplification is how many times what it has received a server may send to an unproven address (RFC 9000, section 8).
	amplification = 3
	// quicResolution is as fine as a QUIC cliff is sought, in bytes, since the headers of its packets and frames vary.
	quicResolution = 8
	// twoDatagramGroup makes a hello too long for one datagram.
	twoDatagramGroup = "X25519MLKEM768"
)

// countDatagrams is countSegments for QUIC. With a tap at each end, a round trip shows
// as a long pause of the server's that a datagram from the client ended.
func (f *flight) countDatagrams(c *capture.Connection) {
	ladder := c.Ladder()
	heard := func(from, to time.Duration) (bytes int) {
		for _, s := range ladder {
			if s.FromClient && s.Arrived > from && s.Arrived <= to {
				bytes += s.Length
			}
		}
		return bytes
	}
	// The flight ends with the last datagram of it that came before the client's Finished.
	sent := slices.DeleteFunc(slices.Clone(ladder), func(s capture.Segment) bool { return s.FromClient || s.Arrived == 0 || s.Arrived > c.Secured })
	for len(sent) > 0 && !inHandshake(sent[len(sent)-1]) {
		sent = sent[:len(sent)-1]
	}
	for i, s := range sent {
		if pause := s.At - sent[max(i-1, 0)].At; pause > c.RTT/2 && heard(s.At-pause, s.At) == 0 {
			f.slowServer = f.slowServer || f.Segments > 0
		} else if pause > c.RTT/2 {
			f.RoundTrips++
			if f.Segments > 0 && f.Waits == 0 && f.AmplificationBytes > 0 && f.DatagramBytes+s.Length > f.AmplificationBytes {
				f.Amplification++
			}
			f.Waits += min(f.Segments, 1)
		}
		// After a Retry the address is proven, and there is no limit.
		if f.Segments == 0 && !c.QUIC.Retry {
			f.AmplificationBytes = amplification * heard(0, s.Arrived)
		}
		if f.DatagramBytes += s.Length; inHandshake(s) && (f.Segments > 0 || slices.Contains(s.Messages, "ServerHello")) {
			f.Segments++
		}
	}
}

// inHandshake reports whether a datagram has data in an Initial or a Handshake packet.
func inHandshake(s capture.Segment) bool {
	return s.Number > 0 && slices.ContainsFunc(s.Packets, func(p fact.QUICPacket) bool {
		return (p.Type == fact.PacketInitial || p.Type == fact.PacketHandshake) && (!p.Opened || slices.Contains(p.Frames, "CRYPTO"))
	})
}

// change is a remedy that is another profile.
type change struct {
	variant
	profile grid.Profile
}

// quicChanges raise or lift the amplification limit, or do without it.
func quicChanges(profile grid.Profile, now flight) (changes []change) {
	const oneDatagram = 1500
	if 0 < now.AmplificationBytes && now.AmplificationBytes <= amplification*oneDatagram && profile.Group != twoDatagramGroup {
		hello := change{variant{Kind: "hello", Change: "a longer hello, with " + twoDatagramGroup}, profile}
		hello.profile.Group = twoDatagramGroup
		changes = append(changes, hello)
	}
	retry, tcp := change{variant{Kind: "retry", Change: "a Retry, which lifts the limit"}, profile}, change{variant{Kind: "transport", Change: "TCP"}, profile}
	if retry.profile.Retry = !profile.Retry; profile.Retry {
		retry.Change = "no Retry"
	}
	tcp.profile.Transport, tcp.profile.Retry = axis.TCP, false
	if profile.ServerCommand != nil {
		retry.Unavailable = "a server_command decides that in its own configuration"
	}
	if profile.HasCommand() {
		tcp.Unavailable = "a command decides that in its own arguments"
	}
	return append(changes, retry, tcp)
}
