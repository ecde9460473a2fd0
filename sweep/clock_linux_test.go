package sweep

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/sweep/rig"
)

const clockGrid = "stack: go\ntls: {a: {group: X25519, cert: P-256}}\nrtt: 20ms\nlink: builtin\nwarmup: 0\nremeasure: 0\nlanes: 1\n"

// logWatcher calls a function when a sweep has done its preflight.
type logWatcher struct {
	bytes.Buffer
	measuring func()
}

func (w *logWatcher) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte("measuring")) {
		w.measuring()
	}
	return w.Buffer.Write(line)
}

// requireTrueTimes checks that an archive is complete, and that each request has its three round trips of 20 ms.
func requireTrueTimes(t *testing.T, out string) {
	t.Helper()
	_, profiles := readBack(t, out)
	for _, p := range profiles {
		if len(p.requests) != p.Requests {
			t.Errorf("%s has %d requests, want %d", p.ID, len(p.requests), p.Requests)
		}
		for _, r := range p.requests {
			// A load keeps a request whose two clock readings a busy machine tore apart, without its phases.
			if p.batches[0].Load != nil && r.OK && !r.Startup.Known && r.TTFB.Value >= 60 {
				continue
			}
			phases := []float64{r.Connect.Value, r.Handshake.Value, r.Response.Value, r.WireRTT.Value}
			for _, ms := range phases {
				if sum := r.Startup.Value + phases[0] + phases[1] + phases[2]; !r.OK || ms < 19 || ms > 5000 || math.Abs(sum-r.TTFB.Value) > 1e-6 {
					t.Fatalf("%s: %+v", p.ID, r)
				}
			}
		}
	}
}

func TestWhatAClockStepSpoilsIsMeasuredAgain(t *testing.T) {
	need.Root(t)
	drift := rig.ClockDrift
	defer func() { rig.ClockDrift = drift }()
	for name, keys := range map[string]string{"one at a time": "requests: 3", "under load": "requests: 4\nworkers: 2"} {
		t.Run(name, func(t *testing.T) {
			plan, out := planOf(t, clockGrid+"client: persistent\n"+keys), filepath.Join(t.TempDir(), "out")
			sweep := func(stepping func(from, to time.Time) time.Duration) (string, error) {
				rig.ClockDrift = drift
				log := &logWatcher{measuring: func() { rig.ClockDrift = stepping }}
				err := plan.Run(t.Context(), Options{Out: out, Log: log})
				return log.String(), err
			}

			_, err := sweep(func(_, _ time.Time) time.Duration { return -time.Hour })
			if !errors.Is(err, rig.ErrClockStepped) || !strings.Contains(err.Error(), "the same command resumes") {
				t.Errorf("a clock that never holds gave %v", err)
			}
			if _, profiles := readBack(t, out); len(profiles[0].requests) > 0 {
				t.Errorf("it stored %+v", profiles[0].requests)
			}

			// One step, at the end of the first span that is looked at.
			var step time.Time
			log, err := sweep(func(from, to time.Time) time.Duration {
				if step.IsZero() {
					step = to
				}
				if from.Before(step) && !to.Before(step) {
					return time.Hour
				}
				return drift(from, to)
			})
			if check(t, err); !strings.Contains(log, "the wall clock stepped") {
				t.Errorf("no warning in %q", log)
			}
			requireTrueTimes(t, out)
		})
	}
}

// TestGuestClockIsReallyStepped sets the clock, so it runs only in the guest of scripts/test-netem.sh.
func TestGuestClockIsReallyStepped(t *testing.T) {
	if os.Getenv("PQLAB_GUEST_CLOCK") != "1" {
		t.Skip("this test sets the clock: `make test-netem` runs it in a guest kernel")
	}
	// The guest's root is a share of that name.
	if !strings.Contains("\n"+string(readFile(t, "/proc/mounts")), "\nroot / 9p ") {
		t.Fatal("PQLAB_GUEST_CLOCK is set outside the guest")
	}
	ctx, stop := context.WithCancel(t.Context())
	var stepper sync.WaitGroup
	var steps int
	log := &logWatcher{measuring: func() {
		stepper.Go(func() {
			for ; ; steps++ {
				select {
				case <-ctx.Done():
					return
				case <-time.After(430 * time.Millisecond):
				}
				by := []time.Duration{time.Hour, -2 * time.Hour, 8 * time.Millisecond, -8 * time.Millisecond}[steps%4]
				now := unix.NsecToTimespec(time.Now().Add(by).UnixNano())
				if err := unix.ClockSettime(unix.CLOCK_REALTIME, &now); err != nil {
					t.Error(err)
				}
			}
		})
	}}
	out := filepath.Join(t.TempDir(), "out")
	err := planOf(t, clockGrid+"client: [s_client, persistent]\nrequests: 10").Run(t.Context(), Options{Out: out, Log: log})
	stop()
	stepper.Wait()
	if check(t, err); steps < 4 || !strings.Contains(log.String(), "the wall clock stepped") {
		t.Errorf("after %d steps the log reads %q", steps, log)
	}
	requireTrueTimes(t, out)
	t.Logf("the clock was stepped %d times", steps)
}
