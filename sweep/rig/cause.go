//go:build linux

package rig

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab"
)

// hostPause is the least delay outside the packets that counts as a wait.
const hostPause = 15 * time.Millisecond

// inThisLab rules out the causes that a lab was not built to have.
func inThisLab(wait capture.Wait, path lab.Config) capture.Wait {
	steady := func(i lab.Impairment) bool { return i.Jitter == 0 && i.Reorder == 0 && i.Rate == 0 }
	switch {
	case wait.Cause == capture.CausePathDelay && steady(path.ToServer) && steady(path.ToClient):
		wait.Cause = capture.CauseHost
	case wait.Cause == capture.CauseMTUBlackHole && path.PathMTU == 0 && len(wait.Alternatives) == 2:
		wait.Cause = wait.Alternatives[1]
	}
	seen := &wait.Evidence
	seen.MayBeObstacle = seen.MayBeObstacle && (path.PathMTU != 0 || path.Middlebox != "")
	seen.MayBeBurst = seen.MayBeBurst && path.ToServer.Loss+path.ToClient.Loss > 0
	return wait
}

// cutShort says what a response was doing when its request timed out, if one had begun.
func cutShort(c *capture.Connection, gaveUp time.Duration) string {
	began := c.FirstByte
	if began == 0 {
		// Even its first record may not have been whole. QUIC has no records to wait for.
		if c.QUIC != nil || c.Secured == 0 || c.LastData <= c.Secured || slices.ContainsFunc(c.TLS.Records, func(r capture.Record) bool { return !r.FromClient && r.At >= c.LastData }) {
			return ""
		}
		began = c.Secured
	}
	if silence := gaveUp - c.LastData; silence > max((gaveUp-began)/2, 2*c.RTT) {
		return "the response began, and then no more of it came"
	}
	return "the response was still arriving"
}

// recordCause lists a request's waits and names the largest. The packets explain
// the time from the first of them to the response; the clock alone sees the client start
// and read, and quickestStart is the yardstick for that.
func (r *Result) recordCause(quickestStart float64, path lab.Config) {
	record, breakdown := &r.Record, &r.Connection.Breakdown
	for _, wait := range breakdown.Waits {
		wait = inThisLab(wait, path)
		record.Waits = append(record.Waits, archive.Wait{
			Cause: wait.Cause, Cost: Millis(wait.Cost).Value, Packet: wait.Packet, Message: wait.Message, Recovery: wait.Recovery,
		})
	}
	offWire := record.Startup.Value - quickestStart
	if record.TTFB.Known && r.Connection.FirstByte > 0 {
		offWire += record.TTFB.Value - record.Startup.Value - Millis(r.Connection.FirstByte).Value
	}
	if cost := time.Duration(offWire * float64(time.Millisecond)); cost >= hostPause {
		record.Waits = append(record.Waits, archive.Wait{Cause: capture.CauseHost, Cost: Millis(cost).Value})
	}

	largest := archive.Wait{Cause: capture.CauseNone}
	if !record.OK && r.Connection.Status == 0 {
		largest.Cause = capture.CauseUnknown
	}
	for _, wait := range record.Waits {
		if wait.Cost > largest.Cost {
			largest = wait
		}
	}
	if record.Cause = largest.Cause; r.Connection.FirstByteUnclear {
		record.Cause = capture.CauseUnknown // a longer wait may be hidden
	}
	if ending := inThisLab(breakdown.Ending, path); !record.OK && ending.Cause != "" {
		record.Cause, record.Diagnosis = ending.Cause, ending.Sentence()
		if end := &r.Connection.Ending; end.Cause() != "" {
			record.Diagnosis = end.Sentence()
		}
	}
	if c := r.Connection; record.Error == timedOut && record.Diagnosis == "" {
		record.Diagnosis = cutShort(c, r.Ended.Sub(c.Start))
	}
	// On a shorter path a full window cannot be told from work.
	if record.TTFB.Known && breakdown.Until == "first byte" && r.Connection.RTT >= 5*time.Millisecond {
		record.RoundTrips = archive.Known(breakdown.RoundTrips)
	}
}
