package quic

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"net/netip"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/transport"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

const (
	// A flow remembers its latest connection IDs and paths.
	maxIDs, maxPaths = 32, 8
	// An ID of tellingID bytes is not met by chance at one of its connection's ends, nor one of uniqueID anywhere.
	tellingID, uniqueID = 4, 8
	// After longestSilence, only its ID shows that a datagram is still the connection's.
	longestSilence = 10 * time.Minute
	// So many attempts in an unknown version are held, with so many datagrams each, in case a known one follows.
	maxAttempts, maxAttempted = 512, 8
)

var seed = maphash.MakeSeed()

// path is the client's end and the server's.
type path [2]netip.AddrPort

// key is the same for both directions. Maps keep hashes, which take a fraction of the memory.
func (p path) key() uint64 {
	hash := func(end netip.AddrPort) uint64 {
		return maphash.Comparable(seed, struct {
			address [16]byte
			port    uint16
		}{end.Addr().As16(), end.Port()})
	}
	return hash(p[0]) + hash(p[1])
}

// connectionID is the hash of an ID, with the side that it addresses.
type connectionID struct {
	hash  uint64
	size  uint8
	owner uint8
}

// Transport finds each datagram's connection. The zero value is ready.
type Transport struct {
	// byPath has the flow that last used a path.
	byPath, byID map[uint64]*flow
	// idSizes has a bit for each size of ID in use, since a short header does not give it.
	idSizes  uint32
	attempts map[uint64][]attempted
	serials  uint32
	ways     transport.Ways
	later    transport.Later

	// routed is the flow of the last datagram, and sender its side.
	routed *flow
	sender uint8
	room   scratch
	frames []frame
}

// attempted is a datagram from before a connection's first Initial of a known version.
type attempted struct {
	wire.Segment
	at time.Time
}

// Route numbers a datagram's connection, from 1, or returns 0 if it has none. Only an Initial that
// decrypts begins one. Earlier counts datagrams that had none, and have turned out to be its.
func (t *Transport) Route(s *wire.Segment, at time.Time) (serial uint32, earlier int) {
	if len(s.Payload) == 0 {
		return 0, 0
	}
	key := path{s.Src, s.Dst}.key()
	var f *flow
	if s.Payload[0]&longForm == 0 {
		f = t.routeShort(s, t.byPath[key], at)
	} else if f = t.routeLong(s, key, at); f != nil && f.start.IsZero() {
		earlier = len(f.attempt)
	}
	if t.routed = f; f == nil {
		return 0, 0
	}
	if _, known := f.sideOf(s); !known {
		f.notePath(s, t.sender)
	}
	if t.byPath[key] != f {
		t.byPath[key] = f
	}
	return f.serial, earlier
}

// EndRouting forgets all paths and IDs, which is far quicker than each flow's forgetting its own.
func (t *Transport) EndRouting() { t.byPath, t.byID = nil, nil }

func (t *Transport) routeShort(s *wire.Segment, latest *flow, at time.Time) *flow {
	var onPath bool
	if t.sender, onPath = latest.sideOf(s); onPath && latest.addressedID(1-t.sender, s.Payload[1:]) > 0 {
		return latest
	}
	for sizes := t.idSizes; sizes != 0; sizes &= sizes - 1 {
		if size := bits.TrailingZeros32(sizes); size < len(s.Payload) {
			if f := t.owner(s, s.Payload[1:1+size], false); f != nil {
				return f
			}
		}
	}
	// Its ID is empty, or was announced under keys that the capture lacks.
	if !onPath || !latest.confirmable() || s.Length < leastPacket || s.Payload[0]&fixedBit == 0 && !latest.greases ||
		at.Sub(latest.start)-latest.duration > longestSilence {
		return nil
	}
	if size := latest.senders[1-t.sender].idSize; size < len(s.Payload) && latest.senders[quiclog.Client].sent[quiclog.Handshake] {
		latest.noteID(1-t.sender, s.Payload[1:1+size])
	}
	return latest
}

// owner finds the flow that has an ID, which is the datagram's destination or else its sender's own.
func (t *Transport) owner(s *wire.Segment, id []byte, own bool) *flow {
	hash := maphash.Bytes(seed, id)
	f := t.byID[hash]
	if f == nil {
		return nil
	}
	sender := f.ids[slices.IndexFunc(f.ids, func(known connectionID) bool { return known.hash == hash })].owner
	if !own {
		sender = 1 - sender
	}
	side, onPath := f.sideOf(s)
	sharesEnd := slices.ContainsFunc(f.paths, func(p path) bool { return p[sender] == s.Src || p[1-sender] == s.Dst })
	if onPath && side == sender || !onPath && (len(id) >= uniqueID || len(id) >= tellingID && sharesEnd) {
		t.sender = sender
		return f
	}
	return nil
}

func (t *Transport) routeLong(s *wire.Segment, key uint64, at time.Time) *flow {
	h, ok := readLong(s.Payload, s.Length)
	f := t.byPath[key]
	side, onPath := f.sideOf(s)
	if t.sender = side; !onPath {
		f = nil
	}
	named := f != nil && f.addressedID(1-side, h.destination) > 0
	if !named {
		if owner := t.owner(s, h.destination, false); owner != nil {
			f, named = owner, true
		} else if owner := t.owner(s, h.source, true); owner != nil && t.sender == quiclog.Server {
			f, named = owner, true
		} else {
			t.sender = side
		}
		_, onPath = f.sideOf(s)
	}
	if ok && h.kind == quiclog.Initial {
		if next := t.routeInitial(s, &h, f, named && onPath); next != f {
			return next.adopt(t.attempts, key, at)
		}
	}
	// A header that the capture cut, or a later version's, can only go by its path.
	if f != nil && (named && (onPath || ok) || onPath && (ok && h.kind != quiclog.VersionNegotiation || f.answers(&h) || len(s.Payload) < s.Length && h.version != nil)) {
		return f
	}
	t.hold(s, &h, ok, key, at)
	return nil
}

// routeInitial returns a new flow if an Initial opens a connection, and otherwise f, which may be nil.
func (t *Transport) routeInitial(s *wire.Segment, h *header, f *flow, named bool) *flow {
	packet := s.Payload[:min(h.size, len(s.Payload))]
	_, onPath := f.sideOf(s)
	if onPath {
		newest := &f.keys.initials[len(f.keys.initials)-1]
		if t.sender == quiclog.Server || newest.id == string(h.destination) && newest.version == h.version {
			return f
		}
		if _, ok := f.openInitial(quiclog.Client, packet, h); ok {
			f.restartIfAsked()
			return f
		}
	}
	keys, sender := initial{version: h.version, id: string(h.destination)}, uint8(quiclog.Client)
	o, ok := keys.open(sender, packet, h, 0, &t.room)
	if !ok && f == nil {
		// Some servers keep the ID that the client chose, so that their direction can be read alone.
		keys, sender = initial{version: h.version, id: string(h.source)}, quiclog.Server
		o, ok = keys.open(sender, packet, h, 0, &t.room)
	}
	if !ok {
		return f
	}
	if t.sender = sender; onPath && !f.senders[quiclog.Server].sent[quiclog.Initial] && !f.senders[quiclog.Client].sent[quiclog.Handshake] {
		// The client tries again, after a Retry that this tap may have missed, or in another version.
		retried := h.token && (named || o.number > 0 && string(h.source) == f.source)
		if f.restartIfAsked() || retried {
			f.keys.add(keys)
			f.facts.Retry = f.facts.Retry || retried
			return f
		}
	}
	return t.newFlow(keys)
}

func (t *Transport) newFlow(keys initial) *flow {
	if t.byPath == nil {
		t.byPath, t.byID = map[uint64]*flow{}, map[uint64]*flow{}
	}
	t.serials = max(t.serials+1, 1)
	f := &flow{pool: t, serial: t.serials, origin: keys.id, version: keys.version, ids: make([]connectionID, 0, 4)}
	f.keys.add(keys)
	return f
}

// hold keeps a first flight in an unknown version, and the Version Negotiation that answers it.
func (t *Transport) hold(s *wire.Segment, h *header, ok bool, key uint64, at time.Time) {
	held := t.attempts[key]
	switch {
	case !ok && h.version == nil && h.kind != quiclog.VersionNegotiation && s.Length >= leastPadded && len(h.destination) >= uniqueID:
		if len(held) > 0 && at.Sub(held[len(held)-1].at) > time.Minute {
			held = nil
		}
	case ok && h.kind == quiclog.VersionNegotiation && len(held) > 0 && held[0].Src == s.Dst:
		if first, _ := readLong(held[0].Payload, held[0].Length); !bytes.Equal(first.destination, h.source) {
			return
		}
	default:
		return
	}
	if len(held) == maxAttempted {
		return
	}
	if t.attempts == nil || len(t.attempts) == maxAttempts {
		t.attempts = map[uint64][]attempted{}
	}
	datagram := attempted{*s, at}
	datagram.Payload = bytes.Clone(s.Payload[:min(len(s.Payload), largestUnmerged)])
	t.attempts[key] = append(held, datagram)
}

// adopt gives a new flow the attempt on its path, if the server has just turned that down.
func (f *flow) adopt(attempts map[uint64][]attempted, key uint64, at time.Time) *flow {
	const soon = 5 * time.Second
	held := attempts[key]
	if slices.ContainsFunc(held, func(a attempted) bool { return a.Src != held[0].Src && at.Sub(a.at) < soon }) {
		f.attempt = held
	}
	delete(attempts, key)
	return f
}

// answers reports whether a header is that of a Version Negotiation for the client's first Initial.
func (f *flow) answers(h *header) bool {
	return h.kind == quiclog.VersionNegotiation && string(h.source) == f.origin
}

// confirmable reports whether the handshake has got far enough for short headers, or may have unseen.
func (f *flow) confirmable() bool {
	return f.senders[quiclog.Server].sent[quiclog.Initial] || f.senders[quiclog.Server].sent[quiclog.Handshake] ||
		f.senders[quiclog.Client].sent[quiclog.Handshake] || f.hidden != 0
}

// sideOf finds a datagram's sender, if it is on one of the paths of f, which may be nil.
func (f *flow) sideOf(s *wire.Segment) (side uint8, onPath bool) {
	if f == nil {
		return 0, false
	}
	for _, p := range f.paths {
		if p[0] == s.Src && p[1] == s.Dst {
			return quiclog.Client, true
		} else if p[1] == s.Src && p[0] == s.Dst {
			return quiclog.Server, true
		}
	}
	return 0, false
}

func (f *flow) notePath(s *wire.Segment, sender uint8) {
	var p path
	if p[sender], p[1-sender] = s.Src, s.Dst; len(f.paths) == 0 {
		f.opened = p
	} else {
		f.facts.Migrations++
	}
	if len(f.paths) == maxPaths {
		f.forget(f.pool.byPath, f.paths[0].key())
		f.paths = slices.Delete(f.paths, 0, 1)
	}
	f.paths = append(f.paths, p)
}

// addressedID is the size of the side's ID with which data begins, or 0.
func (f *flow) addressedID(owner uint8, data []byte) int {
	var size uint8
	var hash uint64
	for _, id := range slices.Backward(f.ids) {
		if id.owner != owner || int(id.size) > len(data) {
			continue
		}
		if id.size != size {
			size, hash = id.size, maphash.Bytes(seed, data[:id.size])
		}
		if id.hash == hash {
			return int(size)
		}
	}
	return 0
}

func (f *flow) noteID(owner uint8, id []byte) {
	known := connectionID{maphash.Bytes(seed, id), uint8(len(id)), owner}
	if len(id) == 0 || len(id) > maxID || slices.Contains(f.ids, known) {
		return
	}
	if len(f.ids) == maxIDs {
		f.forget(f.pool.byID, f.ids[0].hash)
		f.ids = slices.Delete(f.ids, 0, 1)
	}
	f.ids, f.pool.byID[known.hash] = append(f.ids, known), f
	f.pool.idSizes |= 1 << len(id)
}

func (f *flow) forget(index map[uint64]*flow, key uint64) {
	if index[key] == f {
		delete(index, key)
	}
}
