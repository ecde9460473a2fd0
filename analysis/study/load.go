package study

import (
	"cmp"
	"math"

	"github.com/pqlab/pqlab/archive"
)

// pooledLoad averages the batches' use of CPU over their durations, and keeps
// the worst of the rest. Its cores are NaN where no batch recorded any.
func pooledLoad(batches []archive.Batch) (pooled archive.Load) {
	seconds := 0.0
	for _, b := range batches {
		l := b.Load
		if l == nil {
			// An imported load is one long batch, and its authors' rate is over all of it.
			pooled.SteadySeconds += b.Seconds
			for i := range b.Requests {
				if b.Requests[i].OK {
					pooled.SteadySuccesses++
				}
			}
			continue
		}
		pooled.SteadySeconds, pooled.SteadySuccesses = pooled.SteadySeconds+l.SteadySeconds, pooled.SteadySuccesses+l.SteadySuccesses
		seconds += b.Seconds
		pooled.ClientCores += l.ClientCores * b.Seconds
		pooled.ServerCores += l.ServerCores * b.Seconds
		pooled.MachineCores += l.MachineCores * b.Seconds
		pooled.Cores, pooled.PeakOpen = max(pooled.Cores, l.Cores), max(pooled.PeakOpen, l.PeakOpen)
		pooled.Generator = cmp.Or(pooled.Generator, l.Generator)
		if pooled.Saturated == "" || pooled.Saturated == "none" {
			pooled.Saturated = l.Saturated
		} else if l.Saturated != "none" && l.Saturated != pooled.Saturated {
			pooled.Saturated = "both"
		}
	}
	pooled.ClientCores /= seconds
	pooled.ServerCores /= seconds
	pooled.MachineCores /= seconds
	return pooled
}

// Throughput is NaN but under load. A batch's whole duration would count its
// drain too, which on a long path reads as a limit of the server.
func (p *Profile) Throughput() float64 {
	if !p.Loaded() || p.Load.SteadySeconds <= 0 {
		return math.NaN()
	}
	return float64(p.Load.SteadySuccesses) / p.Load.SteadySeconds
}

// ShortOfWorkers reports whether fewer requests ran at once than were asked for.
func (p *Profile) ShortOfWorkers() bool {
	return p.Load.PeakOpen > 0 && float64(p.Load.PeakOpen) < p.Asked("workers")
}
