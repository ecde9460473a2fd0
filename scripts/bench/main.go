//go:build linux

// Command bench shows how fast a sweep is beside the first release, and that the
// speed changes none of its answers. It needs root, openssl-3.5.0 and an idle machine,
// and exits with 1 if a target is missed. Its arguments name the parts to run.
// docs/benchmarks.md describes them.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"time"
)

// paperMix has the paper's round trips, losses and configurations at one MTU.
func paperMix(client string, requests int) string {
	return fmt.Sprintf(`stack: openssl-3.5.0
tls: [classical, hybrid, fullpqc]
rtt: [0ms, 20ms, 50ms, 100ms]
loss: [0%%, 0.1%%, 0.5%%, 1%%, 2%%]
link: builtin
client: %s
requests: %d
warmup: %d
`, client, requests, (requests+9)/10)
}

type part struct {
	name string
	run  func(*bench)
}

var parts = []part{{"speed", (*bench).speed}, {"answers", (*bench).answers}, {"one", (*bench).oneProfile}, {"paired", (*bench).pairing}, {"maps", (*bench).maps}}

func main() {
	log.SetFlags(0)
	b := bench{runs: map[string]*run{}}
	flag.StringVar(&b.binary, "pqlab", "bin/pqlab", "the `program` to measure")
	flag.StringVar(&b.release, "release", "bin/pqlab-release", "the `program` to compare it with")
	flag.StringVar(&b.out, "out", time.Now().Format("results/bench-20060102-150405"), "the `folder` for the archives")
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == name }) {
			log.Fatalf("there is no part %q; choose from speed, answers, one, paired and maps", name)
		}
	}
	must(os.MkdirAll(b.out, 0o755))
	for _, p := range parts {
		if began := time.Now(); flag.NArg() == 0 || slices.Contains(flag.Args(), p.name) {
			p.run(&b)
			fmt.Printf("part %s took %.0f s\n\n", p.name, time.Since(began).Seconds())
		}
	}
	if b.missed {
		os.Exit(1)
	}
}

// inLanes has how many requests each client makes of a profile.
var inLanes = map[string]int{"persistent": 400, "s_client": 100}

func (b *bench) lanes(client string) *run {
	return b.sweep(b.binary, client, paperMix(client, inLanes[client]), 0)
}

func (b *bench) speed() {
	for _, c := range []struct {
		client string
		target float64
	}{{"persistent", 1.6}, {"s_client", 1.2}} {
		before := b.sweep(b.release, c.client+"-release", paperMix(c.client, inLanes[c.client]), 0)
		b.atLeast(c.client+": times the release's rate", b.lanes(c.client).rate()/before.rate(), c.target)
	}
}

func (b *bench) answers() {
	serial := func(client string) *run {
		// The classes' intervals take each request for a draw of its own.
		return b.sweep(b.binary, client+"-serial", paperMix(client, 8)+"lanes: 1\npaired: false\n", 0)
	}
	for _, client := range []string{"s_client", "persistent"} {
		b.sameAnswers(b.lanes(client), serial(client), false)
	}
	b.survivesHog(b.sweep(b.binary, "hog", paperMix("persistent", 100), 10*time.Second), serial("persistent"))
}

func (b *bench) oneProfile() {
	const profile = "stack: openssl-3.5.0\ntls: fullpqc\nrtt: 50ms\nlink: builtin\nclient: persistent\n"
	serial := b.sweep(b.binary, "one-serial", profile+"requests: 100\nlanes: 1\n", 0)
	b.atLeast("one profile: times the serial rate", b.sweep(b.binary, "one", profile+"requests: 3000\n", 0).rate()/serial.rate(), 40)
}

type bench struct {
	binary, release, out string
	// runs lets the parts share a sweep.
	runs   map[string]*run
	missed bool
}

func (b *bench) atLeast(what string, got, limit float64) {
	b.judge(what, got, ">=", limit, got >= limit)
}

func (b *bench) atMost(what string, got, limit float64) {
	b.judge(what, got, "<=", limit, got <= limit)
}

func (b *bench) judge(what string, got float64, relation string, limit float64, met bool) {
	b.missed = b.missed || !met
	fmt.Printf("%-72s %8.2f  %s %-5g %s\n", what, got, relation, limit, map[bool]string{true: "met", false: "MISSED"}[met])
}
