//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/pqlab/pqlab/archive"
)

// run is one finished sweep.
type run struct {
	name              string
	estimate, elapsed time.Duration
	// made counts the planned requests, warm-ups included; repeats of disturbed batches only cost time.
	made, batches, remeasured int
	profiles                  []profile
	warnings                  string
	footprints                []footprint
	left                      footprint
}

type profile struct {
	axes     map[string]string
	requests []archive.Request
	flagged  bool
}

func (r *run) rate() float64 { return float64(r.made) / r.elapsed.Seconds() }

var estimateLine = regexp.MustCompile(`(?m)^time: about ((?:\d+ \w+ ?)+)`)

// sweep runs a grid, with a CPU hog from a given moment if that is not 0.
func (b *bench) sweep(binary, name, grid string, hogAfter time.Duration) *run {
	if b.runs[name] != nil {
		return b.runs[name]
	}
	r, file, out := &run{name: name}, b.writeGrid(name, grid), filepath.Join(b.out, name)
	b.runs[name] = r
	plan, err := exec.Command(binary, "sweep", "--grid", file, "--dry-run").Output()
	must(err)
	r.estimate, err = time.ParseDuration(strings.NewReplacer(" ", "", "min", "m").Replace(string(estimateLine.FindSubmatch(plan)[1])))
	must(err)

	var warnings bytes.Buffer
	cmd := exec.Command(binary, "sweep", "--grid", file, "--out", out, "--strict")
	cmd.Stderr = &warnings
	running, finish := context.WithCancel(context.Background())
	started := time.Now()
	must(cmd.Start())
	go func() {
		err, r.elapsed = cmd.Wait(), time.Since(started)
		finish()
	}()
	if hogAfter > 0 {
		go hog(running, started.Add(hogAfter))
	}
	r.footprints, r.left = watch(binary, running.Done())
	if r.warnings = warnings.String(); err != nil {
		log.Fatalf("%s: %v\n%s", name, err, r.warnings)
	}
	r.read(out)
	fmt.Printf("%-18s %6d requests in %5.0f s (estimated %.0f s): %6.1f a second; %d of %d batches measured again, in whole or part\n",
		name, r.made, r.elapsed.Seconds(), r.estimate.Seconds(), r.rate(), r.remeasured, r.batches)
	if binary == b.binary && hogAfter == 0 {
		b.atMost(name+": --dry-run's error, %", 100*(r.estimate-r.elapsed).Abs().Seconds()/r.elapsed.Seconds(), 25)
	}
	return r
}

func (b *bench) writeGrid(name, grid string) string {
	file := filepath.Join(b.out, name+".yaml")
	must(os.WriteFile(file, []byte(grid), 0o644))
	return file
}

// hog keeps one core busy until ctx ends.
func hog(ctx context.Context, from time.Time) {
	time.Sleep(time.Until(from))
	for ctx.Err() == nil { //nolint:revive // spinning is the point
	}
}

func (r *run) read(dir string) {
	results, err := archive.Open(dir)
	must(err)
	for _, planned := range results.Manifest.Profiles {
		batches, err := results.Batches(planned.ID)
		must(err)
		p := profile{axes: planned.Axes}
		for _, batch := range batches {
			p.requests, p.flagged = append(p.requests, batch.Requests...), p.flagged || batch.Disturbed != ""
			r.made, r.batches, r.remeasured = r.made+batch.Warmup+len(batch.Requests), r.batches+1, r.remeasured+min(batch.Attempt, 1)
		}
		r.profiles = append(r.profiles, p)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
