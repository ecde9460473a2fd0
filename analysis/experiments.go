package analysis

import (
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/table"
)

// experiment is a question that some grids answer. Its table has rows only
// where the profiles' axes call for it; a grid's name decides nothing.
type experiment struct {
	// section is the report's section, and the name of its main table.
	section string
	finding func(*Study) string
	// everyday marks what a study of loss holds too, without being about it.
	everyday bool
}

// experiments lead in this order: the later ones are often a side axis of the earlier.
var experiments = []experiment{
	{"paths", (*Study).pathsFinding, false},
	{"load", (*Study).loadFinding, false},
	{"payload", (*Study).payloadFinding, false},
	{"chains", (*Study).chainsFinding, false},
	{"sessions", (*Study).sessionsFinding, false},
	{"primitives", (*Study).primitivesFinding, false},
	{"packetization", (*Study).packetizationFinding, false},
	{"stacks", (*Study).stacksFinding, true},
	{"matched", (*Study).matchedFinding, true},
}

// experimentFindings returns a finding for each experiment that the study holds, and its section.
func (s *Study) experimentFindings() (sections, findings []string) {
	for _, e := range experiments {
		if e.everyday && s.lossy() {
			continue
		}
		if finding := e.finding(s); finding != "" {
			sections, findings = append(sections, e.section), append(findings, finding)
		}
	}
	return sections, findings
}

// leadingSections are those that a report puts first. A study of loss leads with loss.
func (s *Study) leadingSections() []string {
	if s.lossy() {
		return nil
	}
	sections, _ := s.experimentFindings()
	return sections
}

func (s *Study) lossy() bool {
	return slices.ContainsFunc(s.profiles, func(p *profile) bool { return p.losesByChance() || p.dropsChosen() })
}

func (p *profile) atDefault(key string) bool { return usual.Is(key, p.on(key)) }

func (p *profile) loaded() bool { return !p.atDefault("workers") || !p.atDefault("rate") }

func (p *profile) keptAlive() bool { return p.on("session") == "kept-alive" }

func (p *profile) sendsNoRequest() bool { return p.on("response") == "none" }

// calm reports whether a profile ran a request at a time, at the least loss of its archive.
func (p *profile) calm() bool {
	loss := p.asked("loss_pct")
	return !p.loaded() && !p.dropsChosen() && (math.IsNaN(loss) || loss <= p.source.leastLoss)
}

// times returns the sorted times that stand for a profile's successes, and their name.
func (p *profile) times() (sorted []float64, measure string) {
	if p.sendsNoRequest() {
		return p.samples[phaseTotal], "connection"
	}
	return p.ttfb, "ttfb"
}

func (p *profile) hasTimes() bool {
	times, _ := p.times()
	return len(times) > 0
}

var measureWords = map[string]string{"connection": "connection time", "ttfb": "time to first byte"}

// allAtDefault reports whether a further axis says nothing about some profiles.
func allAtDefault(key string, profiles []*profile) bool {
	return !slices.ContainsFunc(profiles, func(p *profile) bool { return !p.atDefault(key) })
}

// experimentSheet starts a table of some profiles. Of the further axes it has
// those named, and those on which a profile leaves the default.
func (s *Study) experimentSheet(profiles []*profile, always []string, measured ...[]table.Column) *sheet {
	columns := slices.Concat(measured...)
	var axes []axis
	for _, a := range s.axes(columns) {
		if slices.Contains(always, a.key) || !allAtDefault(a.key, profiles) {
			a.AtDefault = false
			axes = append(axes, a)
		}
	}
	return newSheet(axes, columns)
}

// alongside returns the profiles that pass a test, with those that differ from one of them only on some axes.
func (s *Study) alongside(test func(*profile) bool, keys ...string) []*profile {
	axes, wanted := s.axesBut(append(slices.Clip(keys), usual.WireAxis)), map[string]bool{}
	for _, p := range where(s.profiles, test) {
		wanted[position(axes, p)] = true
	}
	if len(wanted) == 0 {
		return nil
	}
	return where(s.profiles, func(p *profile) bool { return wanted[position(axes, p)] })
}

// setting names a profile among others: its configuration, and its value on
// each axis that tells them apart, except those named.
func (s *Study) setting(p *profile, among []*profile, except ...string) string {
	var words []string
	for _, a := range s.axesBut(slices.Concat(tlsAxes, except, []string{usual.WireAxis})) {
		if value := a.value(p); value != "" && len(valuesOn(a.key, among)) > 1 {
			words = append(words, a.Name+"="+value)
		}
	}
	if words == nil {
		return p.configuration()
	}
	return p.configuration() + " (" + strings.Join(words, ", ") + ")"
}

// lastSeries returns profiles that differ only on some axes, for a finding to
// spell out: the longest such series, and of several the last in the plan,
// where grids put their post-quantum configuration.
func (s *Study) lastSeries(profiles []*profile, keys ...string) (series []*profile) {
	for _, group := range groupBy(s.axesBut(keys), profiles) {
		if len(group) >= len(series) {
			series = group
		}
	}
	return series
}

func (p *profile) rowFlags() []table.Flag { return slices.Concat(p.distrust, p.tailFlags()) }
