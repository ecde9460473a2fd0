package lossmap

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/pqlab/pqlab/archive"
)

// How many trials a loss map makes.
const (
	// Most requests lose nothing, so one stray pause among these weighs heavily.
	cleanTrials = 300
	// Each single loss is repeated this often, to average over the kernel's timer jitter.
	singleRepeats = 24
	// Long exchanges repeat each single loss less, down to leastRepeats.
	mostSingleTrials, leastRepeats = 1200, 3
)

// multipleTrials holds the trials with two losses, with three, and so on. They
// thin out as those patterns grow rare: at 2% loss, seven or more hit about one
// request in 50,000.
var multipleTrials = []int{700, 350, 160, 80, 40}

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

// singleLosses tries each of the first span packets equally often.
func singleLosses(span, mostRepeats int) (trials []archive.Trial) {
	for range min(max(mostSingleTrials/span, leastRepeats), mostRepeats) {
		for place := range span {
			trials = append(trials, archive.Trial{Lose: []int{place + 1}})
		}
	}
	return trials
}

// multipleLosses draws sets of places evenly. Pairs are dealt from a shuffled
// deck, so that each is tried before any is tried again.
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
