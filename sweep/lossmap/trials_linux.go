package lossmap

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/pqlab/pqlab/archive"
)

// How many trials a loss map makes.
const (
	// A few requests without loss show how many packets there are to lose.
	pilotTrials = 12
	// Most requests lose nothing, so one stray pause among these weighs heavily.
	cleanTrials = 160
	// Each single loss is tried firstRepeats times, and then as often as it takes to know
	// its mean cost within tightEnough ms, but no more than mostRepeats times.
	firstRepeats, mostRepeats, tightEnough = 6, 24, 2.0
	// Long exchanges repeat each single loss less, down to leastRepeats.
	mostSingleTrials, leastRepeats = 1200, 3
	// tailMS is the least delay that counts towards the tail.
	tailMS = 100
)

// multipleTrials holds the trials with two losses, before they are thinned, with three,
// and so on. They grow fewer as those patterns grow rare: at 2% loss, seven or more
// hit about one request in 50,000.
var multipleTrials = []int{700, 280, 100, 40, 24}

// mostPackets is the longest exchange among some trials. Failures do not count,
// since they go on retransmitting until the timeout.
func mostPackets(trials []archive.Trial) (most int) {
	for _, trial := range trials {
		if trial.TTFB.Known {
			most = max(most, trial.Packets)
		}
	}
	return most
}

// singles holds the times of the trials that lost one packet, by its place. Place 0 has those that lost none.
type singles map[int][]float64

// singlesAmong counts a failure as the timeout.
func singlesAmong(m *archive.LossMap) singles {
	s := singles{}
	for _, trial := range m.Trials {
		if len(trial.Lose) <= 1 {
			place := slices.Max(append([]int{0}, trial.Lose...))
			s[place] = append(s[place], cmp.Or(trial.TTFB.Value, m.Timeout))
		}
	}
	return s
}

// cost is what losing a place added, in ms. Until that is known, it is a second for the two packets that open a connection.
func (s singles) cost(place int) float64 {
	switch {
	case len(s[place]) > 0:
		return stat.Mean(s[place], nil) - stat.Mean(s[0], nil)
	case place <= 2:
		return 1000
	}
	return 0
}

// lacking lists the trials that bring each of the first span places to so many repeats, or more where its time varies.
func (s singles) lacking(span, repeats int) (trials []archive.Trial) {
	affordable := max(mostSingleTrials/span, leastRepeats)
	for place := 1; place <= span; place++ {
		wanted := repeats
		if len(s[place]) > 1 {
			wanted = max(wanted, int(min(stat.Variance(s[place], nil)/(tightEnough*tightEnough), mostRepeats)))
		}
		// So near the edge of a class, a fraction of a millisecond decides which side a trial is on.
		if math.Abs(s.cost(place)-tailMS) < 2*tightEnough {
			wanted = mostRepeats
		}
		for range min(wanted, affordable) - len(s[place]) {
			trials = append(trials, archive.Trial{Lose: []int{place}})
		}
	}
	return trials
}

// weighSingles makes every place count alike, however often it was tried.
func weighSingles(m *archive.LossMap) {
	s := singlesAmong(m)
	for i, trial := range m.Trials {
		if len(trial.Lose) == 1 {
			m.Trials[i].Weight = 1 / float64(len(s[trial.Lose[0]]))
		}
	}
}

// thinned keeps every trial with a loss that alone reaches the tail. Of the milder ones,
// it keeps one in two or three, and weighs them up by as much.
func (s singles) thinned(trials []archive.Trial) (kept []archive.Trial) {
	const noticeableMS = 10
	seen := map[int]int{}
	for _, trial := range trials {
		every := 3
		for _, place := range trial.Lose {
			if cost := s.cost(place); cost >= tailMS {
				every = 1
			} else if cost >= noticeableMS {
				every = min(every, 2)
			}
		}
		if seen[every]++; seen[every]%every == 0 {
			trial.Weight = float64(every)
			kept = append(kept, trial)
		}
	}
	return kept
}

// dealt cuts trials into batches of at most a size and about a time, in ms. The slowest come first,
// so that the last to start are the first to end, and no timeout is left for the end.
func (s singles) dealt(random *rand.Rand, trials []archive.Trial, size int, ms float64) (batches [][]archive.Trial) {
	const closing = 1.5 // a request's whole time, over that to its first byte
	var clean, filled float64
	if len(s[0]) > 0 {
		clean = closing * stat.Mean(s[0], nil)
	}
	expected := func(trial archive.Trial) float64 {
		sum := clean
		for _, place := range trial.Lose {
			sum += s.cost(place)
		}
		return sum
	}
	random.Shuffle(len(trials), func(a, b int) { trials[a], trials[b] = trials[b], trials[a] })
	slices.SortStableFunc(trials, func(a, b archive.Trial) int { return cmp.Compare(expected(b), expected(a)) })
	for _, trial := range trials {
		if last := len(batches) - 1; last < 0 || len(batches[last]) == size || filled+expected(trial) > max(ms, 6*clean) {
			batches, filled = append(batches, nil), 0
		}
		batches[len(batches)-1], filled = append(batches[len(batches)-1], trial), filled+expected(trial)
	}
	return batches
}

// multipleLosses draws sets of places evenly. Pairs are dealt from a shuffled
// deck, so that each is drawn before any is drawn again.
func multipleLosses(random *rand.Rand, losses, span, count int) []archive.Trial {
	const mostDealt = 100
	var deck [][]int
	trials := make([]archive.Trial, count)
	for i := range trials {
		places := random.Perm(span)[:losses]
		if losses == 2 && span <= mostDealt {
			if len(deck) == 0 {
				deck = combin.Combinations(span, losses)
				random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
			}
			places, deck = deck[0], deck[1:]
		}
		for _, place := range slices.Sorted(slices.Values(places)) {
			trials[i].Lose = append(trials[i].Lose, place+1)
		}
	}
	return trials
}
