package transport

import (
	"time"

	"github.com/pqlab/pqlab/capture/fact"
)

// Ways counts the flows that were seen in both directions, and those known to lack one.
type Ways struct{ Both, One int }

// MostlyOne reports whether most lack a direction, so that any answer may have gone unseen.
func (w Ways) MostlyOne() bool { return w.One > w.Both }

// Clock is what a flow knows of the faults of its capture's clock.
type Clock struct {
	// Times before soundUntil hold, though the clock failed.
	soundUntil time.Duration
}

// Fail notes that a connection's times are unsound from some point on.
func (k *Clock) Fail(hidden *fact.Hidden, reason fact.Hidden, from time.Duration) {
	if !hidden.Has(fact.NoClock) || from < k.soundUntil {
		k.soundUntil = from
	}
	*hidden |= reason
}

// CheckStamps notes times that are no times, given how many packets were logged and whether all came whole seconds apart.
func (k *Clock) CheckStamps(c *fact.Connection, logged int, wholeSeconds bool) {
	wholeSeconds = wholeSeconds && c.Start.Nanosecond() == 0
	answered := c.C2S.Segments > 0 && c.S2C.Segments > 0
	if c.Start.Unix() == 0 && c.Duration == 0 && wholeSeconds || wholeSeconds && logged > 1 || answered && c.Duration == 0 && !c.Hidden.Has(fact.ClockStep) {
		k.Fail(&c.Hidden, fact.NoTimestamps, -1)
	}
}

// Hide takes from a connection's conclusions whatever rests on a faulty clock or a missing direction.
func (k *Clock) Hide(c *fact.Connection) {
	if c.Hidden.Has(fact.NoClock) {
		if c.Duration, c.LastData, c.Breakdown.Later = 0, 0, nil; c.Start.Unix() == 0 && c.Hidden.Has(fact.NoTimestamps) {
			c.Start = time.Time{}
		}
	}
	if c.Hidden.Has(fact.OneDirection) || c.Hidden.Has(fact.NoClock) && (c.FirstByte == 0 || c.FirstByte > k.soundUntil) {
		ForgetTimes(c)
	}
}

// ForgetTimes leaves a connection without times or causes.
func ForgetTimes(c *fact.Connection) {
	c.RTT, c.Established, c.Secured, c.FirstByte, c.FirstByteUnclear, c.Breakdown = 0, 0, 0, 0, false, fact.Breakdown{}
}
