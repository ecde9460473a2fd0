package capture

import (
	"container/list"
	"unsafe"
)

// Memory follows these bounds, not the length of the capture.
const (
	// maxOpen connections are followed at once; past it, the idlest is given up.
	maxOpen = 12000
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
	// maxSpare details are kept for new connections to use again.
	maxSpare = 64
)

// sizedQueue lists flows, and sums the bytes that they take.
type sizedQueue struct {
	list.List
	bytes int
}

func idlest(queue *list.List) *flow { return queue.Front().Value.(*flow) }

// account notes what a flow's detail now takes, and keeps to the budgets.
func (a *Analyzer) account(f *flow) {
	d, queue := f.detail, &a.waiting
	if f.isOver() {
		queue = &a.ended
	} else if f.isAnswered() {
		queue = &a.answered
	}
	if d.queue != queue {
		d.dequeue()
		d.queue, d.place = queue, queue.PushBack(f)
	}
	size := d.size()
	queue.bytes, d.counted = queue.bytes+size-d.counted, size
	for a.ended.bytes > endedBudget {
		a.settleIdlest(&a.ended)
	}
	for a.answered.bytes > answeredBudget {
		a.settleIdlest(&a.answered)
	}
	for a.waiting.bytes > waitingBudget {
		a.totals.Curtailed++
		a.settleIdlest(&a.waiting)
	}
}

func (a *Analyzer) settleIdlest(queue *sizedQueue) {
	f := idlest(&queue.List)
	if a.settle(f); f.resultSize > usualResult {
		f.bulkyPlace = a.bulky.PushBack(f)
		a.bulky.bytes += f.resultSize
	}
}

// giveUp reports a flow early, to make room.
func (a *Analyzer) giveUp(f *flow) {
	if !f.isClosed() {
		a.totals.Abandoned++
	}
	a.retire(f)
}

// resultSize is roughly how many bytes a connection's lists and text take.
func resultSize(c *Connection, t *timeline) int {
	const sentence = 128
	size := (cap(c.Breakdown.Waits) + cap(c.Breakdown.Later)) * (int(unsafe.Sizeof(Wait{})) + sentence)
	if c.TLS != nil {
		size += t.tls.TextSize() + len(c.TLS.Messages)*int(unsafe.Sizeof(Message{})) + len(c.TLS.Records)*int(unsafe.Sizeof(Record{}))
	}
	return size
}
