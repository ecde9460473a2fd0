package capture

import (
	"cmp"
	"container/list"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic"
	"github.com/pqlab/pqlab/capture/internal/tcp"
	"github.com/pqlab/pqlab/capture/internal/tlskeys"
	"github.com/pqlab/pqlab/capture/internal/transport"
	"github.com/pqlab/pqlab/capture/internal/wire"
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
	witnessed map[flowKey][]transport.Flow
	far       *Analyzer

	report  func(*Connection)
	keys    tlskeys.Keys
	tcp     tcp.Transport
	quic    quic.Transport
	decoder wire.Decoder
	sorter  sorter
	parts   []*part
	// ends has the times of the last two packets read.
	ends [2]time.Time
	// added is Add's packet, and followed counts those that have reached a flow.
	added    arrival
	followed int
	// now is the time of the last of those.
	now int64
	// maybeQUIC says that some datagram had a header that could open a connection. Until then UDP is only counted.
	maybeQUIC bool
	// warmth is never read: it keeps the compiler from dropping the loads of warm.
	warmth uint32

	flows map[flowKey]*flow
	// recent saves most packets the cost of the map.
	recent []*flow
	// The queues run from idlest to busiest.
	openTCP, openQUIC, closed list.List
	// Flows that are not yet settled are also in one of these.
	waiting, answered, ended sizedQueue
	// bulky lists the flows that are settled, and whose conclusions are large.
	bulky     sizedQueue
	spareFlow *flow
}

const recentFlows = 1 << 12

func (a *Analyzer) recentAt(slot uint16) **flow { return &a.recent[int(slot)&(len(a.recent)-1)] }

// flow is a transport's flow, with its places in the analyser's queues.
type flow struct {
	transport.Flow
	ends   [2]netip.AddrPort
	stream int
	// serial is 0 over TCP, whose flows go by their ends. last is the time of its last packet.
	serial  uint32
	last    int64
	settled bool
	routes  [2]route
	// began and latest are the files of its first and last packets, and era is the clock's at its last.
	began, latest *part
	era           int32

	queue *list.List
	place *list.Element
	// queuedAt is the number of the packet that last sent it to the back.
	queuedAt int
	// budget, if set, is the queue that its size is charged to.
	budget      *sizedQueue
	budgetPlace *list.Element
	size        int
}

func (f *flow) carries(p *arrival) bool {
	return p.serial == f.serial && (p.udp || p.Src == f.ends[0] && p.Dst == f.ends[1] || p.Src == f.ends[1] && p.Dst == f.ends[0])
}

func (f *flow) routeOf(segment *wire.Segment) *route {
	if segment.Src == f.ends[0] || segment.Dst == f.ends[1] {
		return &f.routes[0]
	}
	return &f.routes[1]
}

// flowKey holds both ends, the lower first, so that both directions share it. QUIC's holds only its serial.
type flowKey struct {
	addrs  [2][16]byte
	ports  [2]uint16
	serial uint32
}

func keyOf(a, b netip.AddrPort, serial uint32) flowKey {
	if serial != 0 {
		return flowKey{serial: serial}
	}
	if a.Compare(b) > 0 {
		a, b = b, a
	}
	return flowKey{[2][16]byte{a.Addr().As16(), b.Addr().As16()}, [2]uint16{a.Port(), b.Port()}, 0}
}

// NewAnalyzer returns an Analyzer that hands each finished connection to report,
// which may keep it. The calls come from Add, Read and Finish, not in order of Stream.
func NewAnalyzer(report func(*Connection)) *Analyzer {
	a := newAnalyzer(report, recentFlows)
	a.sorter.spare = make(chan *block, 128)
	return a
}

// newAnalyzer takes packets only by Add. recent is a power of two.
func newAnalyzer(report func(*Connection), recent int) *Analyzer {
	return &Analyzer{report: report, flows: map[flowKey]*flow{}, recent: make([]*flow, recent)}
}

// AddKeys takes TLS secrets in the key log format, for the packets that follow.
// It returns how many lines it understood.
func (a *Analyzer) AddKeys(keyLog []byte) int { return a.keys.Add(keyLog) }

// Add takes the next packet, in order of time. It keeps no reference to the packet's data.
func (a *Analyzer) Add(packet Packet) {
	if a.drain(); a.decode(&packet, a.lastPart(), &a.added) {
		a.follow(&a.added)
	}
}

// decode counts a packet, and reports whether it is one to follow.
func (a *Analyzer) decode(packet *Packet, file *part, p *arrival) bool {
	if file.Packets++; len(packet.Data) < packet.Length {
		file.SnapLength = max(file.SnapLength, len(packet.Data))
	}
	switch verdict := a.decoder.Decode(packet.Link, packet.Data, packet.Length, &p.Segment); verdict {
	case wire.TCP, wire.UDP:
		if p.udp, p.serial = verdict == wire.UDP, 0; !p.udp {
			file.TCPPackets++
		} else if a.maybeQUIC = a.maybeQUIC || quic.MayOpen(p.Payload, p.Length); !a.maybeQUIC {
			break
		}
		p.at, p.untimed, p.place, p.part = packet.Time.UnixNano(), packet.Untimed || packet.Time.IsZero(), placeOf(packet), file
		p.slot = slotOf(p.Src, p.Dst, 0)
		return true
	case wire.Unreadable:
		file.Unreadable++
	case wire.UnknownLink:
		file.UnknownLink++
	case wire.Other:
	}
	file.passed[a.decoder.Passed()]++
	return false
}

// follow gives a packet to its flow.
func (a *Analyzer) follow(p *arrival) {
	at := time.Unix(0, p.at)
	if p.udp && !a.route(p, at) {
		return
	}
	a.followed, a.now = a.followed+1, p.at
	f := a.flowOf(p, at)
	if f == nil {
		p.part.Copies++
		return
	}
	switch {
	case p.untimed:
		f.Mistime(fact.NoTimestamps)
	case p.late:
		p.part.Late++
		fallthrough
	case p.stray, p.era != f.era:
		f.Mistime(fact.ClockStep)
	}
	f.era, f.last = p.era, p.at
	state := f.Add(&p.Segment, at)
	if !f.settled {
		a.account(f, state)
	}
	_, queue := a.carrierOf(p)
	if state.Closed {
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

// route counts a datagram, and reports whether it belongs to a QUIC connection.
func (a *Analyzer) route(p *arrival, at time.Time) bool {
	var earlier int
	if p.serial, earlier = a.quic.Route(&p.Segment, at); p.serial == 0 {
		p.part.strayUDP++
		return false
	}
	earlier = min(earlier, p.part.strayUDP)
	p.part.strayUDP -= earlier
	p.part.QUICPackets += 1 + earlier
	p.slot = slotOf(p.Src, p.Dst, p.serial)
	return true
}

// carrierOf returns a packet's transport, and the queue of its open flows.
func (a *Analyzer) carrierOf(p *arrival) (transport.Transport, *list.List) {
	if p.udp {
		return &a.quic, &a.openQUIC
	}
	return &a.tcp, &a.openTCP
}

// flowOf finds or starts a packet's flow. It returns nil for a copy of a packet that the flow has had.
func (a *Analyzer) flowOf(p *arrival, at time.Time) *flow {
	segment := &p.Segment
	slot := a.recentAt(p.slot)
	f := *slot
	if f == nil || !f.carries(p) {
		f = a.flows[keyOf(p.Src, p.Dst, p.serial)]
	}
	if f != nil && f.routeOf(segment).isCopy(p) {
		return nil
	}
	if f != nil && (f.IsReusedBy(segment) || p.part.number > f.latest.number && !f.Continues(segment)) {
		a.retire(f)
		f = nil
	}
	if f == nil {
		f = a.start(p, at)
	} else if p.part.number > f.latest.number {
		f.latest = p.part
		p.part.streams++
	} else if a.followed-f.queuedAt > requeueAfter {
		f.queuedAt = a.followed
		f.queue.MoveToBack(f.place)
		if f.budget != nil {
			f.budget.MoveToBack(f.budgetPlace)
		}
	}
	*slot = f
	return f
}

func slotOf(x, y netip.AddrPort, serial uint32) uint16 {
	if serial != 0 {
		return uint16(serial % recentFlows)
	}
	low := func(end netip.AddrPort) uint32 {
		address := end.Addr().As16()
		return uint32(address[14])<<24 | uint32(address[15])<<16 | uint32(end.Port())
	}
	const golden = 0x9e3779b1 // Fibonacci hashing
	return uint16((low(x) + low(y)) * golden >> 20)
}

func (a *Analyzer) start(p *arrival, at time.Time) *flow {
	carrier, open := a.carrierOf(p)
	for open.Len() >= maxOpen {
		a.giveUp(idlest(open))
	}
	f := a.spareFlow
	if a.spareFlow = nil; f == nil {
		f = new(flow)
	}
	// A witness draws no conclusions, so it starts out settled.
	*f = flow{
		ends: [2]netip.AddrPort{p.Src, p.Dst}, serial: p.serial, stream: p.part.streams, settled: a.witness,
		began: p.part, latest: p.part, era: p.era, queue: open, queuedAt: a.followed,
	}
	f.routes[0].isCopy(p)
	p.part.streams++
	f.Flow = carrier.Open(&p.Segment, at, transport.Options{Stream: f.stream, Keys: &a.keys, Brief: a.Brief, Witness: a.witness})
	if f.place, a.flows[keyOf(p.Src, p.Dst, p.serial)] = open.PushBack(f), f; p.udp {
		p.part.QUICConnections++
	}
	if p.part.Connections++; a.witness {
		key := keyOf(p.Src, p.Dst, 0)
		a.witnessed[key] = append(a.witnessed[key], f.Flow)
	}
	return f
}

// settle draws a flow's conclusions, once, and returns their size.
func (a *Analyzer) settle(f *flow) int {
	if f.settled {
		return 0
	}
	if f.settled = true; a.far != nil {
		f.Pair(a.far.witnessed[keyOf(f.ends[0], f.ends[1], 0)])
	}
	return f.Settle(a.KeepPackets != nil && a.KeepPackets(f.stream))
}

func (a *Analyzer) retire(f *flow) {
	a.settle(f)
	f.queue.Remove(f.place)
	f.charge(nil, 0)
	delete(a.flows, keyOf(f.ends[0], f.ends[1], f.serial))
	if slot := a.recentAt(slotOf(f.ends[0], f.ends[1], f.serial)); *slot == f {
		*slot = nil
	}
	if a.spareFlow = f; !a.witness {
		c := f.Close()
		c.File, c.LastFile = f.began.number, f.latest.number
		f.began.countHidden(c.Hidden)
		a.report(c)
	}
}

// Finish reports every remaining connection, oldest first, and returns the
// counts of all that the Analyzer was given.
func (a *Analyzer) Finish() Totals {
	a.drain()
	a.quic.EndRouting()
	oldestFirst := func(x, y *flow) int { return cmp.Or(x.began.number-y.began.number, x.stream-y.stream) }
	for _, f := range slices.SortedFunc(maps.Values(a.flows), oldestFirst) {
		a.retire(f)
	}
	var sum Totals
	for _, file := range a.Parts() {
		sum.Add(file)
	}
	return sum
}
