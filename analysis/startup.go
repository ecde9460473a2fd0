package analysis

import (
	"fmt"
	"math"
	"slices"
)

// ownClient is true for a user's program, whose start-up can outweigh all the rest.
func (p *profile) ownClient() bool { return p.on("client") == "command" }

// withoutStartupFinding spans the profiles of a setting, as tailFinding does.
func withoutStartupFinding(setting []*profile) string {
	profiles := where(setting, func(p *profile) bool { return p.ownClient() && !math.IsNaN(p.fromSYN.p50) })
	if len(profiles) == 0 {
		return ""
	}
	spanOf := func(of func(*profile) float64) string {
		var values []float64
		for _, p := range profiles {
			values = append(values, of(p))
		}
		return span("%.1f", slices.Min(values), slices.Max(values))
	}
	return fmt.Sprintf("The client took a median of %s ms to start. Without that, from the first SYN, the median was %s ms and p99 %s ms.",
		spanOf(func(p *profile) float64 { return p.phases[phaseStartup] }),
		spanOf(func(p *profile) float64 { return p.fromSYN.p50 }), spanOf(func(p *profile) float64 { return p.fromSYN.p99 }))
}
