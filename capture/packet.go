// Package capture turns packets into facts. It taps live interfaces, reads and
// writes capture files, follows TCP connections and their TLS handshakes, and
// gives each wait a cause. One analyser serves live and saved packets alike.
package capture

import "time"

// Packet is one captured frame.
type Packet struct {
	Time time.Time
	// Link is the link type as capture files number it; 1 is Ethernet.
	Link uint16
	Data []byte
	// Length is the frame's size on the wire, which Data may fall short of.
	Length int
}
