package capture

import (
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/cause"
)

// What an analysis finds. `go doc -all ./capture/fact` describes every field and method.
type (
	// Packet is one captured frame: its Time, Link type, Data and Length.
	Packet = fact.Packet
	// CutError says where and why a capture is cut off or damaged.
	CutError = fact.CutError
	// Connection has a connection's ends, counts, times, TLS, Breakdown and Ladder.
	Connection = fact.Connection
	// Direction counts what one side sent, and what it sent again.
	Direction = fact.Direction
	// Segment is one packet, as a rung of a connection's Ladder.
	Segment = fact.Segment
	// Breakdown splits the time to the first byte into Network, Processing and Waits.
	Breakdown = fact.Breakdown
	// Wait is time without progress: its Cause, Cost and Evidence, and a Text that says them.
	Wait = fact.Wait
	// Ending says How a handshake ended, By whom and After which message.
	Ending = fact.Ending
	// TLS is what a handshake showed: its SNI, Version, Group, Chain, Messages and more.
	TLS = fact.TLS
	// Message is a handshake message, or a record of another kind.
	Message = fact.Message
	// Record is one TLS record.
	Record = fact.Record
	// Certificate is one link of the server's chain.
	Certificate = fact.Certificate
	// Alert is a readable TLS alert.
	Alert = fact.Alert
)

// The values of Wait.Cause, which docs/causes.md explains. The list may grow.
const (
	CauseNone              = cause.None              // none
	CauseSYNLost           = cause.SYNLost           // syn-lost
	CauseSYNACKLost        = cause.SYNACKLost        // synack-lost
	CauseClientDataLost    = cause.ClientDataLost    // client-data-lost
	CauseServerDataLost    = cause.ServerDataLost    // server-data-lost
	CauseACKLost           = cause.ACKLost           // ack-lost
	CauseCongestionWindow  = cause.CongestionWindow  // congestion-window
	CauseDelayedACK        = cause.DelayedACK        // delayed-ack
	CauseServerBusy        = cause.ServerBusy        // server-busy
	CauseHost              = cause.Host              // host
	CausePathDelay         = cause.PathDelay         // path-delay
	CausePathMTU           = cause.PathMTU           // path-mtu
	CauseReceiveWindow     = cause.ReceiveWindow     // receive-window
	CauseMTUBlackHole      = cause.MTUBlackHole      // mtu-black-hole
	CauseConnectionReset   = cause.ConnectionReset   // connection-reset
	CauseConnectionRefused = cause.ConnectionRefused // connection-refused
	CauseConnectionClosed  = cause.ConnectionClosed  // connection-closed
	CauseBandwidth         = cause.Bandwidth         // bandwidth
	CauseUnknown           = cause.Unknown           // unknown
)

// The values of Wait.Recovery: how TCP recovered from a loss.
const (
	RecoveryTimeout        = fact.RecoveryTimeout
	RecoveryTailLossProbe  = fact.RecoveryTailLossProbe
	RecoveryFastRetransmit = fact.RecoveryFastRetransmit
	RecoverySmallerSegment = fact.RecoverySmallerSegment
)
