//go:build linux

package rig

import (
	"time"

	"github.com/pqlab/pqlab/internal/live"
	"github.com/pqlab/pqlab/internal/stack"
)

// interpret turns an attempt, and the packets and link log in its result, into a record.
func (r *Rig) interpret(result *Result, a attempt, tapMissed int, until time.Time) {
	result.ClientErrors, result.KeyLog, result.Launched, result.Ended = a.errors, a.keyLog, a.launched, a.ended
	connections := result.pair()
	if r.caller.own != nil {
		connections = answered(connections)
	}
	for _, connection := range connections {
		if connection.ClientBasis == "syn" || a.session == stack.KeptAlive && connection.C2S.PayloadSegments > 0 {
			result.Connection = connection
			result.ClientPackets, result.ServerPackets = live.Select(connection, result.ClientPackets), live.Select(connection, result.ServerPackets)
			break
		}
	}
	if result.Forked, result.clockHeld = a.forked, clockHeld(a.launched, until); r.caller.own != nil {
		a.judgeByWire(result.Connection, r.caller.own, result.clockHeld)
	}
	result.record(a, r.setup.Lab.Link, tapMissed)
	if startup := result.Record.Startup; startup.Known {
		r.quickestStart = min(r.quickestStart, startup.Value)
		result.recordCause(r.quickestStart, r.setup.Lab)
	}
	result.confirm(r.endpoint, a.session)
}
