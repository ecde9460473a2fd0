package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// contrast is two profiles that differ on one axis alone.
type contrast struct {
	axis              string
	profile, baseline *profile
}

func (c contrast) profiles() []*profile { return []*profile{c.profile, c.baseline} }

func profilesOf(contrasts []contrast) (profiles []*profile) {
	for _, c := range contrasts {
		profiles = append(profiles, c.profiles()...)
	}
	return profiles
}

// difference is that of the medians of the two profiles' times.
func (c contrast) difference() stats.Estimate {
	times, _ := c.profile.times()
	baseline, _ := c.baseline.times()
	difference, _ := stats.MedianChange(times, baseline)
	return difference
}

func (s *Study) comparable() []*profile {
	return where(s.profiles, func(p *profile) bool { return p.calm() && p.hasTimes() && p.asAsked() })
}

// stackContrasts sets each stack against the first in the plan, on either side of the connection.
func (s *Study) stackContrasts() (contrasts []contrast) {
	for _, key := range []string{"stack", "client_stack"} {
		for _, cell := range groupBy(s.axesBut([]string{key}), s.comparable()) {
			for _, p := range cell[1:] {
				contrasts = append(contrasts, contrast{key, p, cell[0]})
			}
		}
	}
	return contrasts
}

var phaseNames = [...]string{"startup", "connect", "handshake", "response"}

func (s *Study) stacksTable() *table.Table {
	contrasts := s.stackContrasts()
	t := s.experimentSheet(profilesOf(contrasts), nil, textColumns("compared", "baseline", "measure"),
		numberColumns(2, "baseline_p50_ms", "p50_ms"), estimateColumns(2, "difference", "_ms"), numberColumns(0, "share_of_gap_pct"))
	for _, c := range contrasts {
		gap := c.difference()
		add := func(measure string, times, baseline []float64) {
			difference, _ := stats.MedianChange(times, baseline)
			share := math.NaN()
			if gap.ExcludesZero() {
				share = math.Round(100*difference.Value/gap.Value) + 0 // adding 0 turns -0 into 0
			}
			t.add(c.profile, flagIf(poolFlags(c.profiles()...), !difference.Bounded(), flagFewSamples),
				cellsOf(c.axis, c.baseline.on(c.axis), measure, stats.Percentile(baseline, 0.5), stats.Percentile(times, 0.5), difference, share)...)
		}
		times, measure := c.profile.times()
		baseline, _ := c.baseline.times()
		add(measure, times, baseline)
		for i, name := range phaseNames {
			if len(c.profile.samples[i]) > 0 && len(c.baseline.samples[i]) > 0 {
				add(name, c.profile.samples[i], c.baseline.samples[i])
			}
		}
	}
	return t.finish("Each profile's median, less that of the baseline stack under the same conditions: first the whole, then each phase. "+
		"Start-up runs from the client's launch to its first SYN. Medians of phases need not add up, so neither need their shares. "+
		"A gap whose interval includes zero is not shared out.", calmNote, withinRunNote)
}

const calmNote = "Only profiles at an archive's least loss, with no chosen drop and no load, are matched."

func (s *Study) stacksFinding() string {
	contrasts := s.stackContrasts()
	if len(contrasts) == 0 {
		return ""
	}
	// The time to first byte says more than a connection's time, where there are both.
	c := contrasts[max(0, slices.IndexFunc(contrasts, func(c contrast) bool { return c.profile.succeeded() }))]
	_, measure := c.profile.times()
	gap := c.difference()
	finding := fmt.Sprintf("Against %s, %s changed the median %s of %s by %s.", c.baseline.on(c.axis), c.profile.on(c.axis),
		measureWords[measure], s.setting(c.profile, profilesOf(contrasts), c.axis), withInterval(gap, "ms"))
	if own, base := c.profile.samples[phaseStartup], c.baseline.samples[phaseStartup]; len(own) > 0 && len(base) > 0 {
		startup, _ := stats.MedianChange(own, base)
		finding += " The client's start-up, before any packet, changed by " + withInterval(startup, "ms")
		if share := 100 * startup.Value / gap.Value; gap.ExcludesZero() && share > 0 {
			finding += fmt.Sprintf(", which is %.0f%% of the gap", share)
		}
		finding += "."
	}
	if len(contrasts) > 1 {
		finding += fmt.Sprintf(" The stacks table has %s.", counted(len(contrasts)-1, "more pair"))
	}
	return finding
}
