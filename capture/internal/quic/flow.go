// Package quic follows connections of QUIC versions 1 and 2: it opens their packets
// where it has keys, logs them, and finds the cause of each pause.
package quic

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/capture/internal/transport"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/datagram"
)

// maxLogBytes bounds a log whose datagrams hold hundreds of frames each.
const maxLogBytes = 1 << 20

// flow is the running state of one connection.
type flow struct {
	pool   *Transport
	serial uint32
	// origin is the ID that the client first sent to, and source its own.
	origin, source string
	version        *version
	paths          []path
	ids            []connectionID
	// attempt is what went before the first Initial, until the flow is opened.
	attempt []attempted

	senders [2]sender
	keys    keys
	counter datagram.Counter
	// turnedDown says that the server has asked for another version, and greases that the fixed bit may be 0.
	turnedDown, greases bool
	// heard says that the client reacted to packets of the server's.
	heard, closed bool
	// seemedClosed says that the result's first byte holds only if the client had left, and wentOn that later datagrams show otherwise.
	seemedClosed, wentOn bool
	clock                transport.Clock

	detail *detail
	facts  fact.QUIC
	// result is made only by Settle: without keys, thousands of flows may be waiting for that.
	result *fact.Connection
	// batch is set while another goroutine may be filling in the result, from the detail that it was lent.
	batch  *transport.Batch
	lent   *detail
	stream int
	// opened is the path that it began on.
	opened   path
	start    time.Time
	duration time.Duration
	hidden   fact.Hidden
	// far is the same connection at the server's tap, where there is one.
	far *flow
}

// sender is what a flow knows of one side.
type sender struct {
	sent [quiclog.VersionNegotiation + 1]bool
	// idSize is that of the IDs that it chose, and largest is its largest datagram.
	idSize, largest int
	// recent has the marks of its last datagrams.
	recent [4]uint32
	// datagrams counts all, and withData those that hold more than ACKs and padding.
	datagrams, withData int
	bytes               int64
}

// detail is the bulky part of a flow, which goes once conclusions are drawn.
type detail struct {
	log       quiclog.Log
	handshake handshake
	exchange  exchange
	// logBytes is what the packets and frames take.
	logBytes int
	// packetRoom is for the next datagrams' packets.
	packetRoom []quiclog.Packet
	// Without keys, only the server's first burst after the client's data can be taken for a response.
	sealedRequest, sealedAnswer bool
	concluded                   bool
}

// Open starts the flow that Route has just numbered.
func (t *Transport) Open(_ *wire.Segment, at time.Time, options transport.Options) transport.Flow {
	f := t.routed
	if f.detail != nil {
		return f // a witness that was set aside, and has resumed
	}
	if len(f.attempt) > 0 {
		at = f.attempt[0].at
	}
	f.stream, f.start = options.Stream, at
	f.keys.log, f.detail = options.Keys, &detail{log: quiclog.Log{Start: at}}
	f.beginHandshake(options.Brief)
	for i := range f.attempt {
		side, _ := f.sideOf(&f.attempt[i].Segment)
		f.add(side, &f.attempt[i].Segment, f.attempt[i].at)
	}
	if len(f.attempt) > 0 {
		f.facts.FirstVersion = fmt.Sprintf("0x%08x", binary.BigEndian.Uint32(f.attempt[0].Payload[1:]))
		f.facts.VersionNegotiation, f.turnedDown, f.attempt = true, false, nil
	}
	return f
}

func (f *flow) beginHandshake(brief bool) {
	h := &f.detail.handshake
	*h = handshake{Handshake: tlsmsg.Handshake{Brief: brief, Carrier: h, OnParameters: f.readParameters}}
	h.Summary.Messages = make([]fact.Message, 0, 2) // without keys there are only the hellos
	defaults := quiclog.Parameters{MaxACKDelay: 25 * time.Millisecond, ACKDelayExponent: 3}
	f.detail.log.Parameters = [2]quiclog.Parameters{defaults, defaults}
}

// restartIfAsked forgets the first hello, if the server turned its version down.
func (f *flow) restartIfAsked() bool {
	if !f.turnedDown {
		return false
	}
	if f.turnedDown, f.closed, f.keys.due = false, false, [2][quiclog.Spaces]int64{}; f.detail != nil {
		f.beginHandshake(f.detail.handshake.Brief)
	}
	return true
}

// IsReusedBy and Continues have nothing to add to Route.
func (f *flow) IsReusedBy(*wire.Segment) bool { return false }
func (f *flow) Continues(*wire.Segment) bool  { return true }

// Add counts the datagram that Route has just numbered, and logs it until the flow is settled.
func (f *flow) Add(s *wire.Segment, now time.Time) transport.State {
	f.add(f.pool.sender, s, now)
	d := f.detail
	if d == nil {
		return transport.State{Closed: f.closed}
	}
	return transport.State{
		Answered: f.closed || d.log.Full || d.exchange.answered() || d.sealedAnswer, Closed: f.closed,
		Size: int(unsafe.Sizeof(*d)) + cap(d.log.Datagrams)*int(unsafe.Sizeof(quiclog.Datagram{})) + d.logBytes + d.handshake.size() + f.keys.size(),
	}
}

func (s *sender) fill(counts *fact.Direction) {
	counts.Segments, counts.PayloadSegments, counts.PayloadBytes = s.datagrams, s.withData, s.bytes
}

// add takes a UDP payload, which may be several datagrams.
func (f *flow) add(side uint8, s *wire.Segment, now time.Time) {
	// Merged captures can step back in time; durations must not.
	f.duration = max(f.duration, now.Sub(f.start))
	data := s.Payload[:min(len(s.Payload), s.Length)]
	if len(data) < s.Length && f.attempt == nil {
		f.hidden |= fact.SnapLength
	}
	step, both, one := f.datagramSize(side, data, s.Length), f.seenBothWays(), f.seenOneWay()
	if own := &f.senders[side]; step <= largestUnmerged {
		own.largest = max(own.largest, step)
	}
	for at := 0; at < s.Length; at += step {
		part := data[min(at, len(data)):min(at+step, len(data))]
		d := quiclog.Datagram{At: f.duration, Size: min(step, s.Length-at), Side: side, TTL: s.TTL, Mark: maphash.Bytes(seed, part)}
		f.addDatagram(&d, part)
	}
	f.pool.ways.Both += count(f.seenBothWays()) - count(both)
	f.pool.ways.One += count(f.seenOneWay()) - count(one)
}

func (f *flow) addDatagram(d *quiclog.Datagram, data []byte) {
	own := &f.senders[d.Side]
	d.Cut = len(data) < d.Size
	d.Duplicate = len(data) >= leastPacket && !d.Cut && slices.Contains(own.recent[:], uint32(d.Mark))
	own.recent[own.datagrams%len(own.recent)] = uint32(d.Mark)
	own.datagrams++
	own.bytes += int64(d.Size)

	var room [4]quiclog.Packet
	packets, initialHasData := f.readPackets(room[:0], d, data), false
	for i := range packets {
		p := &packets[i]
		initialHasData = initialHasData || p.Type == quiclog.Initial &&
			(!p.Opened || slices.ContainsFunc(p.Frames, func(f quiclog.Frame) bool { return f.Type != quiclog.ACK }))
	}
	if d.Cut { // the rule goes by lengths
		data = append(slices.Clip(data), make([]byte, d.Size-len(data))...)
		data[len(data)-1] = 1
	}
	if !d.Duplicate {
		name := f.counter.Count(d.Side == quiclog.Client, data, initialHasData)
		d.Data, d.Number = name.Data, uint16(name.Number)
		own.withData += count(d.Data)
	}
	f.wentOn = f.wentOn || f.detail == nil && !d.Duplicate && (d.Data || d.Side == quiclog.Client)
	if !f.logging() {
		return
	}
	if len(f.detail.packetRoom) < len(packets) {
		f.detail.packetRoom = make([]quiclog.Packet, max(len(packets), 8))
		f.detail.logBytes += len(f.detail.packetRoom) * int(unsafe.Sizeof(quiclog.Packet{}))
	}
	taken := copy(f.detail.packetRoom, packets)
	d.Packets, f.detail.packetRoom = f.detail.packetRoom[:taken:taken], f.detail.packetRoom[taken:]
	if log := f.detail.log.Datagrams; len(log) == cap(log) { // append would double it
		f.detail.log.Datagrams = append(make([]quiclog.Datagram, 0, max(len(log)*5/4, 12)), log...)
	}
	f.detail.log.Datagrams = append(f.detail.log.Datagrams, *d)
	f.detail.log.Full = len(f.detail.log.Datagrams) == quiclog.MaxDatagrams || f.detail.logBytes > maxLogBytes
}

func (f *flow) logging() bool { return f.detail != nil && !f.detail.log.Full }

// readPackets appends those that are coalesced in a datagram (RFC 9000, section 12.2).
func (f *flow) readPackets(packets []quiclog.Packet, d *quiclog.Datagram, data []byte) []quiclog.Packet {
	var destination []byte
	for at := 0; at < len(data); {
		rest := data[at:]
		h, ok := readLong(rest, d.Size-at)
		if rest[0]&longForm == 0 {
			h = header{kind: quiclog.OneRTT, numberAt: 1 + f.idSize(d.Side, rest), size: d.Size - at}
			// Some stacks pad a datagram after its last packet, with zeros or with anything.
			ok = h.size >= leastPacket && (at == 0 || bytes.HasPrefix(rest[1:], destination) && leadingZeros(rest) < min(len(rest), leastPacket) &&
				(len(destination) > 0 || packets[len(packets)-1].Type == quiclog.Handshake || f.senders[d.Side].sent[quiclog.Handshake]))
		}
		if !ok {
			break
		}
		packets = append(packets, f.readPacket(d, rest[:min(h.size, len(rest))], &h))
		destination, at = h.destination, at+h.size
	}
	return packets
}

func (f *flow) readPacket(d *quiclog.Datagram, packet []byte, h *header) quiclog.Packet {
	p := quiclog.Packet{Type: h.kind, Size: int32(h.size), Header: int32(h.numberAt), Token: h.token}
	own, client, server := &f.senders[d.Side], &f.senders[quiclog.Client], &f.senders[quiclog.Server]
	// A client ignores both of these once the server has answered in earnest.
	heeded := d.Side == quiclog.Server && !server.sent[quiclog.Initial]
	switch h.kind {
	case quiclog.VersionNegotiation:
		if heeded && !f.facts.VersionNegotiation {
			f.facts.VersionNegotiation, f.turnedDown = true, true
		}
		return p
	case quiclog.Retry:
		if heeded && (d.Cut || slices.ContainsFunc(f.keys.initials, func(i initial) bool { return h.version.isRetryFor([]byte(i.id), packet) })) {
			f.facts.Retry = true
			f.noteID(quiclog.Server, h.source)
		}
		return p
	default:
	}
	o, ok := f.open(d.Side, packet, h)
	if known := f.detail; known != nil && !ok && h.kind == quiclog.OneRTT && content(&p) > largestACK {
		known.sealedAnswer = known.sealedAnswer || known.sealedRequest && d.Side == quiclog.Server
		known.sealedRequest = known.sealedRequest || d.Side == quiclog.Client
	}
	if h.version != nil && (ok || h.kind != quiclog.Initial || d.Cut) {
		f.noteLong(d.Side, h)
	} else if h.kind == quiclog.OneRTT {
		own.sent[h.kind] = true
	}
	if p.Opened, p.Number = ok, 0; ok {
		p.Number = o.number
		f.takeFrames(d, &p, o)
	}
	if h.kind == quiclog.OneRTT && d.Side == quiclog.Server && client.sent[quiclog.OneRTT] {
		f.keys.shed()
	}
	return p
}

// noteLong learns the IDs and the version from a long header.
func (f *flow) noteLong(side uint8, h *header) {
	own := &f.senders[side]
	if side == quiclog.Client && !own.sent[quiclog.Initial] {
		f.source, f.facts.Token = string(h.source), h.token
	}
	if own.sent[h.kind], own.idSize = true, len(h.source); h.kind == quiclog.Handshake {
		f.senders[1-side].idSize, f.heard = len(h.destination), true
	}
	f.noteID(side, h.source)
	f.noteID(1-side, h.destination)
	// Until the server has chosen, the version is the client's. Stragglers and 0-RTT keep the first.
	chosen := f.senders[quiclog.Server].sent[quiclog.Handshake] || f.senders[quiclog.Client].sent[quiclog.Handshake]
	if h.version != f.version && (h.kind == quiclog.Handshake || h.kind == quiclog.Initial && !chosen && (side == quiclog.Server || !f.senders[quiclog.Server].sent[quiclog.Initial])) {
		f.facts.FirstVersion, f.version = cmp.Or(f.facts.FirstVersion, strconv.Itoa(f.version.name)), h.version
	}
}

// takeFrames acts on a packet's frames, and lists them.
func (f *flow) takeFrames(d *quiclog.Datagram, p *quiclog.Packet, o opened) {
	frames, padding := readFrames(f.pool.frames[:0], o)
	f.pool.frames, p.Padding = frames, int32(padding)
	for i := range frames {
		switch fr := &frames[i]; fr.Type {
		case quiclog.ACK:
			f.heard = true
		case quiclog.NewConnectionID:
			f.noteID(d.Side, fr.data)
		case quiclog.Crypto:
			fr.Fresh = f.logging() && f.detail.handshake.add(d.Side, p.Type.Space(), fr, d.At)
		case quiclog.Stream:
			if f.logging() {
				f.detail.exchange.add(d.Side == quiclog.Client, fr.Value, fr.Start, fr.data, fr.Fin && int64(len(fr.data)) == fr.End-fr.Start, d.At)
			}
		case quiclog.ConnectionClose, quiclog.ApplicationClose:
			f.noteClose(d.Side, fr)
		default:
		}
	}
	if f.logging() || p.Type == quiclog.Initial {
		p.Frames = make([]quiclog.Frame, len(frames))
		for i := range frames {
			p.Frames[i] = frames[i].Frame
		}
	}
	if f.logging() {
		f.detail.logBytes += len(frames) * int(unsafe.Sizeof(quiclog.Frame{}))
	}
}

// noteClose lists the TLS alert that a close may stand for (RFC 9001, section 4.8).
func (f *flow) noteClose(side uint8, fr *frame) {
	const alerts, fatal = 0x100, 2
	if !f.closed && f.detail != nil && fr.Type == quiclog.ConnectionClose && fr.Value&^0xff == alerts {
		f.detail.handshake.AddAlert(side == quiclog.Client, fatal, byte(fr.Value))
	}
	f.closed = true
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
