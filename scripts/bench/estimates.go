//go:build linux

package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/pqlab/pqlab/internal/stats"
)

// table returns the rows that `pqlab export` gives of some runs, by column.
func (b *bench) table(name string, runs ...string) (rows []map[string]string) {
	args := []string{"export", "--table", name}
	for _, run := range runs {
		args = append(args, filepath.Join(b.out, run))
	}
	output, err := exec.Command(b.binary, args...).Output()
	must(err)
	lines, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
	must(err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, cell := range line {
			row[lines[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

// pairing compares the widths of two intervals. A width falls with the root of the requests.
func (b *bench) pairing() {
	const grid = "stack: openssl-3.5.0\ntls: [classical, fullpqc]\nrtt: 50ms\nloss: 2%\nlink: builtin\nclient: persistent\nrequests: 4000\n"
	width := func(name, setting string) float64 {
		b.sweep(b.binary, name, grid+setting, 0)
		for _, row := range b.table("differences", name) {
			if low, high := stats.Number(row["difference_low"]), stats.Number(row["difference_high"]); row["measure"] == "mean_ms" {
				fmt.Printf("%s: fullpqc's mean less classical's is %.1f to %.1f ms\n", name, low, high)
				return high - low
			}
		}
		return math.NaN()
	}
	b.atLeast("times the requests that an unpaired run needs", math.Pow(width("unpaired", "paired: false\n")/width("paired", ""), 2), 5)
}

const longRun = `stack: openssl-3.5.0
tls: [classical, hybrid, fullpqc]
rtt: [20ms, 100ms]
loss: [0.5%, 2%]
link: builtin
client: persistent
requests: 3000
warmup: 100
seed: 7
`

func (b *bench) lossMap(binary, name string, flags ...string) float64 {
	began := time.Now()
	must(exec.Command(binary, append([]string{"lossmap", "--out", filepath.Join(b.out, name)}, flags...)...).Run())
	fmt.Printf("%-18s took %.1f s\n", name, time.Since(began).Seconds())
	return time.Since(began).Seconds()
}

// maps also watches the memory of the long sweep that they are held against.
func (b *bench) maps() {
	one := []string{"--stack", "openssl-3.5.0", "--tls", "fullpqc", "--rtt", "50ms", "--loss", "1%,2%"}
	before := b.lossMap(b.release, "map-release", one...)
	b.atLeast("a map: times the release's speed", 2*before/(b.lossMap(b.binary, "map-1", one...)+b.lossMap(b.binary, "map-2", one...)), 2.5)
	first, second := b.table("prediction", "map-1"), b.table("prediction", "map-2")
	for i, row := range first {
		if p99, other := stats.Number(row["predicted"]), stats.Number(second[i]["predicted"]); row["figure"] == "p99_ms" && stats.Number(row["loss_pct"]) >= 1 {
			b.atMost(fmt.Sprintf("two maps' p99 at %s%% loss, %.0f and %.0f ms, differ by %%", row["loss_pct"], p99, other), 100*math.Abs(p99/other-1), 3)
		}
	}

	b.staysFlat(b.sweep(b.binary, "long", longRun+"paired: false\n", 0))
	grid := b.writeGrid("maps", longRun)
	agreeing := func(binary, name string) (count float64) {
		b.lossMap(binary, name, "--grid", grid)
		rows := b.table("agreement", name, "long")
		for _, row := range rows {
			if row["agrees"] == "true" {
				count++
			}
		}
		fmt.Printf("%s: %.0f of %d figures agree with random loss\n", name, count, len(rows))
		return count
	}
	// A 95% interval misses one figure in twenty, so two sets of maps differ by a few.
	const chance = 3
	b.atLeast("figures that agree, less the release's", agreeing(b.binary, "maps")-agreeing(b.release, "maps-release"), -chance)
}
