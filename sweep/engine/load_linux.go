package engine

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/sweep/internal/progress"
	"github.com/pqlab/pqlab/sweep/rig"
)

// saturatedShare of the CPU that a side can use counts as all of it.
const saturatedShare = 0.9

// applyLoad makes a batch's measured requests all at once, and says what limited them.
func (e *Engine) applyLoad(ctx context.Context, bench Lab, j Task, batch *archive.Batch, late lateness, keep func(int, *rig.Result) error) error {
	p := j.Profile
	load := rig.Load{Requests: j.Requests, Open: p.Workers, Rate: p.Rate}
	if p.Rate > 0 {
		load.Open = e.connections
	}
	began := time.Now()
	loaded, err := bench.Load(ctx, j.Trial(0), load, keep)
	if err != nil {
		return err
	}
	for range j.Requests {
		e.Step(p)
	}
	machine := e.machine
	machine.CatchUp()
	batch.Seconds = loaded.Ended.Sub(loaded.Started).Seconds()
	l := &archive.Load{
		ClientCores: loaded.ClientCPU.Seconds() / batch.Seconds, ServerCores: loaded.ServerCPU.Seconds() / batch.Seconds,
		MachineCores: machine.Busy(loaded.Started, loaded.Ended), Cores: runtime.NumCPU(), PeakOpen: loaded.PeakOpen,
		SteadySuccesses: loaded.SteadySuccesses, SteadySeconds: loaded.SteadySeconds,
	}
	serverRoom := 1.0
	if loaded.ParallelServer {
		serverRoom = coresOf(p.ServerCPUs, machine.Cores())
	}
	l.Saturated = saturated(l, coresOf(p.ClientCPUs, machine.Cores()), serverRoom, machine.Cores())
	if pause := machine.Standstill(began); pause > 0 {
		l.Generator = "pqlab stood still for " + progress.Words(pause)
	} else if p.Rate > 0 {
		l.Generator = generatorLimit(l, batch.Requests, load.Open)
	}
	if batch.Load = l; l.Generator != "" {
		e.meter.Printf("%s: the load generator was the bottleneck: %s", p, l.Generator)
	}
	late.add(loaded.Lateness)
	return nil
}

func coresOf(pinned []int, machine float64) float64 {
	if pinned == nil {
		return machine
	}
	return min(float64(len(pinned)), machine)
}

// saturated names the side that ran out of CPU. Where they ran out of it
// together, that is the one that took more, or "machine" if most went to other work.
func saturated(l *archive.Load, clientRoom, serverRoom, machine float64) string {
	client, server := l.ClientCores >= saturatedShare*clientRoom, l.ServerCores >= saturatedShare*serverRoom
	if !client && !server && l.MachineCores >= saturatedShare*machine {
		if l.ClientCores+l.ServerCores < l.MachineCores/2 {
			return "machine"
		}
		client, server = l.ClientCores > l.ServerCores/2, l.ServerCores > l.ClientCores/2
	}
	switch {
	case client && server:
		return "both"
	case client:
		return "client"
	case server:
		return "server"
	}
	return "none"
}

// generatorLimit says why the times under a fixed rate speak of the client and not of the server, if they do.
func generatorLimit(l *archive.Load, requests []archive.Request, mostOpen int) string {
	const lateMS = 10
	var lags []float64
	for _, request := range requests {
		lags = append(lags, request.StartLag.Value)
	}
	slices.Sort(lags)
	switch lag := stats.Percentile(lags, 0.99); {
	case l.PeakOpen >= mostOpen && lag > lateMS:
		return fmt.Sprintf("all %d connections were open, and starts ran %.0f ms late at p99", mostOpen, lag)
	case l.Saturated == "client" || l.Saturated == "both":
		return fmt.Sprintf("the client ran out of CPU at %.2f cores", l.ClientCores)
	case l.Saturated == "machine":
		return "the machine was full, mostly with work other than the client's and the server's"
	case lag > lateMS:
		return fmt.Sprintf("starts ran %.0f ms late at p99", lag)
	}
	return ""
}
