package quic

import (
	"bytes"
	"encoding/binary"

	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
)

// largestUnmerged is the most that UDP carries over Ethernet.
const largestUnmerged = 1472

// datagramSize finds the size of the datagrams in a payload that an offload (GSO or GRO) may have
// merged. All but the last have that size, so a header must start at each multiple of it.
func (f *flow) datagramSize(side uint8, data []byte, size int) int {
	id, sealedFrom, ends := f.leadingPackets(side, data)
	fits := func(step int) bool {
		if step < leastPacket || (size-1)%step+1 < leastPacket {
			return false
		}
		for at := step; at < len(data); at += step {
			if !f.startsPacket(data[at:], id) {
				return false
			}
		}
		return true
	}
	// A long header's packet may end where its datagram does, or be followed by another in it.
	for _, step := range ends {
		if (size > largestUnmerged || step == f.senders[side].largest) && fits(step) {
			return step
		}
	}
	// Padding and short headers hide where they end. The next header shows by its ID, or its version.
	sign, before := id, []int{1, 6}
	if len(id) < tellingID && data[0]&longForm != 0 && len(data) > 5 {
		sign, before = data[1:5], before[:1]
	}
	for from := sealedFrom + leastPacket; len(sign) >= tellingID && from < len(data); from++ {
		found := bytes.Index(data[from:], sign)
		if found < 0 {
			break
		}
		from += found
		for _, offset := range before {
			if fits(from - offset) {
				return from - offset
			}
		}
	}
	if len(id) >= tellingID && len(data) == size {
		return size
	}
	return f.unmarkedSize(side, data, size, fits)
}

// leadingPackets returns a payload's first destination, where its first packet without a length starts, and
// the ends of those before. First come the ends before a packet that a sender would not have coalesced.
func (f *flow) leadingPackets(side uint8, data []byte) (id []byte, at int, ends []int) {
	if data[0]&longForm == 0 {
		return data[1:min(1+f.idSize(side, data), len(data))], 0, nil
	}
	var likely, others []int
	h, ok := readLong(data, len(data))
	for id = h.destination; ok; {
		kind := h.kind
		at += h.size
		if h, ok = readLong(data[at:], len(data)-at); at < leastPadded || at == len(data) {
			continue
		} else if ok && h.kind <= kind {
			likely = append(likely, at)
		} else {
			others = append(others, at)
		}
	}
	return id, at, append(likely, others...)
}

func (f *flow) startsPacket(data, id []byte) bool {
	if data[0]&longForm == 0 {
		return bytes.HasPrefix(data[1:], id) && (data[0]&fixedBit != 0 || f.greases || len(id) >= tellingID)
	}
	// The version is sign enough, and a client may change its ID within a burst.
	return len(data) > 6 && versionOf(binary.BigEndian.Uint32(data[1:])) != nil
}

// unmarkedSize is for headers that nothing marks, as when a browser has an empty ID. Keys prove a size.
// Without them it is the sender's largest so far, or the only one that fits many datagrams.
func (f *flow) unmarkedSize(side uint8, data []byte, size int, fits func(int) bool) int {
	const enoughToTell = 8
	keys, usual := f.keys.byType[side][quiclog.OneRTT], f.senders[side].largest
	provable := keys != nil && data[0]&longForm == 0 && len(data) == size
	opens := func(step int) bool {
		h := header{kind: quiclog.OneRTT, numberAt: 1 + f.idSize(side, data), size: step}
		_, ok := keys.open(data[:step], &h, f.keys.due[side][quiclog.ApplicationSpace], &f.pool.room)
		return ok
	}
	if usual >= leastPadded && usual < size && fits(usual) && (provable && opens(usual) || !provable && size > largestUnmerged) {
		return usual
	}
	if size <= largestUnmerged || len(data) < size || provable && opens(size) {
		return size
	}
	only := size
	for step := leastPadded; step <= largestUnmerged; step++ {
		switch {
		case !fits(step):
		case provable && opens(step):
			return step
		case provable:
		case only != size || size < enoughToTell*step:
			return size
		default:
			only = step
		}
	}
	return only
}

// idSize is the size of the connection ID in a side's short header.
func (f *flow) idSize(side uint8, packet []byte) int {
	usual := f.senders[1-side].idSize
	if size := f.addressedID(1-side, packet[1:]); size > 0 && usual > 0 {
		return size
	}
	return usual
}
