package analysis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

var postQuantum = regexp.MustCompile(`(?i)ml-?kem|ml-?dsa|slh-?dsa`)

// algorithmContrasts pairs profiles that differ only in group, or only in
// certificate. The baseline is the first classical one, or else the first.
func (s *Study) algorithmContrasts() (contrasts []contrast) {
	profiles := where(s.comparable(), func(p *profile) bool { return p.on("group") != "" && p.on("cert") != "" })
	for _, key := range []string{"group", "cert"} {
		for _, cell := range groupBy(s.axesBut([]string{"tls", key}), profiles) {
			baseline := cell[max(0, slices.IndexFunc(cell, func(p *profile) bool { return !postQuantum.MatchString(p.on(key)) }))]
			for _, p := range cell {
				if p.on(key) != baseline.on(key) {
					contrasts = append(contrasts, contrast{key, p, baseline})
				}
			}
		}
	}
	return contrasts
}

func (s *Study) matchedTable() *table.Table {
	contrasts := s.algorithmContrasts()
	t := s.experimentSheet(profilesOf(contrasts), nil, textColumns("compared", "algorithm", "baseline", "measure"),
		numberColumns(2, "baseline_p50_ms", "p50_ms"), estimateColumns(2, "difference", "_ms"))
	for _, c := range contrasts {
		times, measure := c.profile.times()
		baseline, _ := c.baseline.times()
		difference := c.difference()
		t.add(c.profile, flagIf(poolFlags(c.profiles()...), !difference.Bounded(), flagFewSamples), cellsOf(c.axis, c.profile.on(c.axis), c.baseline.on(c.axis),
			measure, stats.Percentile(baseline, 0.5), stats.Percentile(times, 0.5), difference)...)
	}
	return t.finish("Each profile's median, less that of one that differs only in its group or only in its certificate.", calmNote, withinRunNote)
}

// matchedFinding needs both kinds of pair, since setting the two apart is its
// point. A study of many certificates has no one pair that stands for the rest.
func (s *Study) matchedFinding() string {
	if s.chainProfiles() != nil {
		return ""
	}
	contrasts := s.algorithmContrasts()
	var sentences []string
	for _, kind := range [][2]string{{"group", "key exchange"}, {"cert", "certificate"}} {
		own := slices.DeleteFunc(slices.Clone(contrasts), func(c contrast) bool { return c.axis != kind[0] || !c.profile.succeeded() })
		if len(own) == 0 {
			return ""
		}
		c := own[len(own)-1]
		sentences = append(sentences, fmt.Sprintf("Changing only the %s, from %s to %s, changed the median by %s, for %s.", kind[1],
			c.baseline.on(c.axis), c.profile.on(c.axis), withInterval(c.difference(), "ms"), s.setting(c.profile, profilesOf(contrasts))))
	}
	if len(contrasts) > len(sentences) {
		sentences = append(sentences, fmt.Sprintf("The matched table has %s.", counted(len(contrasts)-len(sentences), "more pair")))
	}
	return strings.Join(sentences, " ")
}
