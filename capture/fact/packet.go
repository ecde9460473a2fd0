package fact

import (
	"fmt"
	"time"
)

// Packet is one captured frame.
type Packet struct {
	Time time.Time
	// Link is the link type as capture files number it; 1 is Ethernet.
	Link uint16
	// Data starts with the link's header.
	Data []byte
	// Length is the frame's size on the wire, which Data may fall short of.
	Length int
	// Interface numbers a pcapng file's interfaces from 0.
	Interface int
	// Untimed says that the file gave it no time, and Time is that of the packet before.
	Untimed bool
}

// CutError says where and why a capture is cut off or damaged. Every packet
// before that point has been read.
type CutError struct {
	// Packets is how many were read before that point, and Offset is where it
	// lies, in bytes after decompression.
	Packets int
	Offset  int64
	Reason  string
}

// Error gives the place and the reason in a sentence.
func (e *CutError) Error() string {
	return fmt.Sprintf("the capture is cut off or damaged after packet %d, at byte %d: %s", e.Packets, e.Offset, e.Reason)
}
