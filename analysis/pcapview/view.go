// Package pcapview reads capture files through the analyser, and shows their
// connections as text, JSON or CSV. Its memory does not grow with the files.
package pcapview

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// View takes connections as the analyser reports them.
type View interface {
	Add(Entry) error
	Close(*Outcome) error
}

// Entry is a connection, and the file that it began in.
type Entry struct {
	File string
	*capture.Connection
}

// Stdin names standard input in results, where "-" would look like a formula.
const Stdin = "stdin"

// Outcome is what reading the files came to.
type Outcome struct {
	Files   []FileTotals
	Totals  capture.Totals
	Matched int
	// Warnings qualify the results. Errors name the files that could not be read.
	Warnings, Errors []string
}

// FileTotals counts what one file held.
type FileTotals struct {
	File string `json:"file"`
	capture.Totals
	// Complete is false where reading ended before the file's proper end.
	Complete bool `json:"complete"`
}

// spanned names the files that hold a connection's packets.
func spanned(files []FileTotals, e Entry) []string {
	names := []string{e.File}
	first := slices.IndexFunc(files, func(f FileTotals) bool { return f.File == e.File })
	for i := 1; i <= e.LastFile-e.Connection.File; i++ {
		names = append(names, files[first+i].File)
	}
	return names
}

// Handshake is the TLS handshake alone, as in an archive's handshake_ms. Like
// the analyser's own times, it is 0 where unknown.
func (e Entry) Handshake() time.Duration {
	if e.QUIC != nil { // it has no connect ahead of it
		return e.Secured
	}
	return between(e.Established, e.Secured)
}

// HandshakeWaits are those that began before the handshake ended.
func (e Entry) HandshakeWaits() []capture.Wait {
	waits := e.Breakdown.Waits
	for e.Secured > 0 && len(waits) > 0 && waits[len(waits)-1].Start >= e.Secured {
		waits = waits[:len(waits)-1]
	}
	return waits
}

// response is what remains of the time to the first byte after the handshakes.
func (e Entry) response() time.Duration {
	if e.TLS != nil || e.QUIC != nil {
		return between(e.Secured, e.FirstByte)
	}
	return between(e.Established, e.FirstByte)
}

func between(from, to time.Duration) time.Duration {
	if from <= 0 || to < from {
		return 0
	}
	return to - from
}

// explained reports whether the connection's time is accounted for.
func (e Entry) explained() bool { return e.Breakdown.Total > 0 }

// elapsed runs from the first packet to the first byte, or to as far as the connection got.
func (e Entry) elapsed() time.Duration {
	if e.explained() {
		return e.Breakdown.Total
	}
	return max(e.Established, e.Secured, e.FirstByte)
}

func (e Entry) waited() (sum time.Duration) {
	for i := range e.Breakdown.Waits {
		sum += e.Breakdown.Waits[i].Cost
	}
	return sum
}

// largest is the costliest wait. Where the response's start is unclear, a costlier one may be hidden.
func (e Entry) largest() capture.Wait {
	if e.FirstByteUnclear {
		return capture.Wait{Cause: capture.CauseUnknown}
	}
	return e.Breakdown.Largest()
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
