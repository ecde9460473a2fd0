// Package engine measures batches side by side: it paces their requests, and
// measures again what the machine disturbed. It knows a lab only as a Lab.
package engine

import (
	"runtime"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/grid"
)

// Job is one batch of one profile.
type Job struct {
	Profile *grid.Profile
	Index   int
	grid.Span
}

// Jobs lists a profile's batches as an archive plans them.
func Jobs(g *grid.Grid, p *grid.Profile, planned archive.Profile) (jobs []Job) {
	for index, span := range g.Spans(*p, planned) {
		jobs = append(jobs, Job{p, index, span})
	}
	return jobs
}

// UnderLoad reports whether a profile's requests overlap.
func UnderLoad(p *grid.Profile) bool { return p.Workers > 0 || p.Rate > 0 }

// runsAlone reports whether a profile measures the CPU itself, or has a client that fills it, and so can share it with no other.
func runsAlone(p *grid.Profile) bool {
	return UnderLoad(p) || p.Primitive != "" || p.ClientCPUs != nil || p.ServerCPUs != nil || p.Ready != nil && p.Ready.Heavy
}

// mostLanes bounds the labs that `lanes: auto` keeps open, and so its memory.
func mostLanes() int { return min(96*runtime.GOMAXPROCS(0), 1024) }
