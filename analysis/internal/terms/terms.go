// Package terms holds the words that differ between transports, so that no view says of one what is true of the other.
package terms

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis"
)

// Words name a transport, the packet that opens a connection, and what the transport sends.
type Words struct{ Transport, Opening, Packet string }

// The words for each transport, and for what holds of both.
var (
	TCP  = Words{"TCP", "SYN", "segment"}
	QUIC = Words{"QUIC", "Initial", "datagram"}
	Both = Words{"TCP or QUIC", "SYN or Initial", "packet"}
)

// Of returns the words that are true of all the transports. An unset one is TCP.
func Of(transports ...string) Words {
	switch {
	case !slices.Contains(transports, axis.QUIC):
		return TCP
	case slices.ContainsFunc(transports, func(name string) bool { return name != axis.QUIC }):
		return Both
	}
	return QUIC
}

// Fill puts the words in place of $transport, $opening, $packet and $Packet. The pattern must hold no user's text.
func (w Words) Fill(pattern string) string {
	return strings.NewReplacer("$transport", w.Transport, "$opening", w.Opening,
		"$packet", w.Packet, "$Packet", strings.ToUpper(w.Packet[:1])+w.Packet[1:]).Replace(pattern)
}
