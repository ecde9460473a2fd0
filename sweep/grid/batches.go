package grid

import "cmp"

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

// BatchStart is the index of the first request in one of p's batches. For the
// batch after the last, it is the number of requests.
func (g *Grid) BatchStart(p Profile, batch int) int {
	if g = g.as(p); g.sizesLoad(p) {
		return batch * g.Requests / g.BatchesOf(p)
	}
	return min(batch*g.Batch, g.Requests)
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
