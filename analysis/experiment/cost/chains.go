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
	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/table"
)

// Chains asks which certificate chains cost a round trip.
var Chains = question.Question{
	ID: "chains", Heading: "Certificate chains",
	Sentence: "A server's flight that outgrows the initial congestion window waits for an acknowledgement, which costs a round trip with no loss at all. " +
		"QUIC has a nearer bound too, the amplification limit: three times what the client has sent.",
	Tables:  []question.Table{{Name: "chains", Build: chainsTable, Title: "Flights and round trips"}},
	Figures: []figure.Maker{chainsFigure},
	Finding: chainsFinding, Rank: 4,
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
	words := english.Terms(profiles...)
	t := sheet.For(s, profiles, []string{figure.When(words != terms.QUIC, "initcwnd")}, sheet.Numbers(0, "server_flight_bytes", "server_payload_segments"),
		sheet.Estimate(1, "p50", "_ms"), sheet.Numbers(2, "round_trips"), sheet.Text("basis", "cause"), sheet.Numbers(0, "cause_pct"))
	for _, p := range profiles {
		cause, share := p.UsualCause()
		basis := study.BasisPackets
		if math.IsNaN(p.CountedTrips) {
			basis = study.BasisTiming
		}
		t.Add(p, sheet.Distrust(p), p.FlightBytes, p.PayloadSegments, p.Median, p.RoundTrips, basis, cause, share)
	}
	notes := []string{words.Fill("Round trips run from the first $opening to the first byte, and are the median count that the packets show. ") + freshTrips[words] + " " +
		"On the basis of timing they are the median time over rtt_ms, to which the hosts' own work adds a fraction.",
		words.Fill("The cause is the commonest largest wait. The flight runs from ServerHello to Finished; $packets are those of the whole connection.")}
	return t.Finish(append(notes, english.DatagramNotes(s)...)...)
}

var freshTrips = map[terms.Words]string{
	terms.TCP:  "A fresh connection needs three: TCP, TLS and the request.",
	terms.QUIC: "A fresh connection needs two: the handshake and the request.",
	terms.Both: "A fresh connection needs three on TCP, and two on QUIC.",
}

// limit is a wait that a large flight meets, and what a sentence calls it.
type limit struct{ cause, name string }

var limits = []limit{{cause.CongestionWindow, "the congestion window"}, {cause.AmplificationLimit, "the amplification limit"}}

// chainsFinding goes by the longest path, where a round trip stands out from the hosts' work.
func chainsFinding(s *study.Study) string {
	profiles := ChainProfiles(s)
	if len(profiles) == 0 {
		return ""
	}
	longest := slices.MaxFunc(profiles, study.ByAsked("rtt_ms")).On("rtt_ms")
	profiles = lists.Where(profiles, func(p *study.Profile) bool { return p.On("rtt_ms") == longest })
	sentences := []string{fmt.Sprintf("At an RTT of %s ms:", longest)}
	for _, window := range study.GroupBy([]string{"transport", "initcwnd", "retry"}, profiles) {
		opening, bounds := "With initcwnd "+cmp.Or(window[0].On("initcwnd"), axis.Absent("initcwnd")), limits[0].name
		if window[0].QUIC() {
			opening, bounds = "With QUIC"+figure.When(!window[0].AtDefault("retry"), " and Retry"), bounds+" or "+limits[1].name
		} else if s.Any((*study.Profile).QUIC) {
			opening += " on TCP"
		}
		if len(sentences) == 1 {
			opening = "w" + opening[1:]
		}
		var clauses []string
		rest := window
		for _, limit := range limits {
			waits := func(p *study.Profile) bool { commonest, _ := p.UsualCause(); return commonest == limit.cause }
			if waiting := lists.Where(window, waits); len(waiting) > 0 {
				rest = slices.DeleteFunc(slices.Clone(rest), waits)
				clauses = append(clauses, fmt.Sprintf("%s waited for %s, and took %s round trips to the first byte", english.Listed(english.Configurations(waiting)), limit.name, roundTripSpan(waiting)))
			}
		}
		if len(clauses) == 0 {
			sentences = append(sentences, fmt.Sprintf("%s, no profile usually waited for %s, and the first byte took %s round trips.", opening, bounds, roundTripSpan(rest)))
			continue
		}
		sentence := opening + ", " + strings.Join(clauses, "; ")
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
	v = v.ShowingUpTo(24, longest, "transport", "initcwnd")
	words, quic := v.Terms(), v.With("transport", axis.QUIC)
	v = v.Where(func(r table.Record) bool { return r.Text("transport") != axis.QUIC }).Thinned(4, "initcwnd")
	windows := lists.Map(v.Levels("initcwnd"), func(window string) figure.View { return v.With("initcwnd", window) })
	windows, v.Rows = append(windows, quic.Split("transport")...), slices.Concat(v.Rows, quic.Rows)
	parts := []figure.Part{{Name: "Usually fits the congestion window", Colour: figure.PartColours[1]}, {Name: "Usually waits for the congestion window", Colour: figure.PartColours[4]}}
	if words != terms.TCP {
		parts[0].Name = "Usually waits for neither"
		parts = append(parts, figure.Part{Name: "Usually waits at the amplification limit", Colour: figure.PartColours[3]})
	}
	c := chart.Chart{Legend: figure.PartKeys(parts), Columns: 1}
	for _, window := range windows {
		rows := slices.Clone(window.Rows)
		slices.SortStableFunc(rows, func(a, b table.Record) int {
			return cmp.Compare(a.Float("server_flight_bytes"), b.Float("server_flight_bytes"))
		})
		var bars []figure.Bar
		for _, r := range rows {
			flight := r.Float("server_flight_bytes")
			b := figure.Bar{Name: r.Text(figure.TLS) + figure.When(figure.Known(flight), " ("+figure.Rounded(flight/1000)+" kB)"), Values: make([]float64, len(parts))}
			b.Values[1+slices.IndexFunc(limits[:len(parts)-1], func(l limit) bool { return l.cause == r.Text("cause") })] = r.Float("round_trips")
			bars = append(bars, b)
		}
		x := chart.Counts(window.Terms().Fill("Round trips from the first $opening to the first byte"), v.Numbers("round_trips")...)
		title := figure.When(figure.Known(window.Number("initcwnd")), "Initial window of "+window.Text("initcwnd")+" segments")
		if words != terms.TCP {
			title = window.Terms().Transport + figure.When(title != "", ": "+strings.ToLower(title))
		}
		c.Panels = append(c.Panels, figure.StackedBars(title, x, parts, bars, figure.Rounded))
	}
	return &figure.Figure{Name: "chains", Title: "Round trips by certificate chain", Chart: c, Caption: v.Caption(
		words.Fill("The median number of round trips from the first $opening to the first byte."), freshTrips[words], "Brackets give the size of the server's flight.")}
}
