package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// mostNamed bounds how many configurations or archives one finding spells out.
const mostNamed = 2

// findingsTable gives one finding for each topic, so that the list stays short.
func (s *Study) findingsTable() *table.Table {
	t := newSheet(nil, textColumns("finding"))
	say := func(sentences ...string) {
		if sentences = withoutBlanks(sentences); len(sentences) > 0 {
			t.say(strings.Join(sentences, " "))
		}
	}
	for _, sentence := range s.headlines() {
		say(sentence)
	}
	setting, scope := s.mainSetting()
	_, others := s.experimentFindings()
	if !s.lossy() && len(others) > 0 {
		for _, finding := range others {
			say(finding)
		}
		// An experiment's own axis splits the settings, and one of them is no summary.
		if others = nil; scope != "" {
			setting, scope = nil, ""
		}
	}
	say(s.extentFinding(), scope, poolFinding(setting))
	if len(setting) > 0 {
		say(s.tailFinding(setting), withoutStartupFinding(setting), s.repeatFinding(setting))
		say(s.synFinding(setting))
		say(causeFinding(setting), standingWaitFinding(setting))
		say(s.configurationFindings(setting)...)
	}
	say(others...)
	say(s.archiveFindings()...)
	// Distrust goes with the other warnings.
	if trust := s.guardValidity(); trust.measured && !trust.warn {
		say(trust.detail)
	}
	say(s.warnings()...)
	return t.finish("Ranges in brackets are 95% intervals.")
}

// headlines are what a reader must know before any figure. They open the summary and the findings.
func (s *Study) headlines() []string {
	sentences := s.refusalSentences()
	if wire := s.wireValidity(); wire.fail {
		sentences = append(sentences, wire.detail)
	}
	return append(sentences, s.browserSentences()...)
}

func (s *Study) extentFinding() string {
	if len(s.profiles) == 0 && len(s.primitives) > 0 {
		return "The data are timings of cryptographic operations, with no request; the primitives table has them."
	} else if !s.Measured() {
		return "No request has been measured yet."
	}
	requests, failures := sum(s.profiles, func(p *profile) int { return p.requests }), sum(s.profiles, inClass(classFailed))
	finding := fmt.Sprintf("The data are %s in %s", counted(requests, "request"), profileCount(len(s.profiles)))
	switch {
	case failures == requests:
		return finding + ". Every request failed, so there is no time to first byte; the requests table gives each error."
	case failures > 0:
		finding += fmt.Sprintf("; %s failed (%s), and percentiles leave failures out.", thousands(failures), shareOf(failures, requests))
	case slices.ContainsFunc(s.sources, func(from *source) bool { return len(from.Gaps(from.unmeasured)) > 0 }):
		finding += "; other profiles could not run at all."
	default:
		finding += ", and none failed."
	}
	if dead := where(s.profiles, func(p *profile) bool { return p.classes[classFailed] == p.requests }); len(dead) > 0 {
		finding += fmt.Sprintf(" In %s every request failed.", profileCount(len(dead)))
	}
	return finding
}

// mainSetting returns the largest set of profiles that may be pooled or matched
// with one another, and a sentence that names it if there are others.
func (s *Study) mainSetting() (setting []*profile, scope string) {
	axes, succeeded := s.axesBut(slices.Concat(pooledButLoss, tlsAxes)), where(s.profiles, (*profile).succeeded)
	settings := groupBy(axes, succeeded)
	candidates := groupBy(axes, where(succeeded, (*profile).asAsked))
	if len(candidates) == 0 {
		candidates = settings
	}
	if len(settings) == 0 {
		return nil, ""
	}
	setting = slices.MaxFunc(candidates, func(a, b []*profile) int { return sum(a, (*profile).classified) - sum(b, (*profile).classified) })
	if len(settings) == 1 {
		return setting, ""
	}
	var values []string
	for _, a := range axes {
		if len(valuesOn(a.key, succeeded)) > 1 {
			values = append(values, a.Name+"="+cmp.Or(a.value(setting[0]), "(unset)"))
		}
	}
	return setting, fmt.Sprintf("The profiles fall into %d settings that are never pooled. Times and causes here are for the %s with %s; the tables cover all.",
		len(settings), profileCount(len(setting)), listed(values))
}

func poolFinding(setting []*profile) string {
	if hosts := valuesOn("host", setting); len(hosts) > 1 {
		return "Shares and differences pool the hosts " + listed(hosts) + "."
	}
	return ""
}

// atExtremeLoss returns the profiles at the least and at the most loss.
func atExtremeLoss(profiles []*profile) (least, most []*profile) {
	if known := where(profiles, func(p *profile) bool { return !math.IsNaN(p.asked("loss_pct")) }); len(known) > 0 {
		profiles = known
	}
	byLoss := func(a, b *profile) int { return cmp.Compare(a.asked("loss_pct"), b.asked("loss_pct")) }
	low, high := slices.MinFunc(profiles, byLoss), slices.MaxFunc(profiles, byLoss)
	return where(profiles, func(p *profile) bool { return byLoss(p, low) == 0 }), where(profiles, func(p *profile) bool { return byLoss(p, high) == 0 })
}

func atLoss(p *profile) string {
	if p.on("loss_pct") == "" {
		return ""
	}
	return " at " + p.lossWords()
}

// tailFinding says what loss does to the median and to p99, or else what they are.
func (s *Study) tailFinding(setting []*profile) string {
	least, most := atExtremeLoss(setting)
	var medians, tails []float64
	if least[0] != most[0] {
		for _, pair := range groupBy(s.axesBut([]string{"loss_pct"}), slices.Concat(least, most)) {
			if len(pair) == 2 {
				medians, tails = append(medians, pair[1].median.Value-pair[0].median.Value), append(tails, pair[1].tail.Value-pair[0].tail.Value)
			}
		}
	}
	if len(medians) > 0 {
		return fmt.Sprintf("From %s%% to %s%% loss, the median time to first byte changed by %+.1f ms and p99 by %+.0f ms (medians over %s of profiles).",
			least[0].on("loss_pct"), most[0].on("loss_pct"), stats.MedianOf(medians), stats.MedianOf(tails), counted(len(medians), "matched pair"))
	}
	for _, p := range setting {
		medians, tails = append(medians, p.median.Value), append(tails, p.tail.Value)
	}
	finding := fmt.Sprintf("The median time to first byte was %s ms and p99 %s ms",
		span("%.1f", slices.Min(medians), slices.Max(medians)), span("%.1f", slices.Min(tails), slices.Max(tails)))
	if p := setting[0]; len(setting) > 1 {
		finding += ", depending on the profile"
	} else if p.tail.Bounded() {
		finding += fmt.Sprintf(" (%.1f to %.1f)", p.tail.Low, p.tail.High)
	}
	return finding + "."
}

func (s *Study) synFinding(setting []*profile) string {
	var tests []synTest
	var lossy []*profile
	for _, test := range s.pooledSYNTests() {
		inSetting := slices.ContainsFunc(test.profiles, func(p *profile) bool { return slices.Contains(setting, p) })
		if inSetting && test.verdict != "" && (test.profiles[0].predictedPct() > 0 || test.hits > 0) {
			tests, lossy = append(tests, test), append(lossy, test.profiles...)
		}
	}
	if len(tests) == 0 {
		return ""
	}
	_, most := atExtremeLoss(lossy)
	pooled := testSYNLoss([][]*profile{most})[0]
	what, observed := "lost a SYN or SYN-ACK", pooled.observed()
	if pooled.basis == basisTiming {
		what = "were delayed by about 1 s, as a lost SYN or SYN-ACK would cause"
	}
	formula := "1-(1-p)^2"
	if most[0].lossAsymmetric() {
		formula = "1-(1-p_up)(1-p_down)"
	}
	finding := fmt.Sprintf("At %s, %.2f%% of requests (%.2f to %.2f) %s; %s predicts %.2f%%.",
		most[0].lossWords(), observed.Value, observed.Low, observed.High, what, formula, most[0].predictedPct())
	var verdicts []string
	for _, v := range [][2]string{
		{verdictAgrees, "agrees with the prediction"}, {verdictHigher, "is higher than predicted"},
		{verdictLower, "is lower than predicted"}, {verdictTooFew, "rests on too few requests to judge"},
	} {
		if n := len(slices.DeleteFunc(slices.Clone(tests), func(t synTest) bool { return t.verdict != v[0] })); n > 0 {
			if len(tests) == 1 {
				return finding + " The share " + v[1] + "."
			}
			verdicts = append(verdicts, fmt.Sprintf("%s in %d", v[1], n))
		}
	}
	return finding + fmt.Sprintf(" Of %d combinations of configuration and loss, the share %s.", len(tests), listed(verdicts))
}

// configurationFindings compares medians at the least loss, and delays at the most.
func (s *Study) configurationFindings(setting []*profile) (findings []string) {
	m := s.matchConfigurations()
	byName := slices.DeleteFunc(s.axes(nil), func(a axis) bool { return !slices.Contains(tlsAxes, a.key) })
	configurations := groupBy(byName, where(setting, func(p *profile) bool { return m.baseline[p] != nil }))
	fewPairs := false
	for _, profiles := range configurations[:min(len(configurations), mostNamed)] {
		least, most := atExtremeLoss(profiles)
		finding := fmt.Sprintf("Against %s, %s changed the median%s by %s, over %s.", m.baseline[least[0]].on("tls"), least[0].on("tls"),
			atLoss(least[0]), withInterval(m.percentile(least, 0.5), "ms"), counted(len(least), "matched pair"))
		if most[0].losesByChance() {
			finding += fmt.Sprintf(" The share of requests%s delayed by about a round trip changed by %s, and by 100 to 900 ms, %s.",
				atLoss(most[0]), withInterval(m.share(most, classRoundTrip), "points"), withInterval(m.share(most, classSubSecond), "points"))
		}
		findings, fewPairs = append(findings, finding), fewPairs || min(len(least), len(most)) < stats.FewestClusters
	}
	if fewPairs {
		findings[len(findings)-1] += fmt.Sprintf(" Intervals from under %d pairs leave out variation between runs.", stats.FewestClusters)
	}
	if rest := len(configurations) - mostNamed; rest > 0 {
		findings = append(findings, fmt.Sprintf("The differences table has %s.", counted(rest, "more configuration")))
	}
	return findings
}

func (s *Study) repeatFinding(setting []*profile) string {
	var between, within, ratios []float64
	for _, v := range s.variations(setting) {
		if !math.IsNaN(v.within) && v.leastP99 > 0 {
			between, within, ratios = append(between, v.between), append(within, v.within), append(ratios, v.mostP99/v.leastP99)
		}
	}
	if between == nil {
		return ""
	}
	return fmt.Sprintf("Between repeats, the median typically had a standard deviation of %.2f ms, beside a standard error of %.2f ms within a run; p99 differed by a factor of up to %.2f.",
		stats.MedianOf(between), stats.MedianOf(within), slices.Max(ratios))
}

func (s *Study) archiveFindings() (findings []string) {
	pairs := s.matchArchives()
	for _, from := range s.sources[1:min(len(s.sources), mostNamed+1)] {
		byClient, differing := map[string][]float64{}, []string{}
		for _, pair := range pairs {
			if p := pair.profile; p.source == from {
				byClient[p.on("client")] = append(byClient[p.on("client")], p.median.Value-pair.baseline.median.Value)
				for _, flag := range methodFlags(p, pair.baseline) {
					differing = append(differing, strings.TrimSuffix(flag.Name, "-differs"))
				}
			}
		}
		if len(byClient) == 0 {
			findings = append(findings, fmt.Sprintf("No timed profile of %s matches one of %s, so the two are not compared.", from.Dir, s.sources[0].Dir))
		}
		for _, client := range slices.Sorted(maps.Keys(byClient)) {
			differences := byClient[client]
			finding := fmt.Sprintf("Medians in %s differ from those in %s by %s ms, over %s", from.Dir, s.sources[0].Dir,
				span("%+.1f", slices.Min(differences), slices.Max(differences)), counted(len(differences), "matched pair"))
			if len(byClient) > 1 {
				finding += " with client=" + client
			}
			if len(differing) > 0 {
				finding += "; the archives also differ in " + listed(distinct(differing))
			}
			findings = append(findings, finding+".")
		}
	}
	if rest := len(s.sources) - 1 - mostNamed; rest > 0 {
		findings = append(findings, fmt.Sprintf("The comparison table covers %s.", counted(rest, "more archive")))
	}
	return findings
}

func (s *Study) warnings() (sentences []string) {
	for _, v := range s.validities() {
		// The notes on the sample size say more than its check, and a failed check is a headline.
		if v.measured && v.warn && !v.fail && v.check != checkSampleSize {
			sentences = append(sentences, v.detail)
		}
	}
	if sentences = slices.Concat(sentences, s.straddleNotes(), s.sampleNotes()); len(sentences) == 0 {
		return nil
	}
	return slices.Insert(sentences, 0, "Take care.")
}
