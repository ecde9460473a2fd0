package study

import (
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
)

// The verdicts and bases of a SYNTest, and its limits.
const (
	VerdictAgrees = "agrees"
	VerdictHigher = "higher"
	VerdictLower  = "lower"
	VerdictTooFew = "too-few"

	BasisPackets = "packets"
	BasisTiming  = "timing"

	// verdictErrorRate is the chance that any row of a table wrongly disagrees.
	verdictErrorRate = 0.01
	// With fewer losses expected, agreement would mean nothing.
	FewestExpected = 5

	// A second loss among exposedPackets can carry a request out of the 1 s
	// class. Two losses among timedPackets (the ends of three flights, and their
	// repeats) can carry one in.
	exposedPackets = 30
	timedPackets   = 6
	// Beyond longestTimedRTTMS, a single timeout on data reaches the 1 s class.
	longestTimedRTTMS = 200
)

// SYNTest holds some profiles of one loss rate against 1-(1-p)^2.
type SYNTest struct {
	Profiles []*Profile
	// counted leaves out those that met another's losses.
	counted        []*Profile
	Basis, Verdict string
	Hits, Requests int
}

// JudgeSYNLoss tests each pool whose losses are by chance at a known rate.
func JudgeSYNLoss(pools [][]*Profile) (tests []SYNTest) {
	for _, pool := range pools {
		if math.IsNaN(PooledPredictedPct(pool)) || !pool[0].Timed() {
			continue
		}
		test := SYNTest{Profiles: pool, counted: onePerDraws(pool), Basis: BasisPackets}
		pool = test.counted
		test.Hits, test.Requests = lists.Sum(pool, func(p *Profile) int { return p.synSeenLost }), lists.Sum(pool, func(p *Profile) int { return p.synSeen })
		if test.Requests < lists.Sum(pool, (*Profile).Classified) {
			test.Basis, test.Hits, test.Requests = BasisTiming, lists.Sum(pool, InClass(ClassOneSecond)), lists.Sum(pool, (*Profile).Classified)
		}
		tests = append(tests, test)
	}
	for i := range tests {
		tests[i].Verdict = tests[i].decide(verdictErrorRate / float64(len(tests)))
	}
	return tests
}

func (t SYNTest) decide(alpha float64) string {
	_, loss := t.Profiles[0].lossRange()
	predicted := t.Profiles[0].PredictedPct() / 100
	expected := predicted * float64(t.Requests)
	higher, lower := stats.AtLeast(t.Hits, t.Requests, predicted) < alpha/2, stats.AtMost(t.Hits, t.Requests, predicted) < alpha/2
	hidden := false
	if t.Basis == BasisTiming {
		if slices.ContainsFunc(t.counted, (*Profile).timingUnclear) {
			return ""
		}
		failed := lists.Sum(t.counted, (*Profile).Failures)
		// A request that failed may or may not have lost its SYN.
		hidden = float64(failed) > expected/2 && loss > 0 || failed == t.Requests
		higher = stats.AtLeast(t.Hits, t.Requests, predicted+stats.AtLeast(2, timedPackets, loss)) < alpha/2
		lower = stats.AtMost(t.Hits+failed+lists.Sum(t.counted, InClass(ClassLonger)), t.Requests, predicted) < alpha/4 ||
			!hidden && stats.AtMost(t.Hits, t.Requests, predicted*math.Pow(1-loss, exposedPackets)) < alpha/4
	}
	switch {
	case higher:
		return VerdictHigher
	case lower:
		return VerdictLower
	case hidden || loss > 0 && expected < FewestExpected:
		return VerdictTooFew
	}
	return VerdictAgrees
}

// timingUnclear reports whether the 1 s class is no stand-in for a lost SYN.
// Once the median is itself delayed, a second's wait falls short of the class,
// and under load a queue can pass for one.
func (p *Profile) timingUnclear() bool {
	return p.Loaded() || p.Asked("rtt_ms") > longestTimedRTTMS || p.Median.Value-p.Percentile(0.05) > 1000-oneSecondMS
}

// Observed is the share that lost a SYN or SYN-ACK, in percent.
func (t SYNTest) Observed() stats.Estimate {
	return stats.Share(float64(t.Hits), float64(t.Requests)).Percent()
}

// PooledSYNTests tests each pool of the study's timed profiles.
func (s *Study) PooledSYNTests() []SYNTest {
	return JudgeSYNLoss(GroupBy(s.AxesBut(axis.Columns(axis.Pooled)...), lists.Where(s.Profiles, (*Profile).Timed)))
}
