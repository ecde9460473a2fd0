// Package tcp follows TCP connections: it judges each segment, puts the streams
// in order for TLS, and finds the cause of each pause.
package tcp

import (
	"cmp"
	"net/netip"
	"time"
	"unsafe"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/capture/internal/tlsrecord"
	"github.com/pqlab/pqlab/capture/internal/transport"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// maxLog bounds how many packets of one connection are kept for explaining it.
const maxLog = 1024

// smallDetail is more bytes than the detail of a usual handshake takes.
const smallDetail = 24 << 10

// Transport opens flows, and uses the memory of finished ones again. The zero value is ready.
type Transport struct {
	spareFlow *flow
	spare     []*detail
	later     transport.Later
	ways      transport.Ways
	ids       recentIDs
}

// Open starts a flow.
func (t *Transport) Open(first *wire.Segment, at time.Time, options transport.Options) transport.Flow {
	f := t.spareFlow
	if t.spareFlow = nil; f == nil {
		f = new(flow)
	}
	*f = flow{ends: [2]netip.AddrPort{first.Src, first.Dst}, pool: t}
	f.result.Stream, f.result.Start, f.result.Transport = options.Stream, at, fact.OverTCP
	f.senders[0].counts, f.senders[1].counts = &f.result.C2S, &f.result.S2C
	if last := len(t.spare) - 1; last >= 0 {
		f.detail, t.spare = t.spare[last], t.spare[:last]
	} else {
		f.detail = &detail{log: make([]event, 0, 32)}
	}
	if f.detail.tls.Keys, f.detail.tls.Brief = options.Keys, options.Brief; options.Witness {
		f.detail.tls.Stop()
	}
	return f
}

// recycle keeps the detail of a flow that has been explained.
func (t *Transport) recycle(d *detail) {
	if cap(d.log) <= 128 && len(t.spare) < 2*transport.BatchSize {
		t.spare = append(t.spare, d)
	}
}

// flow is the running state of one connection. Side 0 sent its first packet.
type flow struct {
	ends    [2]netip.AddrPort
	senders [2]sender
	// client is the side that opened the connection, once result.ClientBasis is set.
	client int
	reset  bool
	sight  sight
	detail *detail
	result fact.Connection
	// far is the same connection at the server's tap, where there is one.
	far  *flow
	pool *Transport
	// batch is set while another goroutine may be explaining it, from the detail that it was lent.
	batch *transport.Batch
	lent  *detail
}

// Explain and Collected make a flow a transport.Job.
func (f *flow) Explain() { f.explain(false) }

func (f *flow) Collected() {
	f.pool.recycle(f.lent)
	f.batch, f.lent = nil, nil
}

// await takes a flow back from its batch. Whatever may follow Settle calls it first.
func (f *flow) await() { f.pool.later.Collect(f.batch) }

// detail is the bulky part of a flow, which goes once conclusions are drawn.
type detail struct {
	log     []event
	streams [2]reassembly
	tls     tlsrecord.Parser
	// summary is what tls came to, once the flow is settled.
	summary *tlsmsg.Summary
}

// size is roughly how many bytes a detail takes.
func (d *detail) size() int {
	return int(unsafe.Sizeof(*d)) + cap(d.log)*int(unsafe.Sizeof(event{})) + d.streams[0].size() + d.streams[1].size() + d.tls.Size()
}

// event is one packet in a flow's log. Positions count payload bytes from 0,
// so a SYN is at -1.
type event struct {
	at         time.Duration
	start, ack int64
	// sacked is the end of the highest block selectively acknowledged, or 0.
	sacked int64
	// twice is the end of a block that is reported to have arrived twice (RFC 2883), or 0.
	twice        int64
	length       int32
	tsVal, tsEcr uint32
	id, window   uint16
	side, ttl    uint8
	flags        uint8
	kind         kind
	// elsewhere counts the IP identifications just before its own that other connections carried.
	elsewhere uint8
	// discarded says that it reached a receiver which did not take it.
	discarded bool
	// lost is set once the packet is known not to have arrived, and twin is the
	// same packet at the other tap.
	lost bool
	twin *event
}

func (e *event) has(flag uint8) bool { return e.flags&flag != 0 }

// end is the position after the packet's SYN and payload.
func (e *event) end() int64 {
	if e.has(wire.SYN) {
		return int64(e.length)
	}
	return e.start + int64(e.length)
}

func (f *flow) sideOf(segment *wire.Segment) int {
	if segment.Src == f.ends[0] {
		return 0
	}
	return 1
}

// IsReusedBy reports whether a SYN opens a new connection on the same ports.
func (f *flow) IsReusedBy(segment *wire.Segment) bool {
	f.await()
	if segment.Flags&wire.SYN == 0 {
		return false
	}
	side := f.sideOf(segment)
	s, peer := &f.senders[side], &f.senders[1-side]
	if segment.Flags&wire.ACK != 0 {
		if peer.counts.SYNs > 0 && peer.base == segment.Ack && s.counts.PayloadSegments == 0 {
			return false // it answers this flow's SYN, perhaps after a refusal
		}
		// Its SYN was missed.
		return s.based && s.base != segment.Seq+1 && (s.counts.PayloadSegments > 0 || f.isClosed())
	}
	return s.based && (s.base != segment.Seq+1 || s.fin && f.isClosed())
}

func (f *flow) isClosed() bool { return f.reset || f.senders[0].fin && f.senders[1].fin }

// isOver reports whether a flow was reset, or both its FINs were acknowledged.
func (f *flow) isOver() bool {
	return f.reset || f.isClosed() && f.senders[0].acked > f.senders[1].next && f.senders[1].acked > f.senders[0].next
}

// isAnswered reports whether the part that is worth explaining has gone by.
func (f *flow) isAnswered() bool {
	if f.isClosed() || len(f.detail.log) == maxLog {
		return true
	}
	if f.detail.tls.Found {
		return f.detail.tls.Answered()
	}
	const preamble = 8 // segments that a side may send before STARTTLS
	return max(f.senders[0].counts.PayloadSegments, f.senders[1].counts.PayloadSegments) > preamble
}

// Add counts a segment, and logs it until the flow is settled.
func (f *flow) Add(segment *wire.Segment, now time.Time) transport.State {
	f.await()
	side := f.sideOf(segment)
	own, peer := &f.senders[side], &f.senders[1-side]
	// Merged captures can step back in time; durations must not.
	f.result.Duration = max(f.result.Duration, now.Sub(f.result.Start))
	e := event{
		at: f.result.Duration, length: int32(segment.Length), tsVal: segment.TSVal, tsEcr: segment.TSEcr,
		id: segment.ID, window: segment.Window, side: uint8(side), ttl: segment.TTL, flags: segment.Flags, ack: -1,
	}
	if e.has(wire.SYN) {
		f.noteSYN(side, segment)
	}
	e.start = own.position(segment.Seq)
	if e.has(wire.ACK) {
		e.ack = peer.position(segment.Ack)
		for i, block := range segment.SACK[:segment.SACKs] {
			end := peer.position(block[1])
			e.sacked = max(e.sacked, end)
			if i == 0 && (end <= e.ack || segment.SACKs > 1 && peer.position(segment.SACK[1][0]) < end && end <= peer.position(segment.SACK[1][1])) {
				e.twice = end
			}
		}
	}
	f.look(&e, segment)
	var log []event
	if f.detail != nil && len(f.detail.log) < maxLog {
		log, e.elsewhere = f.detail.log, f.pool.ids.note(segment, own.previous().id)
	}
	e.kind = own.judge(&e, peer, log)
	f.reset = f.reset || e.has(wire.RST)

	if f.detail == nil {
		return transport.State{Closed: f.isClosed()}
	}
	if len(f.detail.log) < maxLog {
		f.detail.log = append(f.detail.log, e)
	}
	if e.length > 0 && e.kind != keepAlive && !e.has(wire.RST) && f.detail.tls.Wants(side) {
		f.detail.streams[side].add(&f.detail.tls, &tlsmsg.Chunk{
			Side: side, Offset: e.end() - int64(e.length), Data: segment.Payload,
			Missing: segment.Length - len(segment.Payload), At: e.at, Acked: e.ack,
		})
	}
	return transport.State{Answered: f.isAnswered(), Closed: f.isClosed(), Over: f.isOver(), Size: f.detail.size()}
}

func (f *flow) noteSYN(side int, segment *wire.Segment) {
	own := &f.senders[side]
	// A server that answers a repeated SYN afresh picks a new first number.
	if own.counts.PayloadSegments == 0 {
		own.base, own.based = segment.Seq+1, true
	}
	own.offer = offer{segment.MSS, segment.WindowShift, segment.Scales, segment.SACKPermitted, segment.TSVal != 0}
	// A SYN that was refused may yet be accepted.
	f.reset = f.reset && (segment.Flags&wire.ACK == 0 || own.counts.SYNs > 0)
	switch {
	case f.result.ClientBasis == "syn":
	case segment.Flags&wire.ACK == 0:
		f.client, f.result.ClientBasis = side, "syn"
	default:
		f.client, f.result.ClientBasis = 1-side, "synack"
	}
}

// Settle works out what depends on other flows or on the keys, and has the rest explained.
// The counts go on until the flow ends.
func (f *flow) Settle(keepPackets bool) int {
	d, c := f.detail, &f.result
	for side := range d.streams {
		d.streams[side].flush(&d.tls, f.senders[1-side].acked)
	}
	d.summary = d.tls.Finish()
	if c.ClientBasis == "" && d.tls.Found {
		f.client, c.ClientBasis = d.tls.Client, "hello"
	} else if c.ClientBasis == "" {
		c.ClientBasis = "port"
		if f.ends[1].Port() > f.ends[0].Port() {
			f.client = 1
		}
	}
	f.findHidden()
	// Few flows linger once they are over, so what small ones come to need not be counted.
	if f.isOver() && !keepPackets && f.far == nil && d.size() <= smallDetail {
		f.lent, f.batch = d, f.pool.later.Add(f)
		return 0
	}
	size := f.explain(keepPackets)
	if !keepPackets {
		f.pool.recycle(d)
	}
	return size
}

// explain draws the conclusions, and returns their size. It must touch nothing that flows share.
func (f *flow) explain(keepPackets bool) int {
	const usualSentence = 128
	d, c := f.detail, &f.result
	t := newTimeline(f, d.summary)
	if f.far != nil {
		t.addWitness(f.far, f)
	}
	t.review()
	t.describe(c)
	t.noteEnding(c)
	for side, count := range t.lostTails {
		f.senders[side].counts.Retransmissions += count
		f.senders[side].counts.InferredRetransmissions += count
	}
	size := (cap(f.result.Breakdown.Waits) + cap(f.result.Breakdown.Later)) * (int(unsafe.Sizeof(fact.Wait{})) + usualSentence)
	if t.tls != nil {
		f.result.TLS = t.tls.Copy(keepPackets || !d.tls.Brief, !d.tls.Brief)
		size += t.tls.TextSize() + tlsmsg.ListSize(f.result.TLS)
	}
	if f.detail = nil; keepPackets {
		fact.Keep(&f.result, t)
	} else {
		d.log, d.streams, d.summary = d.log[:0], [2]reassembly{}, nil
		d.tls.Reset()
	}
	return size
}

// Close adds the final counts to the conclusions.
func (f *flow) Close() *fact.Connection {
	f.await()
	c := f.result
	c.Client, c.Server = f.ends[f.client], f.ends[1-f.client]
	c.C2S, c.S2C = *f.senders[f.client].counts, *cmp.Or(f.far, f).senders[1-f.client].counts
	c.LastData = f.senders[1-f.client].lastData
	f.hide(&c)
	f.pool.spareFlow = f
	f.noteClose(&c)
	return &c
}
