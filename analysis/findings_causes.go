package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/stats"
)

var causeWords = map[string]string{
	capture.CauseSYNLost:          "lost a SYN or SYN-ACK",
	capture.CauseServerDataLost:   "lost data from the server",
	capture.CauseClientDataLost:   "lost data from the client",
	capture.CauseACKLost:          "lost an ACK",
	capture.CauseCongestionWindow: "waited for the congestion window",
	capture.CauseDelayedACK:       "waited for a delayed ACK",
	capture.CauseServerBusy:       "waited for a busy server",
	capture.CauseHost:             "were held up by the lab's own host",
	capture.CauseMTUBlackHole:     "met an MTU black hole",
	capture.CauseConnectionReset:  "had their connection reset",
}

// leadingCause returns a class's commonest cause in words, with its requests and the class's.
func leadingCause(tallies map[causeKey]*tally, class string) (words string, part, whole int) {
	counts := map[string]int{}
	for key, found := range tallies {
		if key.class != class {
			continue
		}
		if whole += found.count; isSYNCause(key.cause) {
			key.cause = capture.CauseSYNLost
		}
		if causeWords[key.cause] != "" {
			counts[causeWords[key.cause]] += found.count
		}
	}
	words, _ = stats.Mode(counts)
	return words, counts[words], whole
}

func causeFinding(setting []*profile) string {
	tallies := pooledTallies(setting, causesOf)
	var clauses []string
	for _, class := range [][2]string{{classOneSecond, "the 1 s class"}, {classSubSecond, "the 100 to 900 ms class"}, {classRoundTrip, "the round-trip class"}} {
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
		if words, part, _ := leadingCause(p.causes, classNone); 2*part > p.requests {
			affected[words] = append(affected[words], p)
		}
	}
	var sentences []string
	for _, words := range slices.Sorted(maps.Keys(affected)) {
		sentences = append(sentences, fmt.Sprintf("In %s (%s), most requests %s, so that wait is part of the median.",
			profileCount(len(affected[words])), listed(valuesOn("tls", affected[words])), words))
	}
	return strings.Join(sentences, " ")
}
