package capture

import (
	"cmp"
	"container/list"
	"net/netip"
	"slices"

	"github.com/pqlab/pqlab/capture/internal/tlsflow"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// Memory follows these bounds, not the length of the capture.
const (
	// maxOpen connections are followed at once; past it, the idlest is given up.
	maxOpen = 12000
	// maxClosed connections linger, to take their last ACKs and repeated FINs.
	maxClosed = 1024
	// maxDetailed connections keep their packet log; past it, the idlest is
	// explained from what it has, and from then on only counted.
	maxDetailed = 4096
)

// Analyzer sorts packets into connections, and reports each once it is over.
type Analyzer struct {
	// Brief leaves out certificate chains, which cost time to read.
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
	last  *flow
	// The queues run from idlest to busiest.
	open, closed, detailed list.List
	spareLogs              [][]event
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

// NewAnalyzer returns an Analyzer that hands each finished connection to report.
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
	if f.queue == &a.open && f.isClosed() {
		a.open.Remove(f.place)
		f.queue, f.place = &a.closed, a.closed.PushBack(f)
		if a.closed.Len() > maxClosed {
			a.retire(idlest(&a.closed))
		}
	}
}

// flowOf finds or starts the flow of the segment just decoded.
func (a *Analyzer) flowOf(packet Packet) *flow {
	segment := &a.segment
	f := a.last
	if f == nil || !f.carries(segment) {
		f = a.flows[keyOf(segment.Src, segment.Dst)]
	}
	if f != nil && f.isReusedBy(segment) {
		a.retire(f)
		f = nil
	}
	if f == nil {
		f = a.start(packet)
	} else if f != a.last {
		f.queue.MoveToBack(f.place)
		if f.detail != nil {
			a.detailed.MoveToBack(f.detail.place)
		}
	}
	a.last = f
	return f
}

func (a *Analyzer) start(packet Packet) *flow {
	if a.open.Len() >= maxOpen {
		a.totals.Abandoned++
		a.retire(idlest(&a.open))
	}
	if a.detailed.Len() >= maxDetailed {
		a.settle(idlest(&a.detailed))
	}
	f := &flow{ends: [2]netip.AddrPort{a.segment.Src, a.segment.Dst}, queue: &a.open}
	f.result.Stream, f.result.Start = a.totals.Connections, packet.Time
	f.detail = &detail{tls: tlsflow.Parser{Keys: &a.keys, Brief: a.Brief}}
	if last := len(a.spareLogs) - 1; last >= 0 {
		f.detail.log, a.spareLogs = a.spareLogs[last], a.spareLogs[:last]
	} else {
		f.detail.log = make([]event, 0, 32)
	}
	f.place, f.detail.place = a.open.PushBack(f), a.detailed.PushBack(f)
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

func idlest(queue *list.List) *flow { return queue.Front().Value.(*flow) }

// settle draws a flow's conclusions and frees what they were drawn from.
func (a *Analyzer) settle(f *flow) {
	if f.detail == nil {
		return
	}
	a.detailed.Remove(f.detail.place)
	if a.witness {
		return
	}
	var far *flow
	if a.far != nil {
		far = a.far.witnessOf(f)
	}
	t := f.conclude(far)
	if a.KeepPackets != nil && a.KeepPackets(f.result.Stream) {
		f.result.timeline = t
	} else if cap(f.detail.log) <= 64 {
		a.spareLogs = append(a.spareLogs, f.detail.log[:0])
	}
	f.detail = nil
}

func (a *Analyzer) retire(f *flow) {
	a.settle(f)
	f.queue.Remove(f.place)
	delete(a.flows, keyOf(f.ends[0], f.ends[1]))
	if a.last == f {
		a.last = nil
	}
	a.report(f.connection())
}

// Finish reports every remaining connection, oldest first.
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
