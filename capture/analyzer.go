package capture

import (
	"cmp"
	"container/list"
	"net/netip"
	"slices"

	"github.com/pqlab/pqlab/capture/internal/tlsflow"
	"github.com/pqlab/pqlab/internal/wire"
)

// Analyzer sorts packets into connections, and reports each some time after it
// is over, or at Finish. Its memory is bounded whatever the number of packets.
// Make one with NewAnalyzer, and set its fields before the first packet. It is
// not safe for concurrent use.
type Analyzer struct {
	// Brief leaves out certificate chains and the lists of records and messages,
	// which cost time and memory. A stream that KeepPackets chooses keeps its messages.
	Brief bool
	// KeepPackets, if set, chooses the streams whose Ladder is wanted.
	KeepPackets func(stream int) bool

	// A witness only logs packets, for the analyser whose far tap it is.
	witness   bool
	witnessed map[flowKey][]*flow
	far       *Analyzer

	report  func(*Connection)
	keys    tlsflow.Keys
	decoder wire.Decoder
	segment wire.Segment
	totals  Totals

	flows map[flowKey]*flow
	// recent saves most packets the cost of the map.
	recent [1 << 10]*flow
	// The queues run from idlest to busiest.
	open, closed list.List
	// Flows that have their detail are also in one of these.
	waiting, answered, ended sizedQueue
	// bulky lists the flows whose detail is gone, and whose conclusions are large.
	bulky     sizedQueue
	spareFlow *flow
	spare     []*detail
}

// Totals counts what an Analyzer was given.
type Totals struct {
	Packets     int `json:"packets"`
	TCPPackets  int `json:"tcp_packets"`
	Connections int `json:"connections"`
	// Unreadable packets are TCP, but damaged, fragmented or cut inside their headers.
	Unreadable int `json:"unreadable_packets"`
	// UnknownLink packets have a link type that cannot be decoded.
	UnknownLink int `json:"unknown_link_packets"`
	// Abandoned connections were still open when room was needed for others.
	Abandoned int `json:"abandoned_connections"`
	// Curtailed connections were explained before their first response, to save
	// memory. Their counts are whole, but their TLS facts and times may not be.
	Curtailed int `json:"curtailed_connections"`
}

// flowKey holds both ends, the lower first, so that both directions share it.
type flowKey struct {
	addrs [2][16]byte
	ports [2]uint16
}

func keyOf(a, b netip.AddrPort) flowKey {
	if a.Compare(b) > 0 {
		a, b = b, a
	}
	return flowKey{[2][16]byte{a.Addr().As16(), b.Addr().As16()}, [2]uint16{a.Port(), b.Port()}}
}

// NewAnalyzer returns an Analyzer that hands each finished connection to report,
// which may keep it. The calls come from Add, Read and Finish, not in order of Stream.
func NewAnalyzer(report func(*Connection)) *Analyzer {
	return &Analyzer{report: report, flows: map[flowKey]*flow{}}
}

// AddKeys takes TLS secrets in the key log format, for the packets that follow.
// It returns how many lines it understood.
func (a *Analyzer) AddKeys(keyLog []byte) int { return a.keys.Add(keyLog) }

// Add takes the next packet. It keeps no reference to the packet's data.
func (a *Analyzer) Add(packet Packet) {
	a.totals.Packets++
	switch a.decoder.Decode(packet.Link, packet.Data, packet.Length, &a.segment) {
	case wire.Other:
		return
	case wire.Unreadable:
		a.totals.Unreadable++
		return
	case wire.UnknownLink:
		a.totals.UnknownLink++
		return
	case wire.TCP:
		a.totals.TCPPackets++
	}
	f := a.flowOf(packet)
	f.add(&a.segment, packet.Time)
	if f.detail != nil && !a.witness {
		a.account(f)
	}
	queue := &a.open
	if f.isClosed() {
		queue = &a.closed
	}
	if f.queue != queue {
		f.queue.Remove(f.place)
		f.queue, f.place = queue, queue.PushBack(f)
		if a.closed.Len() > maxClosed {
			a.retire(idlest(&a.closed))
		}
	}
	for a.bulky.bytes > bulkyBudget {
		a.giveUp(idlest(&a.bulky.List))
	}
}

// flowOf finds or starts the flow of the segment just decoded.
func (a *Analyzer) flowOf(packet Packet) *flow {
	segment := &a.segment
	slot := a.slotOf(segment.Src, segment.Dst)
	f := *slot
	if f == nil || !f.carries(segment) {
		f = a.flows[keyOf(segment.Src, segment.Dst)]
	}
	if f != nil && f.isReusedBy(segment) {
		a.retire(f)
		f = nil
	}
	if f == nil {
		f = a.start(packet)
	} else if a.totals.Packets-f.queuedAt > requeueAfter {
		f.queuedAt = a.totals.Packets
		f.queue.MoveToBack(f.place)
		if d := f.detail; d != nil && d.queue != nil {
			d.queue.MoveToBack(d.place)
		} else if f.bulkyPlace != nil {
			a.bulky.MoveToBack(f.bulkyPlace)
		}
	}
	*slot = f
	return f
}

func (a *Analyzer) slotOf(x, y netip.AddrPort) **flow {
	low := func(end netip.AddrPort) uint32 {
		address := end.Addr().As16()
		return uint32(address[14])<<24 | uint32(address[15])<<16 | uint32(end.Port())
	}
	const golden = 0x9e3779b1 // Fibonacci hashing
	return &a.recent[(low(x)+low(y))*golden>>22]
}

func (a *Analyzer) start(packet Packet) *flow {
	for a.open.Len() >= maxOpen {
		a.giveUp(idlest(&a.open))
	}
	f := a.spareFlow
	if a.spareFlow = nil; f == nil {
		f = new(flow)
	}
	*f = flow{ends: [2]netip.AddrPort{a.segment.Src, a.segment.Dst}, queue: &a.open, queuedAt: a.totals.Packets}
	f.result.Stream, f.result.Start = a.totals.Connections, packet.Time
	if last := len(a.spare) - 1; last >= 0 {
		f.detail, a.spare = a.spare[last], a.spare[:last]
	} else {
		f.detail = &detail{log: make([]event, 0, 32)}
	}
	f.detail.tls.Keys, f.detail.tls.Brief = &a.keys, a.Brief
	f.place = a.open.PushBack(f)
	a.flows[keyOf(f.ends[0], f.ends[1])] = f
	a.totals.Connections++
	if a.witness {
		if a.witnessed == nil {
			a.witnessed = map[flowKey][]*flow{}
		}
		key := keyOf(f.ends[0], f.ends[1])
		f.detail.tls.Stop()
		a.witnessed[key] = append(a.witnessed[key], f)
	}
	return f
}

// settle draws a flow's conclusions and frees what they were drawn from.
func (a *Analyzer) settle(f *flow) {
	if f.detail == nil || a.witness {
		return
	}
	f.detail.dequeue()
	var far *flow
	if a.far != nil {
		far = a.far.witnessOf(f)
	}
	t := f.conclude(far)
	keep := a.KeepPackets != nil && a.KeepPackets(f.result.Stream)
	f.result.TLS = newTLS(t.tls, keep || !a.Brief)
	f.resultSize = resultSize(&f.result, t)
	if keep {
		f.result.timeline, f.detail = t, nil
		return
	}
	if cap(f.detail.log) <= 128 && len(a.spare) < maxSpare {
		f.detail.reset()
		a.spare = append(a.spare, f.detail)
	}
	f.detail = nil
}

func (a *Analyzer) retire(f *flow) {
	a.settle(f)
	f.queue.Remove(f.place)
	if f.bulkyPlace != nil {
		a.bulky.Remove(f.bulkyPlace)
		a.bulky.bytes -= f.resultSize
	}
	delete(a.flows, keyOf(f.ends[0], f.ends[1]))
	if slot := a.slotOf(f.ends[0], f.ends[1]); *slot == f {
		*slot = nil
	}
	a.report(f.connection())
	if !a.witness {
		a.spareFlow = f
	}
}

// Finish reports every remaining connection, oldest first, and returns the
// counts of all that the Analyzer was given.
func (a *Analyzer) Finish() Totals {
	for _, f := range a.remaining() {
		a.retire(f)
	}
	return a.totals
}

func (a *Analyzer) remaining() []*flow {
	flows := make([]*flow, 0, len(a.flows))
	for _, f := range a.flows {
		flows = append(flows, f)
	}
	slices.SortFunc(flows, func(x, y *flow) int { return cmp.Compare(x.result.Stream, y.result.Stream) })
	return flows
}
