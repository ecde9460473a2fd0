package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// fewestCertificates make a study of certificates; two are just classical and post-quantum.
const fewestCertificates = 3

// chainProfiles are those whose round trips can be counted, if the study varies
// what decides whether a flight fits the window.
func (s *Study) chainProfiles() []*profile {
	profiles := where(s.profiles, func(p *profile) bool {
		return p.calm() && !p.keptAlive() && p.asked("rtt_ms") > 0 && !math.IsNaN(p.roundTrips)
	})
	certs := valuesOn("cert", profiles)
	hasChain := slices.ContainsFunc(certs, func(cert string) bool { return strings.Contains(cert, "+") })
	if len(valuesOn("initcwnd", profiles)) > 1 || len(certs) >= fewestCertificates || hasChain && len(certs) > 1 {
		return profiles
	}
	return nil
}

// usualCause is the commonest largest wait, or none, with its share of the requests that have a cause.
func (p *profile) usualCause() (cause string, sharePct float64) {
	counts, all := map[string]int{}, 0
	for key, found := range p.causes {
		counts[key.cause] += found.count
		all += found.count
	}
	cause, _ = stats.Mode(counts)
	return cause, percent(counts[cause], all)
}

func (s *Study) chainsTable() *table.Table {
	profiles := s.chainProfiles()
	t := s.experimentSheet(profiles, []string{"initcwnd"}, numberColumns(0, "server_flight_bytes", "server_payload_segments"),
		estimateColumns(1, "p50", "_ms"), numberColumns(2, "round_trips"), textColumns("basis", "cause"), numberColumns(0, "cause_pct"))
	for _, p := range profiles {
		cause, share := p.usualCause()
		basis := basisPackets
		if math.IsNaN(p.countedTrips) {
			basis = basisTiming
		}
		t.add(p, p.distrust, cellsOf(modeCell(p.flightBytes), modeCell(p.payloadSegments), p.median, p.roundTrips, basis, cause, share)...)
	}
	return t.finish("Round trips run from the first SYN to the first byte, and are the median count that the packets show. A fresh connection needs three: TCP, TLS and the request. "+
		"On the basis of timing they are the median time over rtt_ms, to which the hosts' own work adds a fraction.",
		"The cause is the commonest largest wait. The flight runs from ServerHello to Finished; segments are those of the whole connection.")
}

// chainsFinding goes by the longest path, where a round trip stands out from the hosts' work.
func (s *Study) chainsFinding() string {
	profiles := s.chainProfiles()
	if len(profiles) == 0 {
		return ""
	}
	longest := slices.MaxFunc(profiles, func(a, b *profile) int { return cmp.Compare(a.asked("rtt_ms"), b.asked("rtt_ms")) }).on("rtt_ms")
	profiles = where(profiles, func(p *profile) bool { return p.on("rtt_ms") == longest })
	sentences := []string{fmt.Sprintf("At an RTT of %s ms:", longest)}
	for _, window := range groupBy([]axis{{key: "initcwnd"}}, profiles) {
		waiting := where(window, func(p *profile) bool {
			cause, _ := p.usualCause()
			return cause == capture.CauseCongestionWindow
		})
		rest := where(window, func(p *profile) bool { return !slices.Contains(waiting, p) })
		opening := "With initcwnd " + cmp.Or(window[0].on("initcwnd"), absentMeans["initcwnd"])
		if len(sentences) == 1 {
			opening = "w" + opening[1:]
		}
		if len(waiting) == 0 {
			sentences = append(sentences, fmt.Sprintf("%s, no profile usually waited for the congestion window, and the first byte took %s round trips.", opening, roundTripSpan(rest)))
			continue
		}
		sentence := fmt.Sprintf("%s, %s waited for the congestion window, and took %s round trips to the first byte", opening, listed(namesOf(waiting, (*profile).configuration)), roundTripSpan(waiting))
		if len(rest) > 0 {
			sentence += fmt.Sprintf(", against %s for the other %s", roundTripSpan(rest), profileCount(len(rest)))
		}
		sentences = append(sentences, sentence+".")
	}
	return strings.Join(sentences, " ")
}

func roundTripSpan(profiles []*profile) string {
	least, most := math.Inf(1), 0.0
	for _, p := range profiles {
		least, most = min(least, p.roundTrips), max(most, p.roundTrips)
	}
	return span("%.1f", least, most)
}
