package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

const (
	verdictAgrees = "agrees"
	verdictHigher = "higher"
	verdictLower  = "lower"
	verdictTooFew = "too-few"

	basisPackets = "packets"
	basisTiming  = "timing"

	// verdictErrorRate is the chance that any row of a table wrongly disagrees.
	verdictErrorRate = 0.01
	// With fewer losses expected, agreement would mean nothing.
	fewestExpected = 5

	// A second loss among exposedPackets can carry a request out of the 1 s
	// class. Two losses among timedPackets (the ends of three flights, and their
	// repeats) can carry one in.
	exposedPackets = 30
	timedPackets   = 6
	// Beyond longestTimedRTTMS, a single timeout on data reaches the 1 s class.
	longestTimedRTTMS = 200
)

var flagTimingBlind = table.Flag{Name: "timing-unclear",
	Meaning: "there is no verdict, because the round trip is too long, or the median too unsteady or under load, for timing to single out a lost SYN."}

// synTest holds some profiles of one loss rate against 1-(1-p)^2.
type synTest struct {
	profiles       []*profile
	basis, verdict string
	hits, requests int
}

// testSYNLoss tests each pool whose losses are by chance at a known rate.
func testSYNLoss(pools [][]*profile) (tests []synTest) {
	for _, pool := range pools {
		if math.IsNaN(pooledPredictedPct(pool)) || !pool[0].timed() {
			continue
		}
		test := synTest{profiles: pool, basis: basisPackets,
			hits: sum(pool, func(p *profile) int { return p.synSeenLost }), requests: sum(pool, func(p *profile) int { return p.synSeen })}
		if test.requests < sum(pool, (*profile).classified) {
			test.basis, test.hits, test.requests = basisTiming, sum(pool, inClass(classOneSecond)), sum(pool, (*profile).classified)
		}
		tests = append(tests, test)
	}
	for i := range tests {
		tests[i].verdict = tests[i].decide(verdictErrorRate / float64(len(tests)))
	}
	return tests
}

func (t synTest) decide(alpha float64) string {
	_, loss := t.profiles[0].lossRange()
	predicted := t.profiles[0].predictedPct() / 100
	expected := predicted * float64(t.requests)
	higher, lower := stats.AtLeast(t.hits, t.requests, predicted) < alpha/2, stats.AtMost(t.hits, t.requests, predicted) < alpha/2
	hidden := false
	if t.basis == basisTiming {
		if slices.ContainsFunc(t.profiles, (*profile).timingUnclear) {
			return ""
		}
		failed := sum(t.profiles, inClass(classFailed))
		// A request that failed may or may not have lost its SYN.
		hidden = float64(failed) > expected/2 && loss > 0 || failed == t.requests
		higher = stats.AtLeast(t.hits, t.requests, predicted+stats.AtLeast(2, timedPackets, loss)) < alpha/2
		lower = stats.AtMost(t.hits+failed+sum(t.profiles, inClass(classLonger)), t.requests, predicted) < alpha/4 ||
			!hidden && stats.AtMost(t.hits, t.requests, predicted*math.Pow(1-loss, exposedPackets)) < alpha/4
	}
	switch {
	case higher:
		return verdictHigher
	case lower:
		return verdictLower
	case hidden || loss > 0 && expected < fewestExpected:
		return verdictTooFew
	}
	return verdictAgrees
}

// timingUnclear reports whether the 1 s class is no stand-in for a lost SYN.
// Once the median is itself delayed, a second's wait falls short of the class,
// and under load a queue can pass for one.
func (p *profile) timingUnclear() bool {
	return p.loaded() || p.asked("rtt_ms") > longestTimedRTTMS || p.median.Value-p.percentile(0.05) > 1000-oneSecondMS
}

func (t synTest) observed() stats.Estimate {
	return stats.Share(float64(t.hits), float64(t.requests)).Percent()
}

func (s *Study) pooledSYNTests() []synTest {
	return testSYNLoss(groupBy(s.axesBut(pooledAxes), where(s.profiles, (*profile).timed)))
}

func (s *Study) synTable() *table.Table {
	t := s.sheetBut(pooledAxes, numberColumns(0, "requests"), textColumns("basis"),
		estimateColumns(2, "observed", "_pct"), numberColumns(2, "predicted_pct"), textColumns("verdict"))
	tests := s.pooledSYNTests()
	for _, test := range tests {
		p := test.profiles[0]
		t.add(p, flagIf(poolFlags(test.profiles...), test.verdict == "", flagTimingBlind),
			cellsOf(test.requests, test.basis, test.observed(), p.predictedPct(), test.verdict)...)
	}
	notes := []string{
		"The prediction is 1-(1-p)^2: the chance of losing the SYN or the SYN-ACK at loss p. " + poolNote,
		fmt.Sprintf("The exact binomial tests share an error rate of 1%% among %s, so a row can agree though its own 95%% interval misses the prediction. "+
			"too-few means that under %d losses were expected, or that failures hide them.", counted(len(tests), "row"), fewestExpected),
	}
	if slices.ContainsFunc(tests, func(t synTest) bool { return t.basis == basisTiming }) {
		notes = append(notes, "On the basis of timing, the observed share is the 1 s class, and the verdict allows for second losses that move requests into and out of it.")
	}
	if slices.ContainsFunc(s.profiles, (*profile).dropsChosen) {
		notes = append(notes, "Profiles with a chosen drop are not tested, since their losses are not chance.")
	}
	if slices.ContainsFunc(s.profiles, (*profile).keptAlive) {
		notes = append(notes, "Kept-alive profiles are not tested, since their requests send no SYN.")
	}
	return t.finish(append(notes, s.predictionNotes()...)...)
}
