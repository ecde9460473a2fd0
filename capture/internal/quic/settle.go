package quic

import (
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
		from = f.result.Duration
	}
	f.clock.Fail(&f.result, reason, from)
}

// Pair finds the server's view of a flow: the one whose client first sent to the same ID.
func (f *flow) Pair(witnesses []transport.Flow) {
	for _, witness := range witnesses {
		if far, isQUIC := witness.(*flow); isQUIC && far.origin == f.origin {
			f.far = far
			return
		}
	}
	f.far = &flow{detail: &detail{log: quiclog.Log{Start: f.result.Start}}} // nothing got through
}

func (f *flow) seenBothWays() bool { return f.result.C2S.Segments > 0 && f.result.S2C.Segments > 0 }

// seenOneWay reports whether a side has answered datagrams that the capture lacks.
func (f *flow) seenOneWay() bool {
	return !f.seenBothWays() && (f.heard || f.facts.Retry || f.result.S2C.Segments > 0)
}

// findHidden works out what the capture lacks, before the time is explained.
func (f *flow) findHidden() {
	c, log := &f.result, f.detail.log.Datagrams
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
	d.concluded, d.log.Hidden = true, f.result.Hidden
	if d.handshake.conclude(&d.log, client.sent[quiclog.Handshake]); d.log.TLS != nil {
		// A client has no 1-RTT keys to send with until both Finished messages exist.
		d.log.TLS.Complete = d.log.TLS.Complete || client.sent[quiclog.Handshake] && client.sent[quiclog.OneRTT]
	}
	return &d.log
}

// Settle has the log explained. The counts go on until the flow ends.
func (f *flow) Settle(keepPackets bool) (size int) {
	d, c := f.detail, &f.result
	f.findHidden()
	log := f.conclude()
	if log.TLS != nil {
		c.TLS = log.TLS.Copy(keepPackets || !d.handshake.Brief, false)
		size = log.TLS.TextSize() + tlsmsg.ListSize(c.TLS)
	}
	var far *quiclog.Log
	if f.far != nil {
		far = f.far.conclude()
	}
	c.QUIC = f.describe()
	size += explain(c, log, far, &d.exchange, keepPackets)
	if len(log.Datagrams) > 0 && log.Datagrams[0].Side == quiclog.Server {
		transport.ForgetTimes(c) // they count from a datagram that the capture lacks
	}
	f.detail = nil
	f.keys.shed()
	return size
}

func (f *flow) describe() *fact.QUIC {
	facts := f.facts
	facts.Version, facts.ZeroRTT = f.version.name, f.senders[quiclog.Client].sent[quiclog.ZeroRTT]
	for side := range f.keys.byType {
		if keys := f.keys.byType[side][quiclog.OneRTT]; keys != nil {
			facts.KeyUpdates = max(facts.KeyUpdates, keys.updates)
		}
	}
	return &facts
}

// Close adds the final counts to the conclusions, and lets go of the flow's paths and IDs.
func (f *flow) Close() *fact.Connection {
	for _, p := range f.paths {
		f.forget(f.pool.byPath, p.key())
	}
	for _, id := range f.ids {
		f.forget(f.pool.byID, id.hash)
	}
	c := f.result
	if c.QUIC = f.describe(); f.far != nil {
		sent := &f.far.result.S2C
		c.S2C.Segments, c.S2C.PayloadSegments, c.S2C.PayloadBytes = sent.Segments, sent.PayloadSegments, sent.PayloadBytes
	}
	c.Ending.Hello.Classical = c.Ending.Hello.Classical && !c.Hidden.Has(fact.SnapLength)
	if f.clock.Hide(&c); c.Hidden.Has(fact.OneDirection) || c.Hidden.Has(fact.NoClock) && c.Ending.How == fact.WentSilent {
		c.Ending = fact.Ending{}
	} else if c.Hidden.Has(fact.NoClock) {
		c.Ending.At = 0
	}
	return &c
}
