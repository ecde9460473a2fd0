package analysis

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/table"
)

// summaryColumns picks from the profiles table, under headings narrow enough
// for the paper's grid to fit a terminal.
var summaryColumns = []struct{ name, heading string }{
	{"requests", "n"},
	{"p50_ms", "p50\nms"},
	{"p95_ms", "p95\nms"},
	{"p99_ms", "p99\nms"},
	{"failures", "failed"},
	{"one_second_pct", "~1 s\n%"},
	{"one_second_predicted_pct", "pred.\n%"},
}

var axisHeadings = map[string]string{"rtt_ms": "rtt\nms", "loss_pct": "loss\n%", "repeat": "rep"}

func (s *Study) summaryTable() *table.Table {
	var measures []measure
	for _, column := range summaryColumns {
		m := profileMeasures[slices.IndexFunc(profileMeasures, func(m measure) bool { return m.Name == column.name })]
		m.Heading = column.heading
		measures = append(measures, m)
	}
	var varying []axis
	var common []string
	for _, a := range s.axes(measureColumns(profileMeasures)) {
		switch values := valuesOn(a.key, s.profiles); {
		case len(values) == 1 && values[0] != "":
			common = append(common, a.Name+"="+values[0])
		case len(values) > 1 && !slices.ContainsFunc(varying, func(shown axis) bool { return s.implies(shown, a) }):
			a.Heading = axisHeadings[a.key]
			varying = append(varying, a)
		}
	}
	t := s.tableOfProfiles(varying, measures)
	if trust := s.guardValidity(); trust.measured {
		t.Notes = slices.Insert(t.Notes, 0, trust.detail)
	}
	if len(common) > 0 {
		t.Notes = slices.Insert(t.Notes, 0, "Every row: "+strings.Join(common, ", ")+".")
	}
	if s.Measured() {
		note := "Percentiles are of the time to first byte, over successes."
		if slices.ContainsFunc(s.profiles, func(p *profile) bool { return !p.dropsChosen() }) {
			note += " The share delayed by about 1 s stands beside its prediction, 1-(1-p)^2: the chance of losing the SYN or the SYN-ACK at loss p."
		}
		t.Notes = slices.Insert(t.Notes, 0, note)
	}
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
