// Package gate holds the limits that a grid's expect key sets, and the verdicts on them.
package gate

// The measures that a limit may bound.
const (
	Failures    = "failures"     // a count of requests
	FailuresPct = "failures_pct" // from 0 to 100
	RoundTrips  = "round_trips"
	P50         = "p50_ms"
	P95         = "p95_ms"
	P99         = "p99_ms"
	Group       = "group"
)

// A Limit is one thing that a grid expects of its profiles.
type Limit struct {
	Where   map[string][]string // column to canonical values; empty covers every profile
	Measure string
	Max     float64
	Group   string // the group to be negotiated, where Measure is Group
	Versus  string // a TLS configuration; Max then bounds the difference from it
	Line    int    // in the grid's file
}
