package pace

import (
	"testing"
	"time"
)

func TestStartsFollowTheFreeCPUAndBackOff(t *testing.T) {
	const cost = 10 * time.Millisecond
	free, now := 2.0, time.Now()
	p := New(func() float64 { return free })
	expect := func(when string, cores float64) {
		t.Helper()
		first := p.reserve(now, cost)
		got, want := p.reserve(now, cost).Sub(first), time.Duration(float64(cost)/cores)
		if (got - want).Abs() > time.Microsecond {
			t.Errorf("%s: starts are %v apart, want %v", when, got, want)
		}
	}
	expect("idle", 2*Share)
	free = 1
	expect("beside a hog", Share)
	p.backOffAt(now)
	p.backOffAt(now)
	expect("after two disturbances at once", Share*backOff)
	now = now.Add(recoveryTime)
	expect("after a quiet while", Share)
	free = 0
	expect("with nothing free", leastCores)
}
