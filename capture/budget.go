package capture

import (
	"container/list"
	"time"

	"github.com/pqlab/pqlab/capture/internal/transport"
)

// Memory follows these bounds, not the length of the capture.
const (
	// maxOpen connections of each transport are followed at once; past it, the idlest is given up.
	maxOpen = 12000
	// QUIC's close is encrypted, or never sent. After this silence, the usual idle timeout, it is taken to be over.
	quicIdle = 30 * time.Second
	// maxClosed connections linger, to take their last ACKs and repeated FINs.
	maxClosed = 1024
	// Packet logs and half-read messages may take this many bytes. Past that, the
	// idlest connection is explained from what it has, and from then on only
	// counted: first one that has had its answer, and only much later any other.
	answeredBudget = 6 << 20
	waitingBudget  = 96 << 20
	// endedBudget is small, since a connection that is over has few packets to come.
	endedBudget = 512 << 10
	// Conclusions wait for their connection's end. Those over usualResult bytes
	// share bulkyBudget, since one packet can hold hundreds of messages.
	usualResult = 4 << 10
	bulkyBudget = 128 << 20
	// A flow moves to the back of its queues at most once in this many packets.
	requeueAfter = 2048
)

// sizedQueue lists flows, and sums the bytes that they take.
type sizedQueue struct {
	list.List
	bytes int
}

func idlest(queue *list.List) *flow { return queue.Front().Value.(*flow) }

// charge counts a flow's size against one budget, or none, in place of its last.
func (f *flow) charge(budget *sizedQueue, size int) {
	if f.budget != nil {
		if f.budget.bytes -= f.size; f.budget != budget {
			f.budget.Remove(f.budgetPlace)
		}
	}
	if budget != nil {
		if budget.bytes += size; f.budget != budget {
			f.budgetPlace = budget.PushBack(f)
		}
	}
	f.budget, f.size = budget, size
}

// account notes what a flow now takes, and keeps to the budgets.
func (a *Analyzer) account(f *flow, state transport.State) {
	budget := &a.waiting
	if state.Over {
		budget = &a.ended
	} else if state.Answered {
		budget = &a.answered
	}
	f.charge(budget, state.Size)
	for a.ended.bytes > endedBudget {
		a.settleIdlest(&a.ended)
	}
	for a.answered.bytes > answeredBudget {
		a.settleIdlest(&a.answered)
	}
	for a.waiting.bytes > waitingBudget {
		if f := idlest(&a.waiting.List); !a.hasTimedOut(f) {
			f.began.Curtailed++
		}
		a.settleIdlest(&a.waiting)
	}
}

func (a *Analyzer) settleIdlest(queue *sizedQueue) {
	f := idlest(&queue.List)
	if size := a.settle(f); size > usualResult {
		f.charge(&a.bulky, size)
	} else {
		f.charge(nil, 0)
	}
}

func (a *Analyzer) hasTimedOut(f *flow) bool { return f.serial != 0 && a.now-f.last > int64(quicIdle) }

// giveUp reports a flow early, to make room.
func (a *Analyzer) giveUp(f *flow) {
	if f.queue != &a.closed && !a.hasTimedOut(f) {
		f.began.Abandoned++
	}
	a.retire(f)
}
