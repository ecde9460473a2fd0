package tcp

import "sync"

// batchSize flows make it worth starting a goroutine.
const batchSize = 64

// batch is some flows that are over, and are explained on another core while the
// analyser reads on. Each is the batch's until await returns, so the results are the same.
type batch struct {
	flows     []*flow
	details   []*detail
	explained sync.Once
}

// explain returns once the flows are explained, by this goroutine or one that came first.
func (b *batch) explain() {
	b.explained.Do(func() {
		for _, f := range b.flows {
			f.explain(false)
		}
	})
}

func (t *Transport) explainLater(f *flow) {
	if t.filling == nil {
		t.filling = new(batch)
	}
	b := t.filling
	f.batch, b.flows, b.details = b, append(b.flows, f), append(b.details, f.detail)
	if len(b.flows) < batchSize {
		return
	}
	if t.running != nil {
		t.collect(t.running)
	}
	t.filling, t.running = nil, b
	go b.explain()
}

// collect takes back a batch's flows and memory. The packets alone decide when, and not
// the scheduler, since the room in a detail that is used again counts against the budgets.
func (t *Transport) collect(b *batch) {
	b.explain()
	for i, f := range b.flows {
		f.batch = nil
		t.recycle(b.details[i])
	}
	if t.filling == b {
		t.filling = nil
	} else {
		t.running = nil
	}
}

// await takes a flow back from its batch. Whatever may follow Settle calls it first.
func (f *flow) await() {
	if f.batch != nil {
		f.pool.collect(f.batch)
	}
}
