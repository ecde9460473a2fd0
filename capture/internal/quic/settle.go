package quic

import (
	"cmp"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/capture/internal/transport"
)

// Mistime says that the next datagram's time is unsound.
func (f *flow) Mistime(reason fact.Hidden) {
	from := time.Duration(-1)
	if !f.logging() {
		from = f.duration
	}
	f.clock.Fail(&f.hidden, reason, from)
}

// Pair finds the server's view of a flow: the one whose client first sent to the same ID.
func (f *flow) Pair(witnesses []transport.Flow) {
	for _, witness := range witnesses {
		if far, isQUIC := witness.(*flow); isQUIC && far.origin == f.origin {
			f.far = far
			return
		}
	}
	f.far = &flow{detail: &detail{log: quiclog.Log{Start: f.start}}} // nothing got through
}

func (f *flow) seenBothWays() bool {
	return f.senders[quiclog.Client].datagrams > 0 && f.senders[quiclog.Server].datagrams > 0
}

// seenOneWay reports whether a side has answered datagrams that the capture lacks.
func (f *flow) seenOneWay() bool {
	return !f.seenBothWays() && (f.heard || f.facts.Retry || f.senders[quiclog.Server].datagrams > 0)
}

// findHidden works out what the capture lacks, before the time is explained.
func (f *flow) findHidden() {
	c, log := f.result, f.detail.log.Datagrams
	lacking := f.seenOneWay() || f.pool.ways.MostlyOne()
	switch {
	case f.far != nil:
		return
	case len(log) > 0 && log[0].Side == quiclog.Server && c.C2S.Segments == 0:
		c.Hidden |= fact.NoClientPackets
	case lacking && c.S2C.Segments == 0:
		c.Hidden |= fact.NoServerPackets
	}
	f.clock.CheckStamps(c, len(log), !slices.ContainsFunc(log, func(d quiclog.Datagram) bool { return d.At%time.Second != 0 }))
}

// conclude completes the log.
func (f *flow) conclude() *quiclog.Log {
	d, client := f.detail, &f.senders[quiclog.Client]
	if d.concluded {
		return &d.log
	}
	d.concluded, d.log.Hidden = true, f.hidden
	if d.handshake.conclude(&d.log, client.sent[quiclog.Handshake]); d.log.TLS != nil {
		// A client has no 1-RTT keys to send with until both Finished messages exist.
		d.log.TLS.Complete = d.log.TLS.Complete || client.sent[quiclog.Handshake] && client.sent[quiclog.OneRTT]
	}
	return &d.log
}

// Settle has the log explained. The counts go on until the flow ends.
func (f *flow) Settle(keepPackets bool) (size int) {
	d, c := f.detail, &fact.Connection{
		Stream: f.stream, Client: f.opened[quiclog.Client], Server: f.opened[quiclog.Server], Transport: fact.OverQUIC, ClientBasis: "initial", Start: f.start,
	}
	f.result = c
	f.update()
	f.findHidden()
	f.hidden = c.Hidden
	log := f.conclude()
	if log.TLS != nil {
		c.TLS = log.TLS.Copy(keepPackets || !d.handshake.Brief, false)
		size = log.TLS.TextSize() + tlsmsg.ListSize(c.TLS)
	}
	f.detail, f.lent = nil, d
	f.keys.shed()
	// What so few datagrams come to need not be counted.
	const few = 32
	if len(log.Datagrams) <= few && !keepPackets && f.far == nil {
		f.batch = f.pool.later.Add(f)
		return size
	}
	defer f.Collected()
	return size + f.explain(keepPackets)
}

// Explain and Collected make a flow a transport.Job.
func (f *flow) Explain()   { f.explain(false) }
func (f *flow) Collected() { f.batch, f.lent = nil, nil }

func (f *flow) explain(keepPackets bool) (size int) {
	var far *quiclog.Log
	if f.far != nil {
		far = f.far.conclude()
	}
	log := &f.lent.log
	size, f.seemedClosed = explain(f.result, log, far, &f.lent.exchange, keepPackets)
	if len(log.Datagrams) > 0 && log.Datagrams[0].Side == quiclog.Server {
		transport.ForgetTimes(f.result) // they count from a datagram that the capture lacks
	}
	return size
}

// update brings the result's counts up to date.
func (f *flow) update() {
	c, facts := f.result, f.facts
	c.Duration, c.Hidden, c.QUIC = f.duration, f.hidden, &facts
	f.senders[quiclog.Client].fill(&c.C2S)
	cmp.Or(f.far, f).senders[quiclog.Server].fill(&c.S2C)
	facts.Version, facts.ZeroRTT = f.version.name, f.senders[quiclog.Client].sent[quiclog.ZeroRTT]
	for side := range f.keys.byType {
		if keys := f.keys.byType[side][quiclog.OneRTT]; keys != nil {
			facts.KeyUpdates = max(facts.KeyUpdates, keys.updates)
		}
	}
}

// Close adds the final counts to the conclusions, and lets go of the flow's paths and IDs.
func (f *flow) Close() *fact.Connection {
	for _, p := range f.paths {
		f.forget(f.pool.byPath, p.key())
	}
	for _, id := range f.ids {
		f.forget(f.pool.byID, id.hash)
	}
	f.pool.later.Collect(f.batch)
	f.update()
	c := f.result
	if f.seemedClosed && f.wentOn {
		c.FirstByte, c.FirstByteUnclear, c.Breakdown = 0, true, fact.Breakdown{}
	}
	c.Ending.Hello.Classical = c.Ending.Hello.Classical && !c.Hidden.Has(fact.SnapLength)
	if f.clock.Hide(c); c.Hidden.Has(fact.OneDirection) || c.Hidden.Has(fact.NoClock) && c.Ending.How == fact.WentSilent {
		c.Ending = fact.Ending{}
	} else if c.Hidden.Has(fact.NoClock) {
		c.Ending.At = 0
	}
	return c
}
