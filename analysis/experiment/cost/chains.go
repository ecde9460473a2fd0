// Package cost holds the questions of what a choice of algorithm, stack or path costs with no loss.
package cost

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/table"
)

// Chains asks which certificate chains cost a round trip.
var Chains = question.Question{
	ID: "chains", Heading: "Certificate chains",
	Sentence: "A server's flight that outgrows the initial congestion window waits for an acknowledgement, which costs a round trip with no loss at all.",
	Tables:   []question.Table{{Name: "chains", Build: chainsTable, Title: "Flights and round trips"}},
	Figures:  []figure.Maker{chainsFigure},
	Finding:  chainsFinding, Rank: 4,
}

// fewestCertificates make a study of certificates; two are just classical and post-quantum.
const fewestCertificates = 3

// ChainProfiles are those whose round trips can be counted, if the study varies
// what decides whether a flight fits the window.
func ChainProfiles(s *study.Study) []*study.Profile {
	profiles := lists.Where(s.Profiles, func(p *study.Profile) bool {
		return p.Calm() && !p.KeptAlive() && p.Asked("rtt_ms") > 0 && !math.IsNaN(p.RoundTrips)
	})
	certs := study.ValuesOn("cert", profiles)
	hasChain := slices.ContainsFunc(certs, func(cert string) bool { return strings.Contains(cert, "+") })
	if len(study.ValuesOn("initcwnd", profiles)) > 1 || len(certs) >= fewestCertificates || hasChain && len(certs) > 1 {
		return profiles
	}
	return nil
}

func chainsTable(s *study.Study) *table.Table {
	profiles := ChainProfiles(s)
	t := sheet.For(s, profiles, []string{"initcwnd"}, sheet.Numbers(0, "server_flight_bytes", "server_payload_segments"),
		sheet.Estimate(1, "p50", "_ms"), sheet.Numbers(2, "round_trips"), sheet.Text("basis", "cause"), sheet.Numbers(0, "cause_pct"))
	for _, p := range profiles {
		cause, share := p.UsualCause()
		basis := study.BasisPackets
		if math.IsNaN(p.CountedTrips) {
			basis = study.BasisTiming
		}
		t.Add(p, sheet.Distrust(p), p.FlightBytes, p.PayloadSegments, p.Median, p.RoundTrips, basis, cause, share)
	}
	return t.Finish("Round trips run from the first SYN to the first byte, and are the median count that the packets show. A fresh connection needs three: TCP, TLS and the request. "+
		"On the basis of timing they are the median time over rtt_ms, to which the hosts' own work adds a fraction.",
		"The cause is the commonest largest wait. The flight runs from ServerHello to Finished; segments are those of the whole connection.")
}

// chainsFinding goes by the longest path, where a round trip stands out from the hosts' work.
func chainsFinding(s *study.Study) string {
	profiles := ChainProfiles(s)
	if len(profiles) == 0 {
		return ""
	}
	longest := slices.MaxFunc(profiles, study.ByAsked("rtt_ms")).On("rtt_ms")
	profiles = lists.Where(profiles, func(p *study.Profile) bool { return p.On("rtt_ms") == longest })
	sentences := []string{fmt.Sprintf("At an RTT of %s ms:", longest)}
	for _, window := range study.GroupBy([]string{"initcwnd"}, profiles) {
		waiting := lists.Where(window, func(p *study.Profile) bool {
			commonest, _ := p.UsualCause()
			return commonest == cause.CongestionWindow
		})
		rest := lists.Where(window, func(p *study.Profile) bool { return !slices.Contains(waiting, p) })
		opening := "With initcwnd " + cmp.Or(window[0].On("initcwnd"), axis.Absent("initcwnd"))
		if len(sentences) == 1 {
			opening = "w" + opening[1:]
		}
		if len(waiting) == 0 {
			sentences = append(sentences, fmt.Sprintf("%s, no profile usually waited for the congestion window, and the first byte took %s round trips.", opening, roundTripSpan(rest)))
			continue
		}
		sentence := fmt.Sprintf("%s, %s waited for the congestion window, and took %s round trips to the first byte", opening, english.Listed(english.Configurations(waiting)), roundTripSpan(waiting))
		if len(rest) > 0 {
			sentence += fmt.Sprintf(", against %s for the other %s", roundTripSpan(rest), english.Profiles(len(rest)))
		}
		sentences = append(sentences, sentence+".")
	}
	return strings.Join(sentences, " ")
}

func roundTripSpan(profiles []*study.Profile) string {
	return english.Span("%.1f", lists.Map(profiles, func(p *study.Profile) float64 { return p.RoundTrips }))
}

// chainsFigure draws the longest path, where a round trip stands out from the hosts' work.
func chainsFigure(s *figure.Tables) *figure.Figure {
	v := s.View("chains", "round_trips")
	if len(v.Rows) == 0 {
		return nil
	}
	longest := figure.Target{figure.RTT: slices.Max(v.Numbers(figure.RTT)), figure.MTU: figure.PaperPath[figure.MTU]}
	v = v.ShowingUpTo(24, longest, "initcwnd").Thinned(4, "initcwnd")
	parts := []figure.Part{{Name: "Usually fits the congestion window", Colour: figure.PartColours[1]}, {Name: "Usually waits for the congestion window", Colour: figure.PartColours[4]}}
	c := chart.Chart{Legend: figure.PartKeys(parts), Columns: 1}
	for _, window := range v.Levels("initcwnd") {
		rows := slices.Clone(v.With("initcwnd", window).Rows)
		slices.SortStableFunc(rows, func(a, b table.Record) int {
			return cmp.Compare(a.Float("server_flight_bytes"), b.Float("server_flight_bytes"))
		})
		var bars []figure.Bar
		for _, r := range rows {
			flight := r.Float("server_flight_bytes")
			b := figure.Bar{Name: r.Text(figure.TLS) + figure.When(figure.Known(flight), " ("+figure.Rounded(flight/1000)+" kB)"), Values: []float64{r.Float("round_trips"), 0}}
			if r.Text("cause") == cause.CongestionWindow {
				slices.Reverse(b.Values)
			}
			bars = append(bars, b)
		}
		x := chart.Counts("Round trips from the first SYN to the first byte", v.Numbers("round_trips")...)
		c.Panels = append(c.Panels, figure.StackedBars(figure.When(window != "", "Initial window of "+window+" segments"), x, parts, bars, figure.Rounded))
	}
	return &figure.Figure{Name: "chains", Title: "Round trips by certificate chain", Chart: c, Caption: v.Caption(
		"The median number of round trips from the first SYN to the first byte. A fresh connection needs three. Brackets give the size of the server's flight.")}
}
