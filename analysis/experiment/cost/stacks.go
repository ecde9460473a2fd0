package cost

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Stacks asks how stacks differ.
var Stacks = question.Question{
	ID: "stacks", Heading: "Stacks",
	Sentence: "The same configuration on different TLS stacks. The split by phase shows how much of a gap is the client's start-up, before any packet is sent.",
	Tables:   []question.Table{{Name: "stacks", Build: stacksTable, Title: "Differences between stacks, by phase"}},
	Finding:  stacksFinding, Rank: 8, Everyday: true,
}

// contrast is two profiles that differ on one axis alone.
type contrast struct {
	axis              string
	profile, baseline *study.Profile
}

func (c contrast) profiles() []*study.Profile { return []*study.Profile{c.profile, c.baseline} }

func profilesOf(contrasts []contrast) []*study.Profile {
	return lists.Gather(contrasts, contrast.profiles)
}

// difference is that of the medians of the two profiles' times.
func (c contrast) difference() stats.Estimate {
	difference, _ := stats.MedianChange(c.profile.Times(), c.baseline.Times())
	return difference
}

// widest is the contrast whose medians lie furthest apart.
func widest(contrasts []contrast) contrast {
	gap := func(c contrast) float64 { return math.Abs(c.profile.MedianTime() - c.baseline.MedianTime()) }
	return slices.MaxFunc(contrasts, func(a, b contrast) int { return cmp.Compare(gap(a), gap(b)) })
}

func comparable(s *study.Study) []*study.Profile {
	return lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Calm() && p.HasTimes() && p.AsAsked() })
}

// stackContrasts sets each stack against the first in the plan, on either side of the connection.
func stackContrasts(s *study.Study) (contrasts []contrast) {
	for _, key := range []string{"stack", "client_stack"} {
		for _, cell := range study.GroupBy(s.AxesBut(key), comparable(s)) {
			for _, p := range cell[1:] {
				contrasts = append(contrasts, contrast{key, p, cell[0]})
			}
		}
	}
	return contrasts
}

var phaseNames = [...]string{"startup", "connect", "handshake", "response"}

func stacksTable(s *study.Study) *table.Table {
	contrasts := stackContrasts(s)
	t := sheet.For(s, profilesOf(contrasts), nil, sheet.Text("compared", "baseline", "measure"),
		sheet.Numbers(2, "baseline_p50_ms", "p50_ms"), sheet.Estimate(2, "difference", "_ms"), sheet.Numbers(0, "share_of_gap_pct"))
	for _, c := range contrasts {
		gap := c.difference()
		add := func(measure string, times, baseline []float64) {
			difference, _ := stats.MedianChange(times, baseline)
			share := math.NaN()
			if gap.ExcludesZero() {
				share = math.Round(100*difference.Value/gap.Value) + 0 // adding 0 turns -0 into 0
			}
			t.Add(c.profile, sheet.FlagIf(sheet.PoolFlags(c.profiles()...), !difference.Bounded(), sheet.FewSamples),
				c.axis, c.baseline.On(c.axis), measure, stats.Percentile(baseline, 0.5), stats.Percentile(times, 0.5), difference, share)
		}
		add(c.profile.TimesName(), c.profile.Times(), c.baseline.Times())
		for i, name := range phaseNames {
			if len(c.profile.Samples[i]) > 0 && len(c.baseline.Samples[i]) > 0 {
				add(name, c.profile.Samples[i], c.baseline.Samples[i])
			}
		}
	}
	return t.Finish("Each profile's median, less that of the baseline stack under the same conditions: first the whole, then each phase. "+
		english.Terms(s.Profiles...).Fill("Start-up runs from the client's launch to its first $opening. Medians of phases need not add up, so neither need their shares. ")+
		"A gap whose interval includes zero is not shared out.", english.CalmNote, english.WithinRunNote)
}

func stacksFinding(s *study.Study) string {
	contrasts := stackContrasts(s)
	if len(contrasts) == 0 {
		return ""
	}
	c := widest(contrasts)
	gap := c.difference()
	if !study.Notable(gap.Value, c.baseline) {
		return ""
	}
	finding := fmt.Sprintf("Against %s, %s changed the median %s of %s by %s.", c.baseline.On(c.axis), c.profile.On(c.axis),
		english.MeasureWords[c.profile.TimesName()], english.Setting(s, c.profile, profilesOf(contrasts), c.axis), english.WithInterval(gap, "ms"))
	if own, base := c.profile.Samples[study.PhaseStartup], c.baseline.Samples[study.PhaseStartup]; len(own) > 0 && len(base) > 0 {
		startup, _ := stats.MedianChange(own, base)
		finding += " The client's start-up, before any packet, changed by " + english.WithInterval(startup, "ms")
		if share := 100 * startup.Value / gap.Value; gap.ExcludesZero() && share > 0 {
			finding += fmt.Sprintf(", which is %.0f%% of the gap", share)
		}
		finding += "."
	}
	if len(contrasts) > 1 {
		finding += fmt.Sprintf(" The stacks table has %s.", english.Counted(len(contrasts)-1, "more pair"))
	}
	return finding
}
