package quic

import (
	"fmt"
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/account"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlsmsg"
	"github.com/pqlab/pqlab/internal/cause"
)

// errorNames are those of RFC 9000, section 20.1, by code.
var errorNames = [...]string{
	"", "INTERNAL_ERROR", "CONNECTION_REFUSED", "FLOW_CONTROL_ERROR", "STREAM_LIMIT_ERROR", "STREAM_STATE_ERROR", "FINAL_SIZE_ERROR",
	"FRAME_ENCODING_ERROR", "TRANSPORT_PARAMETER_ERROR", "CONNECTION_ID_LIMIT_ERROR", "PROTOCOL_VIOLATION", "INVALID_TOKEN",
	"APPLICATION_ERROR", "CRYPTO_BUFFER_EXCEEDED", "KEY_UPDATE_ERROR", "AEAD_LIMIT_REACHED", "NO_VIABLE_PATH", "VERSION_NEGOTIATION_ERROR",
}

func (e *event) closing() *quiclog.Frame {
	return e.frame(quiclog.ConnectionClose, quiclog.ApplicationClose)
}

// errorOf names a close's error: a TLS alert, or else its code. Its reason is the peer's own text, and is left out.
func errorOf(f *quiclog.Frame) (alert, code string) {
	const firstAlert, noHTTP3Error = 0x100, 0x100
	switch {
	case f.Value == 0, f.Type == quiclog.ApplicationClose && f.Value == noHTTP3Error:
		return "", ""
	case f.Type == quiclog.ApplicationClose:
		return "", fmt.Sprintf("application error %#x", f.Value)
	case f.Value&^0xff == firstAlert:
		return tlsmsg.AlertName(byte(f.Value)), ""
	case f.Value > 0 && f.Value < int64(len(errorNames)):
		return "", errorNames[f.Value]
	}
	return "", fmt.Sprintf("error %#x", f.Value)
}

// request finds the first datagram that is known to hold part of one.
func (t *timeline) request() *event {
	return t.first(0, func(e *event) bool { return e.Side == client && e.spans.overlaps(coverage{{streamLane, 0, unending}}) })
}

// ending says how the handshake and the first request ended.
func (t *timeline) ending() fact.Ending {
	closer, until := t.first(0, func(e *event) bool { return !e.unseen && e.closing() != nil }), t.end()
	completed := fact.Ending{How: fact.Completed}
	var alert, code string
	if closer != nil {
		until, completed.Then, completed.ThenBy = closer.at, fact.Closed, fact.Side(closer.Side == client)
		alert, code = errorOf(closer.closing())
	}
	finished := t.clientFinished()
	confirmed := finished != nil && t.first(finished.index, func(e *event) bool { return e.Side == server && e.has(quiclog.OneRTT) && !e.lost }) != nil
	cancelled := t.first(0, func(e *event) bool { f := e.frame(quiclog.ResetStream); return f != nil && f.Value == firstStream }) != nil
	switch {
	case t.responseEnd > 0 || t.response != nil, alert == "" && confirmed && (t.request() == nil || cancelled || t.log.Full || t.unclear):
		return completed
	case alert == "" && code == "" && finished != nil && closer != nil && closer.Side == client && t.request() == nil:
		return completed // it wanted only the handshake
	case closer == nil && t.log.Full, t.log.Hidden.Has(fact.SnapLength) && alert == "":
		return fact.Ending{}
	}
	e := t.stoppedAt(until)
	moved := t.last(len(t.events), func(p *event) bool {
		return p.at <= until && !p.lost && !p.repeats && (len(p.spans) > 0 || p.isSealed() && p.Data && p.Size >= fullDatagram && !p.has(quiclog.Initial))
	})
	long := until-t.events[moved.indexOr(0)].at > t.rtt()+account.LongSilence
	lastWord := t.last(len(t.events), func(p *event) bool { return p.Side == server && !p.lost })
	switch {
	case alert != "":
		e.How, e.By, e.Alert = fact.Alerted, completed.ThenBy, alert
	case lastWord != nil && lastWord.has(quiclog.VersionNegotiation) && t.restart() == 0:
		e.How, e.By, e.At, e.NoVersion = fact.Refused, "server", lastWord.at, true
	case closer != nil && closer.Side == server && code == "CONNECTION_REFUSED":
		e.How, e.By = fact.Refused, "server"
	case long && (closer == nil || closer.Side == client || t.first(0, func(p *event) bool { return p.lost }) != nil):
		e.How, e.Then, e.ThenBy = fact.WentSilent, completed.Then, completed.ThenBy
	case closer == nil:
		e.How = fact.Unfinished
	case closer.Side == client:
		e.How, e.By, e.Code = fact.Abandoned, "client", code
	default:
		e.How, e.By, e.Code = fact.Closed, "server", code
	}
	return e
}

// stoppedAt describes how far the exchange had got at a moment.
func (t *timeline) stoppedAt(at time.Duration) fact.Ending {
	e := fact.Ending{Phase: fact.PhaseHandshake, At: at, Datagrams: true}
	hellos := 0
	for i := range t.tls.Messages {
		if m := &t.tls.Messages[i]; m.At <= at && tlsmsg.HoldsUpPeer(m) {
			if e.After, e.AfterFromClient = m.Name, m.FromClient; m.Name == tlsmsg.ClientHello {
				hellos, e.Hello.Segments = hellos+1, m.Segments
			}
		}
	}
	// A server sends those only once it has accepted the whole hello, whatever became of its own.
	if e.After == tlsmsg.ClientHello && t.first(0, func(p *event) bool { return p.Side == server && p.at <= at && p.has(quiclog.Handshake) }) != nil {
		e.After, e.AfterFromClient = "first Handshake packet", false
	}
	if finished := t.clientFinished(); finished != nil && finished.at <= at {
		if e.After, e.AfterFromClient = tlsmsg.Finished, true; t.request() != nil {
			e.Phase, e.After = fact.PhaseRequest, "request"
		}
	}
	e.Hello.Missing = t.tls.HelloMissing
	e.Hello.PostQuantum, e.Hello.Classical = t.tls.KindOfHello(hellos)
	return e
}

// stall accounts for the rest of a connection that got no response, and reports
// whether the packets show it stuck, as opposed to merely ended.
func (w *walk) stall(missing coverage, ending *fact.Ending) bool {
	silent := ending.How == fact.WentSilent
	side := w.turn.side
	if len(missing) == 0 && len(w.moves) > 0 {
		side = server // it owed the response
	}
	wait, found := w.undelivered(side, missing, silent)
	switch {
	case found:
	case !silent:
		return false
	case ending.Hello.Missing > 0:
		wait = saw(client, fact.HalfHello, cause.Unknown, cause.ClientDataLost, cause.Host)
		wait.Evidence.Count = ending.Hello.Missing
	case !w.paired && w.first(0, func(e *event) bool { return e.Side == server }) == nil:
		wait = saw(client, fact.NoInitialAnswered, cause.Unknown, cause.ClientDataLost, cause.ServerDataLost, cause.MTUBlackHole, cause.ServerBusy)
	case !w.paired || w.first(0, func(e *event) bool { return e.lost && e.Data }) != nil:
		wait = saw(side, fact.SilentOrLost, cause.Unknown, dataLost(side), busy(side))
	case slices.ContainsFunc(w.events, func(e event) bool { return e.isSealed() }):
		wait = saw(side, fact.EitherStopped, cause.Unknown, cause.ServerBusy, cause.Host)
	default:
		wait, ending.By = w.silence(side), fact.Side(side == client)
	}
	if side == server {
		w.Travel(w.reach[server], ending.At)
	}
	w.Wait(ending.At, wait)
	return true
}

// undelivered explains bytes that a side sent and the other never got.
func (w *walk) undelivered(side uint8, missing coverage, silent bool) (wait fact.Wait, found bool) {
	if len(missing) == 0 {
		missing = coverage{{streamLane, 0, unending}}
	}
	var first *event
	tries, vanished, passed, smallest := 0, 0, 0, 0
	for i := range w.events {
		e := &w.events[i]
		if e.Side != side || i < w.turn.from || e.underway {
			continue
		}
		switch vanished += count(e.lost); {
		case !e.lost:
			passed = max(passed, e.Size)
		case first == nil && (e.spans.overlaps(missing) || e.Data && e.isSealed() && e.index > w.last(len(w.events), func(p *event) bool { return p.Side == side && !p.lost && p.Data }).indexOr(-1)):
			first, tries, smallest = e, 1, e.Size
		case first != nil && (e.spans.overlaps(first.spans) || len(first.spans) == 0 && e.Data):
			tries, smallest = tries+1, min(smallest, e.Size)
		}
	}
	if first == nil || tries < 3 && !silent {
		return wait, false
	}
	wait = w.blame(first, fact.SegmentLost)
	seen := &wait.Evidence
	switch hello, _ := w.tls.Find(true, tlsmsg.Named(tlsmsg.ClientHello)); {
	case tries == 1 && w.repair(first) == nil:
		seen.Sign = fact.NeverResent
	case tries < 3:
	case side == client && passed == 0:
		wait.Alternatives, seen.Sign, seen.Count = []string{wait.Cause, cause.MTUBlackHole}, fact.NoInitialArrived, smallest
		tries = vanished
	case smallest > passed:
		wait.Cause, wait.Alternatives = cause.MTUBlackHole, []string{cause.MTUBlackHole, wait.Cause}
		seen.Sign, seen.Bytes, seen.Passed, seen.MayBeObstacle, seen.MayBeBurst = fact.LargeVanished, first.Size, passed, true, true
	case side == client && first.has(quiclog.Initial) && hello.Segments > 1:
		seen.Sign, seen.Count, seen.MayBeObstacle, seen.MayBeBurst = fact.HelloCutOff, hello.Segments, true, true
	}
	seen.Times = tries
	return wait, true
}
