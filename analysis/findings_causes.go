package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/stats"
)

var knownCauseWords = map[string]string{
	capture.CauseNone:             "had no wait in their packets",
	capture.CauseUnknown:          "had a wait that the packets cannot explain",
	capture.CauseSYNLost:          "lost a SYN or SYN-ACK",
	capture.CauseSYNACKLost:       "lost a SYN or SYN-ACK",
	capture.CauseServerDataLost:   "lost data from the server",
	capture.CauseClientDataLost:   "lost data from the client",
	capture.CauseACKLost:          "lost an ACK",
	capture.CauseCongestionWindow: "waited for the congestion window",
	capture.CauseReceiveWindow:    "waited for the receive window",
	capture.CauseDelayedACK:       "waited for a delayed ACK",
	capture.CauseServerBusy:       "waited for a busy server",
	capture.CauseHost:             "were held up by the lab's own host",
	capture.CausePathDelay:        "were delayed on the path",
	capture.CausePathMTU:          "had to learn the path's MTU",
	capture.CauseMTUBlackHole:     "met an MTU black hole",
	capture.CauseConnectionReset:  "had their connection reset",
}

// causeWords has words for any cause, so that a new one is never left out.
func causeWords(cause string) string { return cmp.Or(knownCauseWords[cause], "had the cause "+cause) }

// namesWait is false for the causes that say nothing of what held a request up.
func namesWait(cause string) bool {
	return cause != "" && cause != capture.CauseNone && cause != capture.CauseUnknown
}

// leadingCause returns a class's commonest cause in words, with its requests and the class's.
func leadingCause(tallies map[causeKey]*tally, class string) (words string, part, whole int) {
	counts := map[string]int{}
	for key, found := range tallies {
		if key.class == class {
			whole += found.count
			counts[causeWords(key.cause)] += found.count
		}
	}
	words, _ = stats.Mode(counts)
	return words, counts[words], whole
}

func causeFinding(setting []*profile) string {
	tallies := pooledTallies(setting, causesOf)
	var clauses []string
	for _, class := range [][2]string{
		{classLonger, "the class over 1.6 s"}, {classOneSecond, "the 1 s class"}, {classSubSecond, "the 100 to 900 ms class"}, {classRoundTrip, "the round-trip class"},
	} {
		if words, part, whole := leadingCause(tallies, class[0]); part > 0 {
			clauses = append(clauses, fmt.Sprintf("%s of %s %s (%s of %s)", shareOf(part, whole), class[1], words, thousands(part), thousands(whole)))
		}
	}
	if clauses == nil {
		return ""
	}
	return "By each request's largest wait in the packets, " + strings.Join(clauses, "; ") + "."
}

// standingWaitFinding names a wait that is in the median, and so in no delay class.
func standingWaitFinding(setting []*profile) string {
	affected := map[string][]*profile{}
	for _, p := range setting {
		for key, found := range p.causes {
			if words := causeWords(key.cause); key.class == classNone && namesWait(key.cause) && 2*found.count > p.requests {
				affected[words] = append(affected[words], p)
			}
		}
	}
	var sentences []string
	for _, words := range slices.Sorted(maps.Keys(affected)) {
		sentences = append(sentences, fmt.Sprintf("In %s (%s), most requests %s, so that wait is part of the median.",
			profileCount(len(affected[words])), listed(namesOf(affected[words], (*profile).configuration)), words))
	}
	return strings.Join(sentences, " ")
}
