//go:build linux

package rig

import (
	"cmp"
	"fmt"
	"slices"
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
		result.Connection, result.kept = c, r.setup.Transport.Kept(c)
		result.ClientPackets, result.ServerPackets = tap.Select(c, result.ClientPackets), tap.Select(c, result.ServerPackets)
	}
	result.record(a, r.setup.Transport, r.setup.Lab.Link, tapMissed)
	if startup := result.Record.Startup; startup.Known {
		r.quickestStart = min(r.quickestStart, startup.Value)
		if result.recordCause(r.quickestStart, r.setup.Lab); a.detour > result.Connection.RTT/2 {
			result.blindToDetour()
		}
	}
	result.confirm(r.endpoint, a.session)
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
	} else if alert, found := decisiveAlert(r.Connection); found && !record.OK {
		if record.Alert, record.AlertFrom = alert.Name, "server"; alert.FromClient {
			record.AlertFrom = "client"
		}
		record.Diagnosis = cmp.Or(record.Diagnosis, "the "+record.AlertFrom+" gave up with the alert "+alert.Name)
	}
}

// decisiveAlert is the first fatal one, unless it was sent only because the other end had closed.
func decisiveAlert(c *capture.Connection) (_ capture.Alert, found bool) {
	if c == nil || c.TLS == nil {
		return capture.Alert{}, false
	}
	at := slices.IndexFunc(c.TLS.Alerts, func(a capture.Alert) bool { return a.Fatal })
	if at < 0 {
		return capture.Alert{}, false
	}
	alert := c.TLS.Alerts[at]
	for _, s := range c.Ladder() {
		if s.FromClient == alert.FromClient && slices.Contains(s.Messages, "Alert") {
			break
		}
		// This is OpenSSL's answer to a connection that ends early.
		if s.FromClient != alert.FromClient && s.FIN && alert.Name == "decode_error" {
			return capture.Alert{}, false
		}
	}
	return alert, true
}
