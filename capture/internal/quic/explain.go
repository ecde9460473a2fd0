package quic

import (
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/internal/cause"
)

// explain draws a connection's times, waits and ending from its log, and from
// the server's where there is a second tap. It returns roughly how many bytes they take, and the timeline's seemsClosed.
func explain(c *fact.Connection, near, far *quiclog.Log, x *exchange, keep bool) (size int, seemsClosed bool) {
	if len(near.Datagrams) == 0 {
		return 0, false
	}
	t := newTimeline(near, far)
	t.count(c)
	c.RTT = t.rtt()
	if t.first(0, func(e *event) bool { return e.Side == server }) == nil {
		c.RTT = 0
	}
	began := x.plain
	if slices.ContainsFunc(t.tls.Protocols, func(name string) bool { return strings.HasPrefix(name, "h3") }) {
		began = x.http3
	}
	// Nothing after an extension's frame can be read, and that may be the request or the response.
	if e := t.first(0, func(e *event) bool { return e.Data && !e.Cut && e.frame(quiclog.Unknown) != nil }); e != nil && (began.end == 0 || began.at-e.at >= account.ShortestWait) {
		c.Status, t.unclear, began = began.status, true, start{}
	} else if began.end > 0 {
		c.Status, t.responseEnd = began.status, began.end
		t.response = t.last(len(t.events), func(e *event) bool {
			return e.Side == server && !e.unseen && e.at == began.at && e.spans.overlaps(coverage{{streamLane, 0, began.end}})
		})
	} else if t.first(0, func(e *event) bool { p := e.packet(quiclog.OneRTT); return p != nil && p.Opened }) == nil {
		t.inferResponse()
	} else {
		t.unclear = near.Hidden.Has(fact.SnapLength)
	}
	if t.measure(c); began.end > 0 {
		c.FirstByte = began.at // even beyond the log
	}
	c.Flight = weighFlight(near, c.Secured)
	if e := t.last(len(t.events), func(e *event) bool {
		return e.Side == server && !e.unseen && (e.frame(quiclog.Stream, quiclog.Crypto) != nil && !e.repeats || e.isSealed() && e.Data)
	}); e != nil {
		c.LastData = max(c.LastData, e.at)
	}
	if keep {
		fact.Keep(c, t)
		size = cap(t.events) * int(unsafe.Sizeof(event{}))
	}
	const text = 128
	return size + (len(c.Breakdown.Waits)+len(c.Breakdown.Later))*(int(unsafe.Sizeof(fact.Wait{}))+text), t.seemsClosed
}

// weighFlight adds up what the server sent before the handshake's end. Without keys, that includes what it sent again.
func weighFlight(log *quiclog.Log, secured time.Duration) (f fact.Flight) {
	const amplification, sealing = 3, 22 // a packet's number, its tag and a CRYPTO frame's header
	var proven, acknowledging bool
	var heard int
	for i := range log.Datagrams {
		d := &log.Datagrams[i]
		if d.At >= secured || d.Duplicate || len(d.Packets) == 0 {
			continue
		}
		switch first := d.Packets[0].Type; {
		case d.Side == client:
			// At the client's tap, its ACKs come in among the datagrams that they do not pay for.
			if acknowledging = acknowledging || f.DatagramBytes > 0 && !d.Data; !acknowledging && f.SealedBytes == 0 {
				heard, proven = heard+d.Size, proven || d.Packets[0].Token
			}
		case first == quiclog.Initial || first == quiclog.Handshake:
			f.DatagramBytes += d.Size
			for _, p := range d.Packets {
				if p.Type == quiclog.Handshake {
					f.SealedBytes += max(int(p.Size-p.Header)-sealing, 0)
				}
			}
		}
	}
	if !proven {
		f.Allowed = amplification * heard
	}
	return f
}

// measure fills in what depends on where the response starts.
func (t *timeline) measure(c *fact.Connection) {
	if c.FirstByte, c.FirstByteUnclear = 0, t.unclear; t.response != nil {
		c.FirstByte = t.response.at
	}
	if e := t.clientFinished(); e != nil {
		c.Secured = e.at
	}
	c.Ending = t.ending()
	if e := &t.events[0]; e.Side != client || len(e.Packets) > 0 && !e.has(quiclog.Initial) {
		return // the capture began too late
	}
	w := walk{timeline: t}
	stuck := w.explain(&c.Ending)
	c.Breakdown = w.Close()
	switch e := &c.Ending; {
	case e.Cause() != "":
		if e.How != fact.Alerted {
			c.Breakdown = account.CarryTo(c.Breakdown, e, t.reach[server])
		}
		c.Breakdown.Ending.Text = e.Sentence()
	case stuck && e.How != fact.WentSilent:
		if e.How == fact.Abandoned {
			e.Then, e.ThenBy = fact.Closed, e.By
		}
		e.How, e.By = fact.WentSilent, ""
	}
}

// walk enters a timeline in an account.
type walk struct {
	*timeline
	account.Account
	// turn is the one under way, with its steps, and before holds those of the peer's last.
	turn          *turn
	moves, before []step
	// round is the first step of the sender's latest round trip.
	round int
	// amplified says that the server has already waited at its amplification limit.
	amplified bool
}

// explain accounts for the exchange, and reports whether the packets show it stuck.
func (w *walk) explain(ending *fact.Ending) (stuck bool) {
	var missing coverage
	turns := w.turns()
	w.Until = w.until()
	for i := range turns {
		w.turn, w.before = &turns[i], w.moves
		if w.moves, missing = w.steps(w.turn); len(missing) > 0 || len(w.moves) == 0 {
			w.Until = fact.UntilMessage
			break
		}
		w.take(i > 0)
	}
	switch {
	case w.response != nil:
	case ending.Cause() != "":
		w.Ending = saw(server, fact.BrokenOff, ending.Cause())
	case ending.How != "" && ending.How != fact.Completed:
		stuck = w.stall(missing, ending)
	}
	if stuck {
		w.Stall()
	} else {
		w.listLaterLosses()
	}
	w.CountRoundTrips(w.rtt())
	return stuck
}

// take accounts for one turn.
func (w *walk) take(answers bool) {
	side := w.turn.side
	if side == server {
		w.RoundTrips++
	}
	if least := w.reach[side]; w.turn.retry {
		waits := len(w.Waits)
		if w.Wait(min(w.Total+least, w.moves[0].at), saw(server, fact.Retried, cause.Retry)); len(w.Waits) > waits && (side == server || w.reach[server] < account.ShortestWait) {
			w.Waits[waits].RoundTrips = 1
			w.RoundTrips--
		}
	} else if answers {
		w.Travel(least, w.moves[len(w.moves)-1].at)
	}
	w.round = 0
	paced := w.isPaced()
	for i, s := range w.moves {
		switch {
		case paced && w.isSpaced(i):
			w.Wait(s.at, w.spacing(i))
		case s.at-w.Total >= account.ShortestWait:
			w.diagnose(i)
		}
		if w.Work(s.at); s.at-w.moves[w.round].at >= w.rtt()*3/4 {
			w.round = i
		}
	}
}

// isSpaced reports whether a step followed a full datagram closely, though not at once.
func (w *walk) isSpaced(i int) bool {
	if i == 0 || w.moves[i-1].Size < fullDatagram || !w.moves[i].fresh {
		return false
	}
	gap := w.moves[i].at - w.moves[i-1].at
	return gap >= account.ShortestWait && gap < w.rtt()/3
}

// isPaced reports whether enough of a turn's datagrams were spaced alike to make a wait.
func (w *walk) isPaced() bool {
	var gaps []time.Duration
	for i := range w.moves {
		if w.isSpaced(i) {
			gaps = append(gaps, w.moves[i].at-w.moves[i-1].at)
		}
	}
	return len(gaps) >= 3 && lowMedian(gaps)*time.Duration(len(gaps)) >= account.ShortestPause
}

// spacing tells a sender that spread its datagrams from a link that did.
func (w *walk) spacing(i int) fact.Wait {
	e, previous := w.moves[i], w.moves[i-1]
	switch {
	case w.isRemote(e.Side):
		return saw(e.Side, fact.PacedOrSlowLink, cause.Pacing, cause.Bandwidth)
	case e.left-previous.left < (e.at-previous.at)/2:
		return saw(e.Side, fact.SlowLink, cause.Bandwidth)
	}
	return saw(e.Side, fact.Paced, cause.Pacing)
}
