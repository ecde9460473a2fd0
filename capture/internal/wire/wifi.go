package wire

import "bytes"

// gopacket's radiotap decoder copies and sums every frame, and reads past the end of a cut one.

// failedChecksum reports whether a radiotap header marks its frame as garbled.
func failedChecksum(header []byte) bool {
	const hasClock, hasFlags, anotherWord, badChecksum = 1, 2, 0x80, 0x40
	at := 8
	for at < len(header) && header[at-1]&anotherWord != 0 {
		at += 4
	}
	if header[4]&hasClock != 0 {
		at = (at+7)&^7 + 8
	}
	return header[4]&hasFlags != 0 && at < len(header) && header[at]&badChecksum != 0
}

// wifi opens an 802.11 data frame.
func (d *Decoder) wifi(frame []byte, segment *Segment) Verdict {
	const typeAndNull, data, qos = 0x4c, 0x08, 0x80
	const bothWays, protected, ordered = 0x03, 0x40, 0x80
	header := 24
	if len(frame) < header+8 || frame[0]&typeAndNull != data {
		return d.pass(wifiControl)
	}
	if frame[1]&bothWays == bothWays {
		header += 6
	}
	aggregate := false
	if frame[0]&qos != 0 {
		aggregate = frame[header]&0x80 != 0
		if header += 2; frame[1]&ordered != 0 {
			header += 4
		}
	}
	// Some drivers pad the header, and some leave the cipher's header on a frame that they have decrypted.
	padded := (header + 3) &^ 3
	for _, start := range [...]int{header, padded, header + 8, padded + 8} {
		body := after(frame, start)
		if aggregate {
			const subframeHeader, trailer = 14, 16
			if body = after(body, subframeHeader); bytes.HasPrefix(body, snap) && len(body) > int(be.Uint16(frame[start+12:]))+trailer {
				return d.pass(wifiAggregate) // of several packets
			}
		}
		if bytes.HasPrefix(body, snap) {
			return d.llc(body, segment)
		}
	}
	if frame[1]&protected != 0 {
		return d.pass(wifiSealed)
	}
	return d.pass(logicalLink)
}
