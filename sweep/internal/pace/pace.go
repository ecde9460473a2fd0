// Package pace spaces the starts of requests across lanes. Lanes overlap their
// waiting for the network; if they also overlapped their use of the CPU, the
// queue for it would be measured as a tail.
package pace

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// Each disturbance cuts the pace by a step, at most once in a while, and quiet restores it.
	backOff, slowest = 0.8, 0.25
	backOffEvery     = 3 * time.Second
	recoveryTime     = 60 * time.Second
	// leastCores keeps a sweep moving on a machine with nothing free.
	leastCores = 0.1
)

// Pacer hands out start times so that work never arrives faster than CPU is free.
type Pacer struct {
	free func() float64

	mu sync.Mutex
	// booked holds the times that work has been given, in order.
	booked []span
	// nerve scales the pace. It was last cut, to that value, at disturbed.
	nerve     float64
	disturbed time.Time
}

type span struct{ from, to time.Time }

// New returns a Pacer that asks free how many cores there are to use.
func New(free func() float64) *Pacer { return &Pacer{free: free, nerve: 1} }

// Book returns when work may start that needs so much CPU time, most of it so long
// after its start. It is those moments that are kept apart: requests that start in
// turn on paths of different lengths would reach their servers together.
func (p *Pacer) Book(earliest time.Time, cpu, lead time.Duration) time.Time {
	length := p.length(earliest, cpu)
	p.mu.Lock()
	defer p.mu.Unlock()
	from, place := p.gap(earliest.Add(lead), length)
	p.take(from, place, length)
	return from.Add(-lead)
}

// WaitForRoom returns when work that would add a lane may start. It takes only
// time that the other lanes have left unused, so their number finds its own level.
func (p *Pacer) WaitForRoom(ctx context.Context, cpu time.Duration) error {
	for {
		now := time.Now()
		length := p.length(now, cpu)
		p.mu.Lock()
		from, place := p.gap(now, length)
		if from.Equal(now) {
			p.take(from, place, length)
		}
		p.mu.Unlock()
		if err := Sleep(ctx, from.Sub(now)); err != nil || from.Equal(now) {
			return err
		}
	}
}

// length is the time that pays for so much CPU.
func (p *Pacer) length(now time.Time, cpu time.Duration) time.Duration {
	free := p.free()
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Duration(float64(cpu) / max(free*p.nerveAt(now), leastCores))
}

// gap finds the first moment with room for half of a length, and the place of the booking that follows it.
func (p *Pacer) gap(from time.Time, length time.Duration) (_ time.Time, place int) {
	for now := time.Now(); len(p.booked) > 0 && p.booked[0].to.Before(now); {
		p.booked = p.booked[1:]
	}
	for ; place < len(p.booked) && p.booked[place].from.Sub(from) < length/2; place++ {
		if to := p.booked[place].to; to.After(from) {
			from = to
		}
	}
	return from, place
}

// take books a length. What its gap does not hold comes from the next gaps, so that none is wasted.
func (p *Pacer) take(from time.Time, place int, length time.Duration) {
	taken, end := span{from, from.Add(length)}, place
	for ; end < len(p.booked) && !p.booked[end].from.After(taken.to); end++ {
		taken.to = taken.to.Add(p.booked[end].to.Sub(p.booked[end].from))
	}
	if place > 0 && p.booked[place-1].to.Equal(from) {
		place--
		taken.from = p.booked[place].from
	}
	p.booked = slices.Replace(p.booked, place, end, taken)
}

func (p *Pacer) nerveAt(now time.Time) float64 {
	return min(p.nerve+float64(now.Sub(p.disturbed))/float64(recoveryTime), 1)
}

// BackOff slows the pace, after the guard has seen interference.
func (p *Pacer) BackOff() { p.backOffAt(time.Now()) }

func (p *Pacer) backOffAt(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.disturbed) >= backOffEvery {
		p.nerve, p.disturbed = max(p.nerveAt(now)*backOff, slowest), now
	}
}

// Sleep waits out a pause, unless ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	if pause > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return ctx.Err()
}
