//go:build linux

package rig

import (
	"fmt"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/tap"
	"github.com/pqlab/pqlab/lab/endpoint"
)

// interpret turns an attempt, and the packets and link log in its result, into a record.
func (r *Rig) interpret(result *Result, a attempt, tapMissed int, until time.Time) {
	result.ClientErrors, result.KeyLog, result.Launched, result.Ended = a.errors, a.keyLog, a.launched, a.ended
	result.Forked, result.clockHeld = a.forked, clockHeld(a.launched, until)
	connections := capture.PairStreams(result.ClientPackets, result.ServerPackets, result.KeyLog)
	if c := r.client.conclude(&a, connections, result.clockHeld, tapMissed == 0); c != nil {
		result.Connection, result.kept = c, transportOf(c).Kept(c)
		result.ClientPackets, result.ServerPackets = tap.Select(c, result.ClientPackets), tap.Select(c, result.ServerPackets)
	}
	result.record(a, r.setup.Lab.Link, tapMissed)
	if startup := result.Record.Startup; startup.Known {
		r.quickestStart = min(r.quickestStart, startup.Value)
		if result.recordCause(r.quickestStart, r.setup.Lab); a.detour > result.Connection.RTT/2 {
			result.blindToDetour()
		}
	}
	result.confirm(r.endpoint, r.given, a.session)
	result.diagnose(r.refuses(a.status))
	if record, opening := &result.Record, r.opening; a.session == endpoint.KeptAlive && !opening.OK && result.Connection == nil {
		// There was no connection to keep, and this is why.
		record.Error, record.Status, record.Diagnosis = opening.Error, opening.Status, opening.Diagnosis
		record.Alert, record.AlertFrom = opening.Alert, opening.AlertFrom
	}
}

// diagnose notes the alert or the status that ended a failure.
func (r *Result) diagnose(badStatus bool) {
	record := &r.Record
	if badStatus {
		record.Diagnosis = fmt.Sprint("the handshake succeeded, and the server answered with the status ", record.Status.Value)
	} else if c := r.Connection; c != nil && !record.OK && c.Ending.Alert != "" {
		record.Alert, record.AlertFrom, record.Diagnosis = c.Ending.Alert, c.Ending.By, c.Ending.Sentence()
	}
}
