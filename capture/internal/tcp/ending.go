package tcp

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// brokenOff stands for an ending that is itself why no response came. It has no cause otherwise.
func (t *timeline) brokenOff() fact.Wait {
	if ending := t.ending(); ending.Cause() != "" {
		return sawOnly(ending.Cause(), fact.BrokenOff)
	}
	return fact.Wait{}
}

// noteEnding says how the first exchange ended, and carries the account of its time that far.
func (t *timeline) noteEnding(c *fact.Connection) {
	if c.Ending = (fact.Ending{}); t.tls == nil && c.ClientBasis != "syn" {
		return
	}
	c.Ending = t.ending()
	e, b := &c.Ending, &c.Breakdown
	switch {
	case e.Cause() == "" && b.Ending.Cause != "" && e.How != "" && e.How != fact.WentSilent:
		// The account found it stuck, which a short capture can show too.
		then, thenBy := t.closing(t.closer())
		*e = t.stoppedAt(t.end())
		e.How, e.Then, e.ThenBy = fact.WentSilent, then, thenBy
	case e.Cause() == "" || b.Ending.Cause == "":
	case e.How != fact.Alerted:
		*b = account.CarryTo(*b, e, t.reach[t.server])
		fallthrough
	default:
		b.Ending.Text = e.Sentence()
	}
}

// noteClose withdraws what rests on hidden facts, and adds a close that came after the log was full, or was read.
func (f *flow) noteClose(c *fact.Connection) {
	e := &c.Ending
	if c.TLS != nil && c.TLS.Framing == fact.FramingUnknown {
		c.Hidden |= fact.FramedTLS
	}
	if c.Hidden.Has(fact.SnapLength) {
		e.Hello.Classical = false
	}
	if c.Hidden.Has(fact.NoClock) {
		if e.At = 0; e.Origin.Early {
			e.Origin.Early, e.By = false, ""
		}
	}
	unread := c.Hidden.Has(fact.SnapLength) && c.S2C.PayloadSegments > 0 && e.Alert == ""
	switch {
	case c.Hidden.Has(fact.OneDirection), c.Hidden.Has(fact.NoClock) && e.How == fact.WentSilent, unread && (c.TLS == nil || !c.TLS.Complete):
		*e = fact.Ending{}
	case unread && e.How != fact.Completed:
		*e = fact.Ending{How: fact.Completed}
	case e.How != fact.Completed || e.Then != "":
	case f.reset:
		e.Then = fact.WasReset
	case f.senders[0].fin || f.senders[1].fin:
		e.Then = fact.Closed
	}
}

func (t *timeline) phase() string {
	switch {
	case t.tls == nil && t.synACK(t.log) == nil:
		return fact.PhaseConnect
	case t.tls != nil && !t.tls.Complete:
		return fact.PhaseHandshake
	}
	return fact.PhaseRequest
}

func (t *timeline) ending() fact.Ending {
	if t.lacksDirection() || t.tls != nil && t.tls.Framing == fact.FramingUnknown {
		return fact.Ending{}
	}
	if t.phase() == fact.PhaseConnect {
		return t.endingOfSYN()
	}
	closer, until := t.closer(), t.end()
	if closer != nil {
		until = closer.at
	}
	completed := fact.Ending{How: fact.Completed}
	if completed.Then, completed.ThenBy = t.closing(closer); t.Response != nil || t.tls == nil && t.answeredInClear() {
		return completed
	}
	if alerted := t.alerted(closer); alerted.How != "" {
		return alerted
	}
	last := t.lastPayload(until)
	switch {
	case t.tls != nil && t.tls.Complete && (!t.expectsAnswer() || t.responseBegan() || len(t.log) == maxLog):
		return completed
	case t.tls == nil && closer != nil && closer.side == t.client && !closer.has(wire.RST), t.tls == nil && closer == nil:
		return completed // without TLS, nothing says that an answer was due
	case len(t.log) == maxLog && closer == nil, t.lostTrack(), t.missedAnswer():
		return fact.Ending{}
	}
	e := t.stoppedAt(until)
	awaited := t.awaited(&e)
	long := until-last > t.rtt()+account.LongSilence
	switch {
	case long && (closer == nil || closer.side == t.client || awaited == t.client || !t.allDelivered(until)):
		if t.tls == nil && !e.AfterFromClient {
			return completed // it lay idle
		}
		if e.How, e.Then, e.ThenBy = fact.WentSilent, completed.Then, completed.ThenBy; e.Hello.Missing == 0 && t.keptSilent(awaited, last) {
			e.By = fact.Side(awaited == t.client)
		}
	case closer == nil:
		e.How = fact.Unfinished
	case closer.has(wire.RST):
		e.How = fact.WasReset
		if e.Origin, e.By = t.origin(closer); e.By == "client" {
			e.How, e.By, e.Origin = fact.Abandoned, "client", fact.Origin{}
		}
	case closer.side == t.client:
		e.How, e.By = fact.Abandoned, "client"
	case closer.start > t.sentUntil(t.server, t.end()):
		return fact.Ending{} // its FIN follows bytes that the tap never saw
	default:
		e.How, e.By = fact.Closed, "server"
	}
	return e
}

// missedAnswer reports whether the client acknowledged bytes that the capture lacks. A FIN counts as one.
func (t *timeline) missedAnswer() bool { return t.ackedBy(t.client) > t.sentUntil(t.server, t.end())+1 }

// lacksDirection reports whether one side acknowledges another that the log never shows.
func (t *timeline) lacksDirection() bool {
	var seen, acks [2]bool
	for i := range t.log {
		e := &t.log[i]
		if seen[e.side], acks[e.side] = true, acks[e.side] || e.has(wire.ACK) && !e.has(wire.RST); seen[0] && seen[1] {
			return false
		}
	}
	return acks[0] || acks[1]
}

// endingOfSYN is for a connection whose SYN-ACK the tap never saw.
func (t *timeline) endingOfSYN() fact.Ending {
	e := fact.Ending{How: fact.Unfinished, Phase: fact.PhaseConnect, At: t.end(), After: "SYN", AfterFromClient: true}
	if first(t.log, func(p *event) bool { return p.has(wire.ACK) && !p.has(wire.RST) }) != nil {
		return fact.Ending{} // the capture missed it
	}
	if reset := t.refusal(); reset != nil {
		// With no other packet to compare, only a second tap shows who sent it.
		e.How, e.At = fact.Refused, reset.at
		if t.far != nil {
			e.Origin, e.By = t.origin(reset)
		}
	} else if e.At >= account.LongSilence {
		e.How = fact.WentSilent
	} else if t.log[len(t.log)-1].has(wire.RST) {
		e.How, e.By = fact.Abandoned, "client"
	}
	return e
}

func (t *timeline) refusal() *event {
	return first(t.log, func(e *event) bool { return e.side == t.server && e.has(wire.RST) })
}

// closer is the first FIN or reset of the connection that opened. It passes over
// a reset that neither side heeded.
func (t *timeline) closer() *event {
	opened, progressed := t.synACK(t.log), [2]time.Duration{}
	for i := range t.log {
		if e := &t.log[i]; e.isFirstCopy() && !e.has(wire.RST) {
			progressed[e.side] = e.at
		}
	}
	return first(t.log, func(e *event) bool {
		ignored := e.has(wire.RST) && min(progressed[0], progressed[1]) > e.at+t.rtt()+account.ShortestPause
		return e.has(wire.FIN|wire.RST) && !ignored && (opened == nil || e.at >= opened.at)
	})
}

// closing says what a closer did, and who sent it.
func (t *timeline) closing(closer *event) (how, by string) {
	switch {
	case closer == nil:
		return "", ""
	case closer.has(wire.RST):
		_, by = t.origin(closer)
		return fact.WasReset, by
	}
	return fact.Closed, fact.Side(closer.side == t.client)
}

// answeredInClear reports whether the server had the last word of a first exchange without TLS.
func (t *timeline) answeredInClear() bool {
	var asked, spoke bool
	for i := range t.log {
		if e := &t.log[i]; e.isFirstCopy() && !e.has(wire.RST) {
			if asked, spoke = asked || e.side == t.client, e.side == t.server; asked && spoke {
				return true
			}
		}
	}
	return spoke
}

func (t *timeline) responseBegan() bool { return t.sentUntil(t.server, t.end()) > t.readOf(t.server) }

// alerted finds an alert that ended the exchange, and was no mere answer to the peer's closing.
func (t *timeline) alerted(closer *event) fact.Ending {
	if t.tls == nil {
		return fact.Ending{}
	}
	for i := range t.tls.Messages {
		m := &t.tls.Messages[i]
		if m.Name != tlsmsg.AlertMessage {
			continue
		}
		name, readable := "", false
		for _, alert := range t.tls.Alerts {
			if readable = readable || alert.FromClient == m.FromClient; alert.FromClient == m.FromClient && alert.Fatal && name == "" {
				name = alert.Name
			}
		}
		// Once the handshake is over, an encrypted alert is most likely close_notify.
		if name == "" && (readable || t.tls.Complete || t.lostTrack()) {
			continue
		}
		// A client may close its half and still be refused; decode_error is OpenSSL's answer to an early end.
		if closer != nil && closer.side != t.sideOf(m.FromClient) && closer.at <= m.At && (m.FromClient || name == "decode_error" || name == "") {
			continue
		}
		e := t.stoppedAt(m.At)
		e.How, e.By, e.Alert, e.Unread = fact.Alerted, fact.Side(m.FromClient), name, 0
		return e
	}
	return fact.Ending{}
}

// stoppedAt describes how far the exchange had got at a moment.
func (t *timeline) stoppedAt(at time.Duration) fact.Ending {
	e := fact.Ending{Phase: t.phase(), At: at, After: "SYN-ACK"}
	if e.Phase == fact.PhaseConnect {
		e.After, e.AfterFromClient = "SYN", true
	} else if t.sentUntil(t.client, at) > 0 {
		e.After, e.AfterFromClient = "data", true
	}
	if t.tls == nil {
		return e
	}
	if e.After, e.Hello.Missing = "", t.tls.HelloMissing; e.Hello.Missing > 0 {
		e.Hello.Segments = len(t.numbering(t.client))
		// The server may acknowledge what the tap missed.
		if t.ackedBy(t.server) >= t.sentUntil(t.client, at)+int64(e.Hello.Missing) {
			e.After, e.Hello.Segments, e.Hello.Missing = tlsmsg.ClientHello, 0, 0
		}
	}
	hellos := 0
	for i := range t.tls.Messages {
		m := &t.tls.Messages[i]
		if m.At > at || !tlsmsg.HoldsUpPeer(m) && m.Role != fact.Request {
			continue
		}
		if e.After, e.AfterFromClient = m.Name, m.FromClient; m.Role == fact.Request {
			e.After = "request"
		} else if m.Name == tlsmsg.ClientHello {
			hellos, e.Hello.Segments = hellos+1, m.Segments
		}
	}
	e.Hello.PostQuantum, e.Hello.Classical = t.tls.KindOfHello(hellos)
	e.Unread = int(max(t.sentUntil(t.server, at)-t.readOf(t.server), 0))
	return e
}

// sentUntil is how far a side's payload had reached by a moment.
func (t *timeline) sentUntil(side uint8, at time.Duration) (end int64) {
	for e := range from(side, t.log) {
		if e.at <= at && e.isFirstCopy() && !e.has(wire.RST) {
			end = max(end, e.end())
		}
	}
	return end
}

// lastPayload is when the exchange last moved, up to a moment.
func (t *timeline) lastPayload(until time.Duration) (last time.Duration) {
	for i := range t.log {
		if e := &t.log[i]; e.at <= until && !e.has(wire.RST) && (e.isFirstCopy() || e.has(wire.SYN) && e.kind == fresh) {
			last = e.at
		}
	}
	return last
}

// readOf is how much of a side's stream is whole TLS messages, or came before the hello.
func (t *timeline) readOf(side uint8) (end int64) {
	for i := range t.tls.Messages {
		if m := &t.tls.Messages[i]; t.sideOf(m.FromClient) == side {
			end = max(end, m.End)
		} else if i == 0 {
			end = max(m.Acked, 0)
		}
	}
	return end
}

// lostTrack reports whether a handshake may have gone further than its TLS could be followed.
func (t *timeline) lostTrack() bool {
	if t.tls == nil {
		return false
	}
	var ahead [2]bool
	answered := false
	read := [2]int64{t.readOf(0), t.readOf(1)}
	_, greeted := t.tls.Find(true, tlsmsg.Named(tlsmsg.ClientHello))
	for i := range t.log {
		e := &t.log[i]
		answered = answered || e.side == t.server && e.length > 0
		if e.isFirstCopy() && !e.has(wire.RST) {
			// One side went on from bytes that were not understood, with more than an alert.
			const longestAlert, fin = 31, 1
			if ahead[e.side] = ahead[e.side] || e.end() > read[e.side]; e.ack > read[1-e.side]+fin && e.length > longestAlert && (ahead[1-e.side] || greeted) {
				return true
			}
		}
	}
	sealed := func(m fact.Message) bool { return m.Name == tlsmsg.ApplicationData }
	_, conversed := t.tls.Find(false, sealed)
	return answered && !greeted || conversed && !t.tls.Complete && t.tls.ServerFlightBytes == 0
}

// awaited is the side whose turn it was.
func (t *timeline) awaited(e *fact.Ending) uint8 {
	flightOver := t.tls == nil || e.After == tlsmsg.HelloRetryRequest || t.tls.ServerFlightBytes > 0
	if e.Hello.Missing > 0 || !e.AfterFromClient && flightOver && e.Unread == 0 {
		return t.client
	}
	return t.server
}

// allDelivered reports whether each side acknowledged all that the other had sent by a moment.
func (t *timeline) allDelivered(at time.Duration) bool {
	return t.ackedBy(0) >= t.sentUntil(1, at) && t.ackedBy(1) >= t.sentUntil(0, at)
}

// keptSilent reports whether a side had all that it needed, and is known to have sent nothing since
// a moment: its own tap shows that, or the sequence number of a packet that it sent much later.
func (t *timeline) keptSilent(side uint8, since time.Duration) bool {
	sent := t.sentUntil(side, since)
	proven := t.far != nil || t.reach[side] > 0 && t.reach[side] < account.ShortestWait
	for e := range t.sentBy(side) {
		if e.has(wire.RST) {
			continue
		} else if e.start > sent && e.has(wire.FIN) || e.start > sent+1 {
			return false
		}
		proven = proven || e.at > since+t.rtt()+leastTimeout && e.length == 0
	}
	return proven && t.allDelivered(since) && (t.far == nil || first(t.far, func(e *event) bool { return e.lost && e.length > 0 && e.end() > t.ackedBy(1-e.side) }) == nil)
}

// helloSegments is how many segments carried a ClientHello that went unanswered, or 0.
func (t *timeline) helloSegments() int {
	if e := t.stoppedAt(t.end()); e.After == tlsmsg.ClientHello {
		return e.Hello.Segments
	}
	return 0
}
