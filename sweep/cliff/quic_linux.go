package cliff

import (
	"cmp"
	"slices"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/cause"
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

// countDatagrams is countSegments for QUIC.
func (f *flight) countDatagrams(c *capture.Connection) {
	ladder := c.Ladder()
	// The flight ends with the last datagram that the server sent before the client's Finished.
	var first, last *capture.Segment
	for i, s := range ladder {
		handshake := slices.ContainsFunc(s.Packets, func(p fact.QUICPacket) bool { return p.Type == fact.PacketInitial || p.Type == fact.PacketHandshake })
		if !s.FromClient && s.Number > 0 && handshake && s.Arrived > 0 && s.Arrived <= c.Secured {
			first, last = cmp.Or(first, &ladder[i]), &ladder[i]
			f.Segments++
		}
	}
	if first == nil {
		return
	}
	// After a Retry the address is proven, and there is no limit.
	for _, s := range ladder {
		if s.FromClient && !s.Lost && s.At < first.Arrived && !c.QUIC.Retry {
			f.AmplificationBytes += amplification * s.Length
		}
	}
	for _, wait := range c.Breakdown.Waits {
		if wait.Start < c.Secured {
			f.RoundTrips += wait.RoundTrips
		}
		switch {
		case wait.FromClient || wait.Start >= last.Arrived:
		case wait.Cause == cause.AmplificationLimit:
			f.Waits += wait.RoundTrips
			f.Amplification += wait.RoundTrips
		case wait.Cause == cause.CongestionWindow:
			f.Waits += wait.RoundTrips
		case wait.Cause == cause.ServerBusy:
			f.slowServer = f.slowServer || wait.Cost > c.RTT/2
		}
	}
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
