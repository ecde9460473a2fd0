package capture

import "time"

// Packet is one captured frame.
type Packet struct {
	Time time.Time
	// Link is the link type as capture files number it; 1 is Ethernet.
	Link uint16
	// Data starts with the link's header.
	Data []byte
	// Length is the frame's size on the wire, which Data may fall short of.
	Length int
}
