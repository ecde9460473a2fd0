// Package archivetest writes seeded synthetic archives for tests. Their
// requests follow a rough model of TCP under loss, and are no measurement.
package archivetest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/pqlab/pqlab/archive"
)

// Grid describes an archive. An axis left empty takes the paper's values, so
// the zero Grid has 720 profiles of 1,000 requests.
type Grid struct {
	Seed uint64
	// TLS takes any names. Later ones have larger flights.
	Stacks, TLS      []string
	MTUs             []int
	RTTsMS, LossPcts []float64
	Repeats          int
	Requests         int
	// Host defaults to "synthetic".
	Host string
	// TimingOnly leaves out phases, causes and the link's log, as the paper's archive does.
	TimingOnly bool
	// FailAll makes every request time out.
	FailAll bool
	// Measured, if set, stops after so many profiles, as an interrupted sweep does.
	Measured int
}

func or[T any](values []T, fallback ...T) []T {
	if len(values) == 0 {
		return fallback
	}
	return values
}

// Write writes the archive into a temporary folder, and returns that.
func Write(t testing.TB, g Grid) string {
	t.Helper()
	dir := t.TempDir()
	if err := WriteTo(dir, g); err != nil {
		t.Fatal(err)
	}
	return dir
}

// WriteTo writes the archive into dir. The same Grid gives the same records.
func WriteTo(dir string, g Grid) (err error) {
	manifest, conditions := g.plan()
	w, err := archive.Create(dir, manifest)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	run := archive.Run{ID: "synthetic", Started: time.Unix(1.8e9, 0).UTC(), Version: "test", Host: archive.Host{Name: cmp.Or(g.Host, "synthetic")}}
	if err := w.AddRun(run); err != nil {
		return err
	}
	for i, planned := range manifest.Profiles[:min(cmp.Or(g.Measured, len(conditions)), len(conditions))] {
		random := rand.New(rand.NewPCG(g.Seed, uint64(i)))
		batch := archive.Batch{Profile: planned.ID, Run: run.ID, Started: run.Started, Link: planned.Axes["link"]}
		for index := range planned.Requests {
			r := conditions[i].request(random)
			if g.FailAll || r.TTFB.Value > timeoutMS {
				r = archive.Request{Error: "timeout", Cause: "unknown", Drops: r.Drops}
			}
			if g.TimingOnly {
				r = archive.Request{OK: r.OK, Error: r.Error, TTFB: r.TTFB}
			}
			r.Index = index
			batch.Requests = append(batch.Requests, r)
		}
		if err := w.AddBatch(batch, archive.Captures{}); err != nil {
			return err
		}
	}
	return nil
}

func (g Grid) plan() (m archive.Manifest, conditions []condition) {
	m = archive.Manifest{Name: "synthetic", Seed: g.Seed, Axes: []string{"stack", "tls", "mtu", "rtt_ms", "loss_pct", "repeat", "link", "layout", "client"}}
	link, layout := "builtin", "routed"
	if g.TimingOnly {
		link, layout = "netem", "direct"
	}
	for _, stack := range or(g.Stacks, "openssl-3.4.1+oqs", "openssl-3.5.0") {
		for size, tls := range or(g.TLS, "classical", "hybrid", "fullpqc") {
			for _, mtu := range or(g.MTUs, 1500, 1400, 1280) {
				for _, rtt := range or(g.RTTsMS, 0, 20, 50, 100) {
					for _, loss := range or(g.LossPcts, 0, 0.1, 0.5, 1, 2) {
						for repeat := range cmp.Or(g.Repeats, 2) {
							conditions = append(conditions, condition{flightBytes[min(size, len(flightBytes)-1)], mtu, rtt, loss / 100})
							m.Profiles = append(m.Profiles, archive.Profile{
								ID: fmt.Sprintf("p%04d", len(m.Profiles)), Requests: cmp.Or(g.Requests, 1000), Batches: 1,
								Axes: map[string]string{
									"stack": stack, "tls": tls, "mtu": strconv.Itoa(mtu), "rtt_ms": fmt.Sprint(rtt), "loss_pct": fmt.Sprint(loss),
									"repeat": strconv.Itoa(repeat + 1), "link": link, "layout": layout, "client": "s_client",
								},
							})
						}
					}
				}
			}
		}
	}
	return m, conditions
}
