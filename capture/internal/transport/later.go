package transport

import "sync"

// BatchSize flows make it worth starting a goroutine.
const BatchSize = 64

// Job is a settled flow that has yet to be explained.
type Job interface {
	// Explain may run on another goroutine, so it must touch nothing that flows share.
	Explain()
	// Collected says that the flow is the analyser's again.
	Collected()
}

// Batch is some flows that are explained on another core while the analyser
// reads on. Each is the batch's until it is collected, so the results are the same.
type Batch struct {
	jobs      []Job
	explained sync.Once
}

// explain returns once the flows are explained, by this goroutine or one that came first.
func (b *Batch) explain() {
	b.explained.Do(func() {
		for _, job := range b.jobs {
			job.Explain()
		}
	})
}

// Later holds a transport's batches. The zero value is ready.
type Later struct {
	// filling gathers flows, and running is the batch before it.
	filling, running *Batch
}

// Add returns the batch that the flow has joined.
func (l *Later) Add(job Job) *Batch {
	if l.filling == nil {
		l.filling = &Batch{jobs: make([]Job, 0, BatchSize)}
	}
	b := l.filling
	if b.jobs = append(b.jobs, job); len(b.jobs) == BatchSize {
		l.Collect(l.running)
		l.filling, l.running = nil, b
		go b.explain()
	}
	return b
}

// Collect takes back the flows of a batch, which may be nil. The packets alone decide when, and
// not the scheduler, since memory that a transport uses again counts against the budgets.
func (l *Later) Collect(b *Batch) {
	if b == nil {
		return
	}
	b.explain()
	for _, job := range b.jobs {
		job.Collected()
	}
	if l.filling == b {
		l.filling = nil
	} else {
		l.running = nil
	}
}
