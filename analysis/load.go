package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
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

const rateNote = "Successes a second are counted while the whole load was applied, and are empty where an archive did not record that."

// throughput is NaN but under load. A batch's whole duration would count its
// drain too, which on a long path reads as a limit of the server.
func (p *profile) throughput() float64 {
	if !p.loaded() || p.load.SteadySeconds <= 0 {
		return math.NaN()
	}
	return float64(p.load.SteadySuccesses) / p.load.SteadySeconds
}

func (p *profile) shortOfWorkers() bool {
	return p.load.PeakOpen > 0 && float64(p.load.PeakOpen) < p.asked("workers")
}

func p99Of(sorted []float64) stats.Estimate {
	low, high := stats.PercentileInterval(sorted, 0.99, intervalAlpha)
	return stats.Estimate{Value: stats.Percentile(sorted, 0.99), Low: low, High: high}
}

func (s *Study) loadTable() *table.Table {
	profiles := where(s.profiles, (*profile).loaded)
	t := s.experimentSheet(profiles, nil, numberColumns(0, "requests", "failures"), numberColumns(1, "successes_per_second"),
		textColumns("measure"), numberColumns(1, "p50_ms"), estimateColumns(1, "p99", "_ms"),
		numberColumns(2, "client_cores", "server_cores", "machine_cores"), numberColumns(0, "cores"), textColumns("saturated"),
		numberColumns(0, "peak_open"), numberColumns(2, "start_lag_p99_ms"), textColumns("generator"))
	for _, p := range profiles {
		times, measure := p.times()
		l, tail := p.load, p99Of(times)
		recorded := func(n int) table.Cell { return intCell(archive.Optional[int]{Value: n, Known: l.Saturated != ""}) }
		t.add(p, flagIf(p.distrust, !tail.Bounded(), flagFewSamples), cellsOf(p.requests, p.classes[classFailed], p.throughput(),
			measure, stats.Percentile(times, 0.5), tail, l.ClientCores, l.ServerCores, l.MachineCores, recorded(l.Cores), l.Saturated,
			recorded(l.PeakOpen), p.startLagP99, l.Generator)...)
	}
	return t.finish("With workers, each starts a request when its last one ends. With rate, requests start on a schedule, and their times count from it, "+
		"so they include the start lag. Percentiles are over successes.", "Cores are the mean number in use. The client and the server share the machine, "+
		"so a rate is that of the server only where the server alone is saturated.", rateNote)
}

var saturationWords = map[string]string{
	"none": "neither side was saturated", "client": "the client was saturated", "server": "the server was saturated", "both": "both sides were saturated", "machine": "other work filled the machine",
}

func (s *Study) loadFinding() string {
	profiles := where(s.profiles, func(p *profile) bool { return p.hasTimes() && !math.IsNaN(p.throughput()) })
	if len(profiles) == 0 {
		return ""
	}
	key := "workers"
	if allAtDefault(key, profiles) {
		key = "rate"
	}
	series := s.lastSeries(where(profiles, func(p *profile) bool { return !p.atDefault(key) }), key)
	slices.SortStableFunc(series, func(a, b *profile) int { return cmp.Compare(a.asked(key), b.asked(key)) })
	var clauses []string
	for _, p := range slices.Compact([]*profile{series[0], series[len(series)-1]}) {
		times, _ := p.times()
		words := "at " + p.on(key) + " arrivals a second"
		if key == "workers" {
			words = "with " + counted(int(p.asked(key)), "worker")
		}
		if p.shortOfWorkers() {
			words += fmt.Sprintf(", of which only %d ran at once", p.load.PeakOpen)
		}
		clauses = append(clauses, fmt.Sprintf("%.0f successes a second %s (p99 %.1f ms)", p.throughput(), words, stats.Percentile(times, 0.99)))
	}
	finding := fmt.Sprintf("Under load, %s gave %s.", s.setting(series[0], profiles, "workers", "rate"), listed(clauses))
	if last := series[len(series)-1]; last.load.Saturated != "" {
		finding += fmt.Sprintf(" There %s: the client used %.2f cores, the server %.2f, and the whole machine %.2f of %d.",
			saturationWords[last.load.Saturated], last.load.ClientCores, last.load.ServerCores, last.load.MachineCores, last.load.Cores)
	}
	if limited := where(profiles, func(p *profile) bool { return p.load.Generator != "" }); len(limited) > 0 {
		finding += fmt.Sprintf(" The load generator was the bottleneck in %d of %s, which therefore do not show the server's limit.", len(limited), profileCount(len(profiles)))
	}
	return finding
}
