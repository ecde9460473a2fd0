package model

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"
)

// QueueLimit is the most frames that a link delays in one direction.
const QueueLimit = 1 << 15

// Impairment is what the link does to packets in one direction.
type Impairment struct {
	Delay   time.Duration
	Loss    float64       // a fraction of the packets
	Jitter  time.Duration // each delay is uniform within Delay ± Jitter, but no packet overtakes
	Reorder float64       // the fraction of packets that skip the delay
	Burst   float64       // the mean length of a run of losses; 0 or 1 makes them independent
	Rate    float64       // in bit/s, Ethernet headers included; 0 is unlimited
	Queue   int           // packets that can wait for the rate; 0 is 100
}

// Backlog is how many frames can wait for the rate, the one being sent included.
func (i Impairment) Backlog() int { return cmp.Or(i.Queue, 100) }

// lane is one direction of a link: loss, then the rate, then the delay.
type lane struct {
	Impairment
	// Timing has its own stream, so that jitter does not move a seed's losses.
	losses, timing rand.PCG
	nextLoss       float64 // the chance that the next frame is lost

	backlog           queue // when each frame that waits for the rate will have been sent
	busyUntil, latest time.Duration
	delayed, skipping queue
}

func (l *lane) seed(seed uint64) {
	l.losses.Seed(seed, scramble(seed))
	l.timing.Seed(scramble(seed+1), scramble(seed+2))
	l.nextLoss = l.Loss // the long-run share, so that a trial's first frame is like any other
}

func uniform(random *rand.PCG) float64 { return float64(random.Uint64()>>11) / (1 << 53) }

// drawLoss takes one number for each frame. Bursts follow Gilbert's two states:
// a run ends with chance 1/Burst, and starts as often as keeps the share at Loss.
func (l *lane) drawLoss() bool {
	lost := uniform(&l.losses) < l.nextLoss
	switch {
	case l.Burst <= 1:
	case lost:
		l.nextLoss = 1 - 1/l.Burst
	default:
		l.nextLoss = l.Loss / (l.Burst * (1 - l.Loss))
	}
	return lost
}

// full reports whether a frame that arrives at the given time finds no room.
func (l *lane) full(at time.Duration) bool {
	for l.backlog.due() <= at {
		l.backlog.pop()
	}
	return l.backlog.count >= l.Backlog() || l.delayed.count+l.skipping.count >= QueueLimit
}

// hold queues a frame. Only one that is impaired draws jitter or reordering.
func (l *lane) hold(h held, at time.Duration, impaired bool) {
	if l.Rate > 0 {
		at = max(at, l.busyUntil) + time.Duration(math.Ceil(float64(8*len(h.frame))*float64(time.Second)/l.Rate))
		l.busyUntil = at
		l.backlog.push(held{due: at})
	}
	if impaired && l.Reorder > 0 && uniform(&l.timing) < l.Reorder {
		h.due = at
		l.skipping.push(h)
		return
	}
	h.due = at + l.Delay
	if l.Jitter > 0 {
		if impaired {
			h.due += time.Duration((2*uniform(&l.timing) - 1) * float64(l.Jitter))
		}
		// Waiting behind an earlier frame is the path's doing, not lateness.
		h.due = max(h.due, l.latest)
		l.latest = h.due
	}
	l.delayed.push(h)
}

// next is the queue whose frame is due first.
func (l *lane) next() *queue {
	if l.skipping.due() < l.delayed.due() {
		return &l.skipping
	}
	return &l.delayed
}

// discardTooBig removes the ICMP messages in flight.
func (l *lane) discardTooBig(buffers *Buffers) {
	for _, q := range []*queue{&l.delayed, &l.skipping} {
		for range q.count {
			if h := q.pop(); h.tooBig {
				buffers.recycle(h.frame)
			} else {
				q.push(h)
			}
		}
	}
}
