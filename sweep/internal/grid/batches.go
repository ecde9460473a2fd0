package grid

// Batches is the number of batches in each profile that sends requests.
func (g *Grid) Batches() int { return (g.Requests + g.Batch - 1) / g.Batch }

// BatchesOf is the number of batches in p. A primitive's timings are one batch.
func (g *Grid) BatchesOf(p Profile) int {
	if p.Primitive != "" {
		return 1
	}
	return g.Batches()
}

// RequestsOf is the number of measured requests in p.
func (g *Grid) RequestsOf(p Profile) int {
	if p.Primitive != "" {
		return 0
	}
	return g.Requests
}
