// Package expect holds the limits that a grid sets, and that the gate judges.
package expect

import (
	"fmt"
	"slices"
	"strings"
)

// The measures that a limit may bound.
const (
	Failures    = "failures"     // a count of requests
	FailuresPct = "failures_pct" // from 0 to 100
	RoundTrips  = "round_trips"
	P50         = "p50_ms"
	P95         = "p95_ms"
	P99         = "p99_ms"
	Group       = "group"
	Status      = "status"
	Hangs       = "hangs" // a count of single losses that a request never recovers from
)

// A Limit is one thing that a grid expects of its profiles.
type Limit struct {
	Where          map[string][]string // column to canonical values; empty covers every profile
	Measure        string
	Max            float64
	Group          string // the group to be negotiated, where Measure is Group
	Versus         string // a TLS configuration; Max then bounds the difference from it
	Statuses       []int  // those that a response may have, where Measure is Status
	WithoutStartup bool   // a percentile counts from the first SYN
	Line           int    // in the grid's file
}

// String words the limit, as in "p99 at most 300 ms".
func (l Limit) String() string {
	if l.Measure == Group {
		return "group " + l.Group
	}
	if l.Measure == Status {
		return "status " + strings.ReplaceAll(strings.Trim(fmt.Sprint(l.Statuses), "[]"), " ", " or ")
	}
	name := strings.TrimSuffix(strings.TrimSuffix(l.Measure, "_ms"), "_pct")
	if l.WithoutStartup {
		name += " without start-up"
	}
	text := fmt.Sprintf("%s at most %g%s", name, l.Max, l.Unit())
	if l.Versus != "" {
		text += " over " + l.Versus
	}
	return text
}

// Unit follows a figure of the limit's measure.
func (l Limit) Unit() string {
	switch {
	case l.Measure == FailuresPct && l.Versus != "":
		return " points"
	case l.Measure == FailuresPct:
		return "%"
	case strings.HasSuffix(l.Measure, "_ms"):
		return " ms"
	}
	return ""
}

// Covers leaves out timings of primitives, which make no request, and the
// configuration that others are held against.
func (l Limit) Covers(axes map[string]string) bool {
	for column, values := range l.Where {
		if !slices.Contains(values, axes[column]) {
			return false
		}
	}
	return slices.Contains([]string{"", "none"}, axes["primitive"]) && (l.Versus == "" || axes["tls"] != l.Versus)
}
