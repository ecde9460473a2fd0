// Package effect says what each axis of a grid changed, whichever axes those are.
package effect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/stats"
)

func isTLS(c study.Change) bool { return c.Axis == "tls" }
func shown(c study.Change) bool { return c.Measure != "" }

// Largest has each configuration that had an effect, and of every other axis the step that had most, largest first.
func Largest(s *study.Study) []study.Change {
	steps := lists.Group(lists.Where(s.Changes(), shown), func(c study.Change) string {
		return c.Axis + figure.When(isTLS(c), " "+c.Under[0].On("tls"))
	})
	return lists.Map(steps, func(alike []study.Change) study.Change { return alike[0] })
}

// Leading picks the changes that a conclusion names. The configurations come first, since they are the question.
func Leading(s *study.Study) []study.Change {
	const most = 2
	configurations, others := lists.Where(Largest(s), isTLS), slices.DeleteFunc(Largest(s), isTLS)
	// That a longer path takes longer is no news.
	if news := lists.Where(others, func(c study.Change) bool { return c.Axis != "rtt_ms" && c.Axis != "network" }); len(news)+len(configurations) > 0 {
		others = news
	}
	both := slices.Concat(configurations[:min(len(configurations), most)], others)
	if len(others) > 0 && len(configurations) >= most && others[0].Size() > both[most-1].Size() {
		both[most-1] = others[0]
	}
	return both[:min(len(both), most)]
}

// Conclusion is the answer in at most three sentences.
func Conclusion(s *study.Study) []string {
	sentences := lists.WithoutBlanks(append(lists.Map(Leading(s), func(c study.Change) string { return Sentence(s, c) }), Unmoved(s)))
	if len(sentences) == 0 {
		return lists.WithoutBlanks([]string{timesSentence(s)})
	}
	return sentences
}

// Findings gives every effect in order of size, and then the configurations that had none.
func Findings(s *study.Study) []string {
	const most = 7
	largest := Largest(s)
	findings := lists.Map(largest[:min(len(largest), most)], func(c study.Change) string { return Sentence(s, c) })
	if rest := len(largest) - most; rest > 0 {
		findings[most-1] += fmt.Sprintf(" The figures and tables below have %s.", english.Counted(rest, "smaller effect"))
	}
	if findings = lists.WithoutBlanks(append(findings, Unmoved(s))); len(findings) == 0 {
		return []string{timesSentence(s)}
	}
	return findings
}

// millis keeps a decimal only where it is one of two significant digits.
func millis(ms float64) string {
	if math.Abs(ms) < 9.95 {
		return fmt.Sprintf("%.1f", ms)
	}
	return english.Thousands(int(math.Round(ms)))
}

// step names the two sides of a change.
func step(c study.Change, p *study.Profile) string {
	from := c.Baseline[p]
	if isTLS(c) {
		return fmt.Sprintf("Against %s, %s", from.On("tls"), p.On("tls"))
	}
	return fmt.Sprintf("Against %s, %s", figure.Condition(c.Axis, from.On(c.Axis)), figure.Condition(c.Axis, p.On(c.Axis)))
}

// Sentence words a change's effect.
func Sentence(s *study.Study, c study.Change) string {
	p := c.Under[0]
	if c.Measure == study.MeasureFailures {
		share := func(pool []*study.Profile) string {
			return english.ShareOf(lists.Sum(pool, (*study.Profile).Failures), lists.Sum(pool, func(p *study.Profile) int { return p.Requests }))
		}
		return fmt.Sprintf("%s takes the share of requests that fail from %s to %s%s.", step(c, p), share(c.With(c.Under)[len(c.Under):]), share(c.Under), under(s, c))
	}
	verb, link, size := "adds", "to", c.Estimate
	if c.Value < 0 {
		verb, link, size = "takes", "off", stats.Estimate{Value: -c.Value, Low: -c.High, High: -c.Low}
	}
	what := map[string]string{study.MeasureMedian: "the median", study.MeasureMean: "the mean", study.MeasureTail: "the slowest 1% of requests (p99)"}[c.Measure]
	interval := ""
	if size.High-size.Low > size.Value/10 {
		interval = fmt.Sprintf(" (%s to %s)", millis(size.Low), millis(size.High))
	}
	text := fmt.Sprintf("%s %s %s ms%s %s %s%s", step(c, p), verb, millis(size.Value), interval, link, what, under(s, c))
	if c.Measure != study.MeasureMedian {
		return fmt.Sprintf("%s. The median moves by at most %s ms.", text, millis(math.Ceil(10*farthest(c.Medians))/10))
	}
	return text + reason(p, c.Baseline[p]) + "."
}

func farthest(differences []float64) float64 {
	return math.Abs(slices.MaxFunc(differences, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) }))
}

// under names the condition of an effect, unless it is much the same under all.
func under(s *study.Study, c study.Change) string {
	alike := !slices.ContainsFunc(c.Medians, func(ms float64) bool { return math.Abs(ms-c.Value) > math.Abs(c.Value)/10 })
	if len(c.Conditions) == 1 {
		return ""
	} else if c.Measure == study.MeasureMedian && alike && len(c.Medians) == len(c.Conditions) {
		return strings.Replace(fmt.Sprintf(" under all %d conditions", len(c.Conditions)), "all 2 ", "both ", 1)
	}
	conditions := telling(s, c.Under[0], lists.Gather(c.Conditions, func(repeats []*study.Profile) []*study.Profile { return repeats[:1] }))
	if conditions == nil {
		return ""
	}
	return " with " + english.Listed(conditions) + ", which is its largest clear effect"
}

// telling spells a profile's values on the axes that set it apart from some others.
func telling(s *study.Study, p *study.Profile, among []*study.Profile) (conditions []string) {
	for _, key := range stated(s, study.Varying(s.AxesBut("repeat", axis.Wire), among)) {
		if key == "tls" {
			conditions = append(conditions, english.Configuration(p))
		} else if p.On(key) != axis.Inapplicable {
			conditions = append(conditions, figure.Condition(key, p.On(key)))
		}
	}
	return conditions
}

// stated leaves out the axes that another of the list decides.
func stated(s *study.Study, keys []string) []string {
	return lists.Where(keys, func(key string) bool {
		return !slices.ContainsFunc(keys, func(other string) bool {
			decides := len(study.GroupBy([]string{other, key}, s.Profiles)) == len(study.GroupBy([]string{other}, s.Profiles))
			return other != key && slices.Contains(study.GoesWith(other), key) && decides
		})
	})
}

// reason says what the packets show of a difference in the median.
func reason(p, from *study.Profile) (text string) {
	extra := p.CountedTrips - from.CountedTrips
	if math.IsNaN(extra) || extra == 0 || extra != math.Round(extra) {
		return ""
	} else if extra < 0 {
		return ": it needs " + english.Counted(int(-extra), "round trip") + " less"
	}
	text = ": it needs " + english.Counted(int(extra), "more round trip")
	usual, share := p.UsualCause()
	if before, _ := from.UsualCause(); usual != before && share > 50 && !cause.Is(usual, cause.NoAnswer) {
		text += ", because most requests " + cause.Of(usual).Words + glosses[usual]
	}
	return text
}

// glosses explain the causes that a newcomer meets first.
var glosses = map[string]string{
	cause.CongestionWindow:   ", which limits what a server sends at once",
	cause.AmplificationLimit: ", which caps a server's first answer",
}

// Unmoved speaks of the configurations that showed no effect.
func Unmoved(s *study.Study) string {
	quiet := lists.Where(s.Changes(), func(c study.Change) bool { return isTLS(c) && !shown(c) && len(c.Medians) > 0 })
	if len(quiet) == 0 {
		return ""
	}
	first := func(c study.Change) *study.Profile { return c.Conditions[0][0] }
	baseline := quiet[0].Baseline[first(quiet[0])].On("tls")
	quiet = lists.Where(quiet, func(c study.Change) bool { return c.Baseline[first(c)].On("tls") == baseline })
	names := english.ListedUpTo(english.MostConfigurations, lists.Map(quiet, func(c study.Change) string { return first(c).On("tls") }))
	most := farthest(lists.Gather(quiet, func(c study.Change) []float64 { return c.Medians }))
	slowest := slices.MaxFunc(lists.Where(s.Profiles, (*study.Profile).HasTimes), func(a, b *study.Profile) int { return cmp.Compare(a.MedianTime(), b.MedianTime()) })
	if study.Notable(most/3, slowest) {
		return fmt.Sprintf("There are too few requests to tell %s from %s, though the medians differ by up to %s ms.", names, baseline, millis(most))
	}
	text := fmt.Sprintf("With %s, the median stays within %.1f ms of %s's", names, math.Ceil(10*most)/10, baseline)
	if s.Any((*study.Profile).LosesByChance) {
		text += ", and under loss neither the mean nor p99 differs clearly"
	}
	return text + "."
}

// timesSentence is for a study in which nothing was compared.
func timesSentence(s *study.Study) string {
	timed := lists.Where(s.Profiles, (*study.Profile).HasTimes)
	switch {
	case len(s.Profiles) == 0:
		return ""
	case len(timed) == 0 && !s.Any(func(p *study.Profile) bool { return p.Failures() < p.Requests }):
		return "Every request failed, so there is no time to first byte."
	case len(timed) == 0:
		return "No request has a time to first byte."
	}
	text := fmt.Sprintf("The median %s was %s ms", english.MeasureWords[timed[0].TimesName()], english.Span("%.1f", lists.Map(timed, (*study.Profile).MedianTime)))
	if tail := timed[0].Tail; len(timed) == 1 && tail.Bounded() {
		text += fmt.Sprintf(", and the slowest 1%% of requests took %.1f ms or more (%.1f to %.1f)", tail.Value, tail.Low, tail.High)
	}
	return text + "."
}

// Compared says what the configurations are, in algorithms, and under what conditions they ran.
func Compared(s *study.Study) string {
	if len(s.Profiles) == 0 {
		return ""
	}
	var names, fixed, varied []string
	for _, alike := range study.GroupBy([]string{"tls"}, s.Profiles) {
		if p := alike[0]; p.On("tls") != "" {
			names = append(names, p.On("tls")+algorithms(p))
		}
	}
	for _, key := range stated(s, lists.Where(s.AxesBut("repeat", "host", "link", axis.Wire), func(key string) bool {
		return !axis.Of(key).Has(axis.TLS) && !study.AllAtDefault(key, s.Profiles)
	})) {
		switch values := study.ValuesOn(key, s.Profiles); {
		case len(values) > 1:
			varied = append(varied, figure.AxisName(key))
		case len(values) == 1 && values[0] != "" && (values[0] != axis.Of(key).Default || key == "stack"):
			fixed = append(fixed, figure.Condition(key, values[0]))
		}
	}
	text := map[bool]string{true: "Compared ", false: "Measured "}[len(names) > 1] + cmp.Or(english.ListedUpTo(english.MostConfigurations, names), "requests")
	if fixed != nil {
		text += ", with " + english.Listed(fixed)
	}
	if varied != nil {
		text += ", across " + english.Listed(varied)
	}
	return text + "."
}

var algorithmNames = strings.NewReplacer("mldsa", "ML-DSA-", "slhdsa", "SLH-DSA", "rsa", "RSA-", "ecdsa-p", "ECDSA P-", "ed25519", "Ed25519", "ed448", "Ed448", "+", " under ")

func algorithms(p *study.Profile) string {
	if p.On("group") == "" || p.On("cert") == "" {
		return ""
	}
	chain := strings.Split(p.On("cert"), "+")
	certificate := algorithmNames.Replace(strings.Join(slices.Compact(slices.Clone(chain)), "+")) + map[bool]string{true: " chain", false: " certificate"}[len(chain) > 1]
	if chain[0] == "files" {
		certificate = "your chain"
	}
	if !p.AtDefault("reissue") && p.On("reissue") != "same" {
		certificate += " as " + algorithmNames.Replace(p.On("reissue"))
	}
	return fmt.Sprintf(" (%s, %s)", p.On("group"), certificate)
}
