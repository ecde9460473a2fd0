//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// footprint is what pqlab and its workers hold at one moment.
type footprint struct{ processes, mebibytes, descriptors, threads, namespaces float64 }

// watch takes a footprint every two seconds until done, and one after that.
func watch(binary string, done <-chan struct{}) (during []footprint, after footprint) {
	program, err := os.Stat(binary)
	must(err)
	for {
		select {
		case <-done:
			time.Sleep(time.Second)
			return during, measure(program)
		case <-time.After(2 * time.Second):
			during = append(during, measure(program))
		}
	}
}

func measure(program os.FileInfo) (f footprint) {
	var mapped float64 // the workers map the same files, so those count once
	namespaces := map[string]bool{}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if running, err := os.Stat(process + "/exe"); err != nil || !os.SameFile(running, program) {
			continue
		}
		status, _ := os.ReadFile(process + "/status")
		field := func(name string) (value float64) {
			_, rest, _ := strings.Cut(string(status), "\n"+name+":")
			_, _ = fmt.Sscan(rest, &value) // a process that has just ended reads 0
			return value
		}
		f.processes, f.threads, f.mebibytes = f.processes+1, f.threads+field("Threads"), f.mebibytes+field("RssAnon")/1024
		mapped = max(mapped, field("RssFile")/1024)
		descriptors, _ := os.ReadDir(process + "/fd")
		f.descriptors += float64(len(descriptors))
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink(process + "/fd/" + descriptor.Name()); strings.HasPrefix(target, "net:") {
				namespaces[target] = true
			}
		}
	}
	f.mebibytes, f.namespaces = f.mebibytes+mapped, float64(len(namespaces))
	return f
}

// namespacesPerLane counts the client's, the path's and the server's.
const namespacesPerLane = 3

// staysFlat compares a long run's first tenth with the rest. Lanes come and go
// with the round trip, so what each holds is counted by the lane.
func (b *bench) staysFlat(r *run) {
	peak := func(footprints []footprint) (most footprint) {
		for _, f := range footprints {
			most = footprint{
				max(most.processes, f.processes), max(most.mebibytes, f.mebibytes), max(most.descriptors, f.descriptors),
				max(most.threads, f.threads), max(most.namespaces, f.namespaces),
			}
		}
		return most
	}
	tenth := len(r.footprints) / 10
	for i := range 10 {
		f := peak(r.footprints[i*tenth : (i+1)*tenth])
		fmt.Printf("%s, tenth %2d: %3.0f MiB, %4.0f descriptors, %3.0f threads, %3.0f lanes\n", r.name, i+1, f.mebibytes, f.descriptors, f.threads, f.namespaces/namespacesPerLane)
	}
	early, all := peak(r.footprints[:tenth]), peak(r.footprints)
	b.atMost(r.name+": peak MiB, workers included", all.mebibytes, 300)
	b.atMost(r.name+": peak MiB a lane, over that of the first tenth", all.mebibytes/all.namespaces/(early.mebibytes/early.namespaces), 1.25)
	b.atMost(r.name+": descriptors a lane, over those of the first tenth", all.descriptors/all.namespaces/(early.descriptors/early.namespaces), 1.25)
	b.atMost(r.name+": threads a lane, over those of the first tenth", all.threads/all.namespaces/(early.threads/early.namespaces), 1.25)
	b.atMost(r.name+": processes left at the end", r.left.processes, 0)
}
