package grid

import (
	"cmp"

	"github.com/pqlab/pqlab/archive"
)

// Batches is the number of batches in a profile that sends the grid's requests one at a time.
func (g *Grid) Batches() int { return (g.Requests + g.Batch - 1) / g.Batch }

// BatchesOf is the number of batches in p. A primitive's timings are one batch.
func (g *Grid) BatchesOf(p Profile) int {
	switch g = g.as(p); {
	case p.Primitive != "":
		return 1
	case !g.sizesLoad(p):
		return g.Batches()
	}
	// Each batch of a load ramps up and drains, so it is long beside both: ten
	// turns of each worker, or 30 s of arrivals. Its packets wait on disk meanwhile.
	const usual, usualBytes = 1000, 1_000_000_000
	size := max(min(usual, usualBytes/max(p.Response, 1)), g.Batch, 10*p.Workers, int(30*p.Rate))
	return max(g.Requests/size, (g.Requests+maxLoadBatch-1)/maxLoadBatch)
}

// Span is a batch's share of its profile's requests. Each batch has a new server, and so takes some of the warm-up.
type Span struct{ First, Requests, Warmup int }

// Spans cuts p into the batches that an archive plans, as far as the grid's requests reach.
func (g *Grid) Spans(p Profile, planned archive.Profile) []Span {
	return g.firstSpans(p, planned, planned.Batches)
}

// FirstSpan is p's first batch in a new archive.
func (g *Grid) FirstSpan(p Profile) Span { return g.firstSpans(p, g.Planned(p), 1)[0] }

func (g *Grid) firstSpans(p Profile, planned archive.Profile, count int) (spans []Span) {
	if p.Primitive != "" {
		return []Span{{Requests: g.Timings}}
	}
	var before archive.Size
	for _, stage := range planned.Stages() {
		requests, batches := stage.Requests-before.Requests, stage.Batches-before.Batches
		start := func(batch int) int {
			if before.Batches > 0 || g.sizesLoad(p) {
				return batch * requests / batches
			}
			return min(batch*g.Batch, requests)
		}
		warmedBy := func(request int) int { return (request*g.Warmup + requests - 1) / requests }
		for batch := range min(batches, count) {
			if first, end := start(batch), start(batch+1); before.Requests+first < g.RequestsOf(p) {
				spans = append(spans, Span{before.Requests + first, end - first, warmedBy(end) - warmedBy(first)})
			}
		}
		before = stage
	}
	return spans
}

// sizesLoad reports whether p is a load, and the grid leaves the size of its batches open.
func (g *Grid) sizesLoad(p Profile) bool {
	return (p.Workers > 0 || p.Rate > 0) && g.canonical["batch"] == ""
}

// RequestsOf is the number of measured requests in p.
func (g *Grid) RequestsOf(p Profile) int {
	if p.Primitive != "" {
		return 0
	}
	return cmp.Or(p.requests, g.Requests)
}
