package analysis

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/table"
)

var axisHeadings = map[string]string{
	"rtt_ms": "rtt\nms", "loss_pct": "loss\n%", "repeat": "rep", "path_mtu": "path\nmtu", "mtu_probing": "mtu\nprobing",
	usual.WireAxis: "wire\ninstead",
}

// summaryMeasures picks the columns that the data call for, under headings
// narrow enough for a terminal, and says what they hold.
func (s *Study) summaryMeasures() (measures []measure, notes []string) {
	add := func(m measure, heading string) {
		m.Heading = heading
		measures = append(measures, m)
	}
	pick := func(name, heading string) {
		add(profileMeasures[slices.IndexFunc(profileMeasures, func(m measure) bool { return m.Name == name })], heading)
	}
	some := func(test func(*profile) bool) bool { return slices.ContainsFunc(s.profiles, test) }
	pick("requests", "n")
	if some(func(p *profile) bool { return !p.sendsNoRequest() }) {
		pick("p50_ms", "p50\nms")
		pick("p95_ms", "p95\nms")
		pick("p99_ms", "p99\nms")
		notes = append(notes, "Percentiles are of the time to first byte, over successes.")
	}
	if some(func(p *profile) bool { return p.ownClient() && !math.IsNaN(p.fromSYN.p50) }) {
		pick("p50_from_syn_ms", "p50\nSYN")
		pick("p95_from_syn_ms", "p95\nSYN")
		pick("p99_from_syn_ms", "p99\nSYN")
		notes = append(notes, "Those marked SYN count from the first SYN, in ms, and so leave out the client's start-up.")
	}
	if some(func(p *profile) bool { return p.sendsNoRequest() && p.hasTimes() }) {
		add(quantity("connection_ms", 1, func(p *profile) float64 {
			if !p.sendsNoRequest() {
				return math.NaN()
			}
			return medianTime(p)
		}), "conn.\nms")
		notes = append(notes, "Connection time is the median for a handshake with no request.")
	}
	pick("failures", "failed")
	if some(func(p *profile) bool { return p.shownStatus().Value >= http.StatusMultipleChoices }) {
		pick("status", "HTTP\nstatus")
	}
	if s.lossy() && some((*profile).timed) {
		pick("one_second_pct", "~1 s\n%")
		pick("one_second_predicted_pct", "pred.\n%")
		if some(func(p *profile) bool { return !math.IsNaN(p.predictedPct()) }) {
			notes = append(notes, "The share delayed by about 1 s stands beside its prediction, 1-(1-p)^2: the chance of losing the SYN or the SYN-ACK at loss p.")
		}
		notes = append(notes, s.predictionNotes()...)
	}
	if some((*profile).loaded) {
		pick("successes_per_second", "ok\n/s")
	}
	if some(func(p *profile) bool { return p.loaded() && math.IsNaN(p.throughput()) }) {
		notes = append(notes, rateNote)
	}
	if some(func(p *profile) bool { return p.load.Saturated != "" }) {
		add(quantity("client_cores", 2, func(p *profile) float64 { return p.load.ClientCores }), "client\ncores")
		add(quantity("server_cores", 2, func(p *profile) float64 { return p.load.ServerCores }), "server\ncores")
		add(word("saturated", func(p *profile) string { return p.load.Saturated }), "")
	}
	if s.payloadProfiles() != nil {
		pick("total_ms", "total\np50 ms")
	}
	if s.chainProfiles() != nil {
		pick("server_flight_bytes", "flight\nbytes")
		add(quantity("round_trips", 1, func(p *profile) float64 { return p.roundTrips }), "round\ntrips")
		notes = append(notes, "Round trips run from the first SYN to the first byte.")
	}
	// Operations and segments are an experiment each, and a terminal has room for one.
	if medians := s.handshakeOperations(); len(medians) > 0 && !s.lossy() {
		for _, name := range operationNames {
			add(quantity(name+"_us", 0, func(p *profile) float64 {
				if micros, timed := medians[p][name]; timed {
					return micros
				}
				return math.NaN()
			}), name+"\nµs")
		}
		notes = append(notes, "Operations are the medians of `openssl speed` for the row's group and certificate; the primitives table has all.")
	} else if len(s.primitives) == 0 && some(func(p *profile) bool { return p.sendsNoRequest() && len(p.payloadSegments) > 0 }) {
		pick("client_payload_segments", "client\nsegments")
		pick("server_payload_segments", "server\nsegments")
		notes = append(notes, "Segments are those with a payload, on a connection that lost nothing.")
	} else if len(s.primitives) > 0 {
		notes = append(notes, "The primitives table has the timings of cryptographic operations.")
	}
	return measures, notes
}

func (s *Study) summaryTable() *table.Table {
	if len(s.profiles) == 0 && len(s.primitives) > 0 {
		return s.primitivesTable()
	}
	var varying []axis
	var common []string
	for _, a := range s.axes(measureColumns(profileMeasures)) {
		switch values := valuesOn(a.key, s.profiles); {
		case allAtDefault(a.key, s.profiles):
		case len(values) == 1 && values[0] != "" && a.key != usual.WireAxis:
			common = append(common, a.Name+"="+values[0])
		case a.key == usual.WireAxis, len(values) > 1 && !slices.ContainsFunc(varying, func(shown axis) bool { return s.implies(shown, a) }):
			a.Heading = axisHeadings[a.key]
			varying = append(varying, a)
		}
	}
	measures, notes := s.summaryMeasures()
	t := s.tableOfProfiles(varying, measures)
	if trust := s.guardValidity(); trust.measured {
		t.Notes = slices.Insert(t.Notes, 0, trust.detail)
	}
	if len(common) > 0 {
		t.Notes = slices.Insert(t.Notes, 0, "Every row: "+strings.Join(common, ", ")+".")
	}
	if s.Measured() && len(notes) > 0 {
		t.Notes = slices.Insert(t.Notes, 0, strings.Join(notes, " "))
	}
	t.Headlines, t.Notes = s.headlines(), append(s.diagnosisNotes(), t.Notes...)
	return t
}

// implies reports whether an axis adds nothing to one that is shown: it only
// spells out a named TLS configuration, or it is a further axis that repeats it.
func (s *Study) implies(shown, other axis) bool {
	spellsOut := shown.key == "tls" && slices.Contains(tlsAxes, other.key)
	seen := map[string]string{}
	for _, p := range s.profiles {
		name, value := shown.value(p), other.value(p)
		if earlier, ok := seen[name]; ok && earlier != value || !spellsOut && name != value {
			return false
		}
		seen[name] = value
	}
	return !slices.Contains(fixedAxes, other.key)
}
