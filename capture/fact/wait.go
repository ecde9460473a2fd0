package fact

import (
	"time"

	"github.com/pqlab/pqlab/internal/cause"
)

// The values of Wait.Recovery: how the transport recovered from a loss.
const (
	RecoveryTimeout        = "timeout"
	RecoveryTailLossProbe  = "tail-loss probe"
	RecoveryFastRetransmit = "fast retransmit"
	RecoverySmallerSegment = "smaller segment"
	// QUIC's sender has one timer. Its peer's can also bring a repeat about.
	RecoveryProbeTimeout = "probe timeout"
	RecoveryClientProbe  = "client's probe"
	RecoveryServerProbe  = "server's probe"
)

// The values of Breakdown.Until.
const (
	UntilFirstByte = "first byte"
	UntilHandshake = "handshake"
	UntilConnect   = "connect"
	UntilMessage   = "last message" // the exchange broke off
	UntilStall     = "stall"        // it got stuck
)

// Wait is a stretch of time in which a connection made no progress.
type Wait struct {
	// Start counts from the connection's first packet, and Cost is the time lost.
	Start, Cost time.Duration
	// Cause is one of those that docs/causes.md lists.
	Cause string
	// Alternatives lists the causes that this vantage point cannot tell apart.
	Alternatives []string
	// Packet names the lost packet as --drop does, such as "server-data:8", and
	// Message the TLS messages in it. Both may be empty.
	Packet, Message string
	// Recovery is empty where nothing was lost, or nothing recovered it.
	Recovery string
	// RoundTrips is how many the wait adds to the breakdown's. A loss adds none.
	RoundTrips int
	// FromClient says that the client's data was held, not the server's. It is set
	// for a full window, a delayed ACK, Nagle's algorithm and a path's MTU.
	FromClient bool
	Evidence   Evidence
	// Text is its Sentence, followed by any cost.
	Text string
}

// Breakdown accounts for the time from a connection's first packet to the start
// of its response, or to as far as it got. Network, Processing and
// the costs of Waits add up to Total exactly.
type Breakdown struct {
	Total time.Duration
	// Until is where Total ends: one of the Until constants.
	Until string
	// Network is the least time that the exchange's turns take on this path.
	Network time.Duration
	// Processing is the sum of the pauses too short to be waits.
	Processing time.Duration
	Waits      []Wait
	// RoundTrips counts the server's turns, and the round trips of the waits.
	RoundTrips int
	// Ending says why no response came, where the packets show it. Its Cause is empty otherwise.
	Ending Wait
	// Later holds the losses after Total ended, which it does not include.
	Later []Wait
}

// Largest returns the costliest wait, or one with the cause "none".
func (b *Breakdown) Largest() Wait {
	largest := Wait{Cause: cause.None}
	for _, wait := range b.Waits {
		if wait.Cost > largest.Cost {
			largest = wait
		}
	}
	return largest
}
