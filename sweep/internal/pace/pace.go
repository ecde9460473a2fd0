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
	// The pace is cut by a step when over mostHeldUp of a round's requests were held up, and quiet restores it.
	round, mostHeldUp = 100, 5
	backOff, slowest  = 0.93, 0.25
	// Requests that were under way at a cut say nothing of the new pace.
	backOffEvery = time.Second
	recoveryTime = 100 * time.Second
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
	// reported counts this round's requests, and heldUp those that the machine delayed.
	reported, heldUp int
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

// Report tells of a request, and whether the machine held it up. The pace slows
// at once when many are, since a batch's verdict comes only after all its requests are spoilt.
func (p *Pacer) Report(heldUp bool) { p.reportAt(time.Now(), heldUp) }

func (p *Pacer) reportAt(now time.Time, heldUp bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.disturbed) < backOffEvery {
		return
	}
	if p.reported++; heldUp {
		p.heldUp++
	}
	if p.heldUp > mostHeldUp {
		p.nerve, p.disturbed = max(p.nerveAt(now)*backOff, slowest), now
	}
	if p.heldUp > mostHeldUp || p.reported == round {
		p.reported, p.heldUp = 0, 0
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
