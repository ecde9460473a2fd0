//go:build linux

// Command bench shows how much faster lanes make a sweep, and that they change
// none of its answers. It needs root, openssl-3.5.0 and an idle machine, and
// exits with 1 if a target is missed. docs/speed.md describes the runs.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"time"
)

// paperMix has the paper's round trips, losses and configurations at one MTU.
const paperMix = `stack: openssl-3.5.0
tls: [classical, hybrid, fullpqc]
rtt: [0ms, 20ms, 50ms, 100ms]
loss: [0%, 0.1%, 0.5%, 1%, 2%]
link: builtin
`

const longRun = `stack: openssl-3.5.0
tls: [classical, hybrid, fullpqc]
rtt: [20ms, 100ms]
loss: [0.5%, 2%]
link: builtin
client: persistent
requests: 10000
warmup: 200
seed: 7
`

func main() {
	log.SetFlags(0)
	var b bench
	flag.StringVar(&b.binary, "pqlab", "bin/pqlab", "the `program` to measure")
	flag.StringVar(&b.out, "out", time.Now().Format("results/bench-20060102-150405"), "the `folder` for the archives")
	serial := flag.Int("serial", 10, "`requests` a profile in the serial runs")
	flag.Parse()
	must(os.MkdirAll(b.out, 0o755))
	mix := func(client string, requests int) string {
		return fmt.Sprintf("%sclient: %s\nrequests: %d\nwarmup: %d\n", paperMix, client, requests, requests/10)
	}

	serialSpawn := b.sweep("s_client-serial", mix("s_client", *serial)+"lanes: 1\n", 0)
	serialPersistent := b.sweep("persistent-serial", mix("persistent", *serial)+"lanes: 1\n", 0)
	spawn := b.sweep("s_client-lanes", mix("s_client", 100), 0)
	persistent := b.sweep("persistent-lanes", mix("persistent", 400), 0)
	hogged := b.sweep("persistent-hog", mix("persistent", 100), 10*time.Second)
	long := b.sweep("long", longRun, 0)

	b.atLeast("s_client: times the serial rate", spawn.rate()/serialSpawn.rate(), 10)
	b.atLeast("persistent: times s_client's serial rate", persistent.rate()/serialSpawn.rate(), 40)
	b.sameAnswers(spawn, serialSpawn, false)
	b.sameAnswers(persistent, serialPersistent, false)
	b.survivesHog(hogged, serialPersistent)
	b.staysFlat(long)
	for _, r := range []*run{serialSpawn, serialPersistent, spawn, persistent, long} {
		b.atMost(r.name+": --dry-run's error, %", 100*(r.estimate-r.elapsed).Abs().Seconds()/r.elapsed.Seconds(), 25)
	}
	if b.missed {
		os.Exit(1)
	}
}

type bench struct {
	binary, out string
	missed      bool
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
