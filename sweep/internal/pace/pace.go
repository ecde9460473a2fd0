// Package pace spaces the starts of requests across lanes. Lanes overlap their
// waiting for the network; if they also overlapped their use of the CPU, the
// queue for it would be measured as a tail.
package pace

import (
	"context"
	"sync"
	"time"
)

// Share is the part of the free CPU that clients and servers may use.
const Share = 0.5

const (
	// Each disturbance cuts the pace by a step, at most once in a while, and quiet restores it.
	backOff, slowest = 0.8, 0.25
	backOffEvery     = 3 * time.Second
	recoveryTime     = 60 * time.Second
	// leastCores keeps a sweep moving on a machine with nothing free.
	leastCores = 0.05
	// catchUp is how much idle time a late sleeper may make up for.
	catchUp = time.Millisecond
)

// Pacer hands out start times so that work never arrives faster than CPU is free.
type Pacer struct {
	free func() float64

	mu sync.Mutex
	// next is when the work handed out so far will have been paid for.
	next time.Time
	// nerve scales the pace. It was last cut, to that value, at disturbed.
	nerve     float64
	disturbed time.Time
}

// New returns a Pacer that asks free how many cores there are to use.
func New(free func() float64) *Pacer { return &Pacer{free: free, nerve: 1} }

// Wait returns when work that needs so much CPU time may start.
func (p *Pacer) Wait(ctx context.Context, cpu time.Duration) error {
	return Sleep(ctx, time.Until(p.reserve(time.Now(), cpu)))
}

// WaitForRoom is Wait for work that would add a lane. It first lets the lanes
// that exist take all the starts they can, so their number finds its own level.
func (p *Pacer) WaitForRoom(ctx context.Context, cpu time.Duration) error {
	for {
		p.mu.Lock()
		backlog := time.Until(p.next)
		p.mu.Unlock()
		if backlog <= 0 {
			return p.Wait(ctx, cpu)
		}
		if err := Sleep(ctx, backlog); err != nil {
			return err
		}
	}
}

func (p *Pacer) reserve(now time.Time, cpu time.Duration) time.Time {
	free := p.free()
	p.mu.Lock()
	defer p.mu.Unlock()
	start := now.Add(-catchUp)
	if p.next.After(start) {
		start = p.next
	}
	p.next = start.Add(time.Duration(float64(cpu) / max(Share*free*p.nerveAt(now), leastCores)))
	return start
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
