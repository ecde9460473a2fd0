// Package transport is all that the analyser asks of a protocol such as TCP. The
// analyser sorts packets by their ends and keeps to its memory; the rest is the transport's.
package transport

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlskeys"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// Transport opens the flows of one analyser.
type Transport interface {
	// Open starts a flow for a packet, which Add is given next.
	Open(first *wire.Segment, at time.Time, options Options) Flow
}

// Options are the analyser's wishes for one flow.
type Options struct {
	Stream int
	Keys   *tlskeys.Keys
	// Brief is as in Analyzer. A Witness only logs packets, for a flow at the other tap.
	Brief, Witness bool
}

// Flow is the running state of one connection.
type Flow interface {
	// IsReusedBy reports whether a packet opens a new connection between the same ends.
	IsReusedBy(*wire.Segment) bool
	// Continues reports whether its first packet in a later file follows on from what it has seen.
	Continues(*wire.Segment) bool
	// Mistime says that the next packet's time is unsound.
	Mistime(reason fact.Hidden)
	Add(packet *wire.Segment, at time.Time) State
	// Pair is given the flows between the same ends at the server's tap, before Settle.
	Pair(witnesses []Flow)
	// Settle draws conclusions, and returns roughly how many bytes they take. It frees what they
	// were drawn from, unless that is to be kept for a ladder. Later packets are only counted.
	Settle(keepPackets bool) (size int)
	// Close returns the result of a settled flow, which must not be used again.
	Close() *fact.Connection
}

// State says how soon a flow can be settled, and what that would free.
type State struct {
	// Answered says that the part worth explaining has gone by, Closed that neither
	// side has more to send, and Over that not even an ACK is to come.
	Answered, Closed, Over bool
	Size                   int
}
