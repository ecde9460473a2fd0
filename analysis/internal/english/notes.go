package english

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// The notes that several tables share.
const (
	WithinRunNote = "The 95% intervals resample each profile's requests, so they leave out variation between runs."
	ClassNote     = "A request's class goes by its excess over its profile's median: round_trip from half a round trip (at least 10 ms), " +
		"sub_second from 100 ms, one_second from 900 ms, longer from 1600 ms. A host's own pauses count too."
	PoolNote = "Rows pool MTUs, round-trip times, repeats, stacks and hosts."
	CalmNote = "Only profiles at an archive's least loss, with no chosen drop and no load, are matched."
	RateNote = "Successes a second are counted while the whole load was applied, and are empty where an archive did not record that."
)

// SampleNotes says how many profiles are too small to bound p99.
func SampleNotes(s *study.Study) []string {
	needed := stats.SamplesToBound(0.99, study.IntervalAlpha)
	few := len(lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Timed() && len(p.TTFB) < needed }))
	if few == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Too few successes to bound p99 in %d of %s: that takes %d, and the same sweep with more --requests adds them.",
		few, Profiles(len(s.Profiles)), needed)}
}

// GapNotes accounts for the planned profiles that have no row.
func GapNotes(s *study.Study) (notes []string) {
	if s.Partial {
		notes = append(notes, "This covers only the profiles that --only chose.")
	}
	for _, from := range s.Sources {
		lead, planned := "Not measured", Profiles(len(from.Manifest.Profiles))
		if len(s.Sources) > 1 {
			lead += " in " + from.Dir
		}
		rest := len(from.Unmeasured)
		for _, gap := range from.Gaps(from.Unmeasured) {
			note := fmt.Sprintf("%s: %d of %s%s: %s.", lead, len(gap.Profiles), planned, describe(from, gap.Profiles), strings.TrimSuffix(gap.Reason, "."))
			if gap.Remedy != "" {
				note += " Remedy: " + gap.Remedy
			}
			notes = append(notes, note)
			rest -= len(gap.Profiles)
		}
		if shard := shard(from); rest > 0 && shard != "" {
			notes = append(notes, fmt.Sprintf("This is shard %s, which leaves %d of %s to other runs; `pqlab archive merge` joins it to them.", shard, rest, planned))
		} else if rest > 0 {
			notes = append(notes, fmt.Sprintf("%s: %d of %s that no run has reached. A sweep of the whole grid into the same folder adds them.", lead, rest, planned))
		}
	}
	return notes
}

// describe names profiles by the axes on which they take only some of the grid's values.
func describe(from *study.Source, ids []string) string {
	named := map[string]bool{}
	for _, id := range ids {
		named[id] = true
	}
	var parts []string
	for _, key := range from.Manifest.Axes {
		var all, theirs []string
		for _, p := range from.Manifest.Profiles {
			all = append(all, p.Axes[key])
			if named[p.ID] {
				theirs = append(theirs, p.Axes[key])
			}
		}
		if theirs = lists.Distinct(theirs); !slices.Equal(theirs, lists.Distinct(all)) {
			parts = append(parts, key+"="+strings.Join(theirs, "/"))
		}
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// shard returns the one shard that all of an archive's runs measured, if there is one.
func shard(from *study.Source) string {
	if len(from.Runs) == 0 || slices.ContainsFunc(from.Runs, func(run archive.Run) bool { return run.Shard != from.Runs[0].Shard }) {
		return ""
	}
	return from.Runs[0].Shard
}

// StraddleNotes says where p99 lies between two classes, and what would settle it.
func StraddleNotes(s *study.Study) []string {
	straddling := lists.Where(s.Profiles, (*study.Profile).Straddles)
	if len(straddling) == 0 {
		return nil
	}
	note := fmt.Sprintf("In %d of %s, about 1%% of requests waited far longer than the rest, so p99 can jump from run to run.", len(straddling), Profiles(len(s.Profiles)))
	open := lists.Where(straddling, func(p *study.Profile) bool { return p.Tail.ByChance() })
	if len(open) == 0 {
		if known := lists.Where(straddling, func(p *study.Profile) bool { return p.Tail.ToSettle > 0 }); len(known) > 0 {
			most := slices.MaxFunc(known, func(a, b *study.Profile) int { return int(a.Tail.ToSettle - b.Tail.ToSettle) })
			note += fmt.Sprintf(" Settling it could take %s requests a profile, or more.", roughly(most.Tail.ToSettle))
		}
		return []string{note}
	}
	// The example is the fullest profile, since failures shift the probability.
	p := slices.MaxFunc(open, func(a, b *study.Profile) int { return len(a.TTFB) - len(b.TTFB) })
	over := ""
	if s.Any((*study.Profile).QUIC) {
		over = " on TCP"
	}
	return []string{note + fmt.Sprintf(" At %s and %s successes%s it lands among the waits of a second with probability %.2f; settling that takes about %s requests.",
		LossWords(p), Thousands(len(p.TTFB)), over, p.Tail.InOneSecond, roughly(stats.SamplesToSettle(0.99, p.PredictedPct()/100)))}
}

// PredictionNotes says where the prediction is not 1-(1-p)^2.
func PredictionNotes(s *study.Study) (notes []string) {
	if s.Any((*study.Profile).QUIC) {
		notes = append(notes, "QUIC has no prediction from a formula: it sends no SYN, and what a loss costs depends on each stack's timers. `pqlab lossmap` measures that, and predicts the tail.")
	}
	if s.Any(func(p *study.Profile) bool { return p.TCP() && p.LossAsymmetric() }) {
		notes = append(notes, "Where uplink_loss differs from loss, the prediction is 1-(1-p_up)(1-p_down).")
	}
	if s.Any((*study.Profile).Bursty) {
		notes = append(notes, "There is no prediction for loss in bursts, which is not independent.")
	}
	if s.Any(func(p *study.Profile) bool { return p.Overflowed }) {
		notes = append(notes, "There is no prediction where the queue of a bandwidth limit overflowed, or on netem may have.")
	}
	return notes
}

// DatagramNotes says what the columns that are named for TCP hold on other rows.
func DatagramNotes(s *study.Study) []string {
	if !s.Any((*study.Profile).QUIC) {
		return nil
	}
	return []string{"For QUIC, the columns that `pqlab export` names for segments count datagrams with more than ACKs and padding, and those named from_syn count from the first Initial."}
}

// DiagnosisNotes gives each distinct diagnosis once, the commonest first.
func DiagnosisNotes(s *study.Study, most int) (notes []string) {
	counts := lists.Pool(s.Profiles, func(p *study.Profile) map[string]int { return p.Diagnoses })
	diagnoses := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for _, diagnosis := range diagnoses[:min(len(diagnoses), most)] {
		affected := lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Diagnoses[diagnosis] > 0 })
		notes = append(notes, fmt.Sprintf("%s of %s: %s.", Counted(counts[diagnosis], "failure"),
			ListedUpTo(MostConfigurations, Configurations(affected)), strings.TrimSuffix(diagnosis, ".")))
	}
	if rest := len(diagnoses) - most; rest > 0 {
		notes = append(notes, fmt.Sprintf("The requests table has every diagnosis, with %d more.", rest))
	}
	return notes
}
