//go:build linux

package rig

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
)

// Millis is a time as the archive keeps it: in milliseconds, to the microsecond.
func Millis(d time.Duration) archive.Optional[float64] {
	return archive.Known(float64(d.Round(time.Microsecond).Microseconds()) / 1000)
}

// record fills the result's record. Everything in it is observed, not asked for.
func (r *Result) record(a attempt, link string, tapMissed int) {
	record := &r.Record
	*record = archive.Request{
		OK: a.failure == "", Error: a.failure, Cause: capture.CauseUnknown, TapMissed: archive.Known(tapMissed + r.Link.Missed),
		LinkPackets: archive.Known(r.Link.Packets), LinkDrops: archive.Known(r.Link.Lost + r.Link.Overflowed),
	}
	if record.OK {
		record.Total = Millis(a.ended.Sub(a.launched))
	}
	if a.status != 0 {
		record.Status = archive.Known(a.status)
	}
	if (record.OK || a.failure == timedOut) && !a.firstByte.IsZero() {
		record.TTFB = Millis(a.firstByte.Sub(a.launched))
	}
	if link == lab.Builtin && len(r.Link.Lateness) > 0 {
		record.LinkLate = Millis(slices.Max(r.Link.Lateness))
	}
	c := r.Connection
	if c == nil {
		return
	}
	record.ClientPort, record.WireTransport = archive.Known(int(c.Client.Port())), c.Transport
	record.ClientSegments, record.ServerSegments = archive.Known(c.C2S.Segments), archive.Known(c.S2C.Segments)
	record.ClientPayloadSegments, record.ServerPayloadSegments = archive.Known(c.C2S.PayloadSegments), archive.Known(c.S2C.PayloadSegments)
	record.ClientRetransmissions, record.ServerRetransmissions = archive.Known(c.C2S.Retransmissions), archive.Known(c.S2C.Retransmissions)
	record.ServerBytes = archive.Known(int(c.S2C.PayloadBytes))
	if c.TLS != nil {
		record.Group, record.Version = c.TLS.Group, c.TLS.Version
		if c.TLS.ServerFlightBytes > 0 {
			record.ServerFlightBytes = archive.Known(c.TLS.ServerFlightBytes)
		}
	}
	for _, drop := range r.Link.Drops {
		if drop.ClientPort == c.Client.Port() {
			record.Drops = append(record.Drops, archive.Drop{
				At: Millis(drop.Time.Sub(c.Start)).Value, Packet: drop.Packet, Offset: drop.Offset, Length: drop.Length, Reason: drop.Reason,
			})
		}
	}
	switch {
	case r.kept: // a connection that was kept has only a response to wait for
		none := Millis(0)
		if record.Connect, record.Handshake, record.Response = none, none, record.TTFB; record.OK && record.ClientRetransmissions.Value+record.ServerRetransmissions.Value+len(record.Drops) == 0 {
			record.Cause = capture.CauseNone
		}
	case r.clockHeld:
		r.recordPhases(a)
	}
}

// recordPhases splits the time to first byte at the moments seen on the wire.
// Each is rounded before the subtraction, so that the parts add up exactly.
func (r *Result) recordPhases(a attempt) {
	record, c := &r.Record, r.Connection
	if c.RTT > 0 {
		record.WireRTT = Millis(c.RTT)
	}
	since := func(moment time.Time) time.Duration { return moment.Sub(a.launched).Round(time.Microsecond) }
	syn, established, secured := since(c.Start.Add(-a.detour)), since(c.Start.Add(c.Established)), since(c.Start.Add(c.Secured))
	record.Startup = Millis(syn)
	switch {
	case c.QUIC != nil: // its first packet opens the handshake
		established = syn
	case c.Established == 0:
		return
	default:
		record.Connect = Millis(established - syn)
	}
	if c.Secured == 0 {
		return
	}
	if record.TTFB.Known {
		secured = min(secured, since(a.firstByte)) // an answer to early data can come first
	}
	record.Handshake = Millis(secured - established)
	if record.TTFB.Known {
		record.Response = Millis(since(a.firstByte) - secured)
	}
}

// blindToDetour withdraws what one connection cannot tell of a request that tried others first.
func (r *Result) blindToDetour() {
	record := &r.Record
	record.RoundTrips = archive.Optional[int]{}
	for i := range record.Waits {
		if record.Waits[i].Cause == capture.CauseHost {
			record.Waits[i].Cause = capture.CauseUnknown
		}
	}
	if record.Cause == capture.CauseHost {
		record.Cause = capture.CauseUnknown
	}
}

// blindToLoss withdraws what taps behind the sender's own netem cannot know,
// and takes retransmissions from the kernel's counters.
func (r *Result) blindToLoss(client, server archive.Optional[int]) {
	record, unknown := &r.Record, archive.Optional[float64]{}
	record.Startup, record.Connect, record.Handshake, record.Response = unknown, unknown, unknown, unknown
	record.ClientRetransmissions, record.ServerRetransmissions = client, server
	// An alert or a response speaks for itself, whatever was lost.
	if record.Waits, record.Cause = nil, capture.CauseUnknown; record.Alert == "" && !record.Status.Known {
		record.Diagnosis = ""
	}
	if record.OK && record.LinkDrops.Value == 0 && client == archive.Known(0) && server == client && r.Connection != nil && len(r.Connection.Breakdown.Waits) == 0 {
		record.Cause = capture.CauseNone
	}
}
