//go:build linux

package rig

import (
	"errors"
	"time"
)

// MostTries bounds how often work is done over, because a fault of the moment spoilt it.
const MostTries = 5

// ErrClockStepped says that the wall clock moved under a measurement. The kernel
// stamps packets by it, so the phases are then wrong, and so is the builtin link's delay.
var ErrClockStepped = errors.New("the wall clock keeps stepping, and packets are timed by it; have the time service slew it")

// ClockDrift is how far the wall clock moved against the monotonic one between
// two moments. It is a variable so that tests need not set the machine's clock.
var ClockDrift = func(from, to time.Time) time.Duration { return to.Round(0).Sub(from.Round(0)) - to.Sub(from) }

func clockHeld(from, to time.Time) bool { return ClockDrift(from, to).Abs() < time.Millisecond }
