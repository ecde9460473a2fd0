// Package engine measures batches side by side: it paces their requests, and
// measures again what the machine disturbed. It knows a lab only as a Lab.
package engine

import "github.com/pqlab/pqlab/sweep/grid"

// Job is one batch of one profile.
type Job struct {
	Profile *grid.Profile
	Index   int
	// First is the index of the batch's first request in its profile.
	First, Requests, Warmup int
}

// NewJob cuts a batch from a profile's requests, with its share of the warm-up,
// because each batch has a new server.
func NewJob(g *grid.Grid, p *grid.Profile, index int) Job {
	if p.Primitive != "" {
		return Job{Profile: p, Requests: g.Timings}
	}
	first, end := g.BatchStart(*p, index), g.BatchStart(*p, index+1)
	requests := g.RequestsOf(*p)
	warmedBy := func(request int) int { return (request*g.Warmup + requests - 1) / requests }
	return Job{Profile: p, Index: index, First: first, Requests: end - first, Warmup: warmedBy(end) - warmedBy(first)}
}

// UnderLoad reports whether a profile's requests overlap.
func UnderLoad(p *grid.Profile) bool { return p.Workers > 0 || p.Rate > 0 }

// runsAlone reports whether a profile measures the CPU itself, or has a client that fills it, and so can share it with no other.
func runsAlone(p *grid.Profile) bool {
	return UnderLoad(p) || p.Primitive != "" || p.ClientCPUs != nil || p.ServerCPUs != nil || p.Ready != nil && p.Ready.Heavy
}

// mostLanes bounds the labs that `lanes: auto` keeps open, and so its memory.
const mostLanes = 128
