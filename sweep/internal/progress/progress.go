// Package progress shows how far a long run has got: as one line redrawn on a
// terminal, and as occasional plain lines anywhere else.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// Meter counts finished steps. Steps carry weights, their expected cost, so
// that time left is right although they differ a hundredfold.
type Meter struct {
	out      io.Writer
	terminal *os.File
	unit     string
	started  time.Time
	stop     chan struct{}
	stopped  sync.WaitGroup

	mu                  sync.Mutex
	steps, totalSteps   int
	weight, totalWeight float64
	// working is when the first steps were added.
	working time.Time
}

// Start shows progress on out until Stop. Extend gives it its steps.
func Start(out io.Writer, unit string) *Meter {
	m := &Meter{out: out, unit: unit, started: time.Now(), stop: make(chan struct{})}
	// A writer that spells escapes out would spell the meter's own.
	if wrapper, ok := out.(interface{ Unwrap() io.Writer }); ok {
		out = wrapper.Unwrap()
	}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		m.terminal = file
	}
	m.stopped.Go(func() {
		for {
			// Plain lines thin out, so that a day's run leaves a readable log.
			pause := min(max(time.Since(m.started)/10, 10*time.Second), 5*time.Minute)
			if m.terminal != nil {
				pause = 500 * time.Millisecond
			}
			select {
			case <-m.stop:
				return
			case <-time.After(pause):
				m.show()
			}
		}
	})
	return m
}

// Step counts one finished step.
func (m *Meter) Step(weight float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps++
	m.weight += weight
}

// Extend adds steps to be done.
func (m *Meter) Extend(steps int, weight float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.totalSteps == 0 {
		m.working = time.Now()
	}
	m.totalSteps += steps
	m.totalWeight += weight
}

// Printf writes a line of its own above the progress line.
func (m *Meter) Printf(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clear()
	fmt.Fprintf(m.out, format+"\n", args...)
}

// Stop ends the display.
func (m *Meter) Stop() {
	close(m.stop)
	m.stopped.Wait()
	m.clear()
}

func (m *Meter) clear() {
	if m.terminal != nil {
		fmt.Fprint(m.terminal, "\r\x1b[K")
	}
}

func (m *Meter) show() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.totalSteps == 0 {
		return
	}
	share := min(m.weight/max(m.totalWeight, 1e-9), 1)
	line := fmt.Sprintf("%3.0f%%  %d of %d %s", 100*share, m.steps, m.totalSteps, m.unit)
	if share > 0 {
		line += ", about " + Words(time.Duration(float64(time.Since(m.working))*(1-share)/share)) + " left"
	}
	if m.terminal == nil {
		fmt.Fprintln(m.out, line)
		return
	}
	const cells = 24
	if width, _, err := term.GetSize(int(m.terminal.Fd())); err == nil && width > len(line)+cells+3 {
		line = "[" + strings.Repeat("=", int(share*cells)) + strings.Repeat(" ", cells-int(share*cells)) + "] " + line
	}
	fmt.Fprint(m.terminal, "\r\x1b[K", line)
}

// Words gives a duration as precisely as an estimate deserves.
func Words(d time.Duration) string {
	switch minutes := int(d.Round(time.Minute).Minutes()); {
	case d < 100*time.Second:
		return fmt.Sprintf("%.0f s", max(d.Seconds(), 1))
	case d < 10*time.Minute:
		d = d.Round(10 * time.Second)
		return fmt.Sprintf("%d min %02d s", d/time.Minute, d%time.Minute/time.Second)
	case minutes < 100:
		return fmt.Sprintf("%d min", minutes)
	default:
		return fmt.Sprintf("%d h %02d min", minutes/60, minutes%60)
	}
}
