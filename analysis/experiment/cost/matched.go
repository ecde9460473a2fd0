package cost

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/table"
)

// Matched asks what the group costs apart from the certificate.
var Matched = question.Question{
	ID: "matched", Heading: "Key exchange and authentication",
	Sentence: "Pairs that differ only in their group, or only in their certificate, so that each change is priced alone.",
	Tables:   []question.Table{{Name: "matched", Build: matchedTable, Title: "Matched differences"}},
	Finding:  matchedFinding, Rank: 9, Everyday: true,
}

// algorithmContrasts pairs profiles that differ only in group, or only in
// certificate. The baseline is the first classical one, or else the first.
func algorithmContrasts(s *study.Study) (contrasts []contrast) {
	profiles := lists.Where(comparable(s), func(p *study.Profile) bool { return p.On("group") != "" && p.On("cert") != "" })
	for _, key := range []string{"group", "cert"} {
		for _, cell := range study.GroupBy(s.AxesBut("tls", key), profiles) {
			baseline := cell[max(0, slices.IndexFunc(cell, func(p *study.Profile) bool { return !study.PostQuantum.MatchString(p.On(key)) }))]
			for _, p := range cell {
				if p.On(key) != baseline.On(key) {
					contrasts = append(contrasts, contrast{key, p, baseline})
				}
			}
		}
	}
	return contrasts
}

func matchedTable(s *study.Study) *table.Table {
	contrasts := algorithmContrasts(s)
	t := sheet.For(s, profilesOf(contrasts), nil, sheet.Text("compared", "algorithm", "baseline", "measure"),
		sheet.Numbers(2, "baseline_p50_ms", "p50_ms"), sheet.Estimate(2, "difference", "_ms"))
	for _, c := range contrasts {
		difference := c.difference()
		t.Add(c.profile, sheet.FlagIf(sheet.PoolFlags(c.profiles()...), !difference.Bounded(), sheet.FewSamples), c.axis, c.profile.On(c.axis), c.baseline.On(c.axis),
			c.profile.TimesName(), c.baseline.MedianTime(), c.profile.MedianTime(), difference)
	}
	return t.Finish("Each profile's median, less that of one that differs only in its group or only in its certificate.", english.CalmNote, english.WithinRunNote)
}

// matchedFinding needs both kinds of pair, since setting the two apart is its
// point. A study of many certificates has no one pair that stands for the rest.
func matchedFinding(s *study.Study) string {
	if ChainProfiles(s) != nil {
		return ""
	}
	contrasts := algorithmContrasts(s)
	var sentences []string
	var notable bool
	for _, kind := range [][2]string{{"group", "key exchange"}, {"cert", "certificate"}} {
		own := slices.DeleteFunc(slices.Clone(contrasts), func(c contrast) bool { return c.axis != kind[0] || !c.profile.Succeeded() })
		if len(own) == 0 {
			return ""
		}
		c := widest(own)
		notable = notable || study.Notable(c.difference().Value, c.baseline)
		sentences = append(sentences, fmt.Sprintf("Changing only the %s, from %s to %s, changed the median by %s, for %s.", kind[1],
			c.baseline.On(c.axis), c.profile.On(c.axis), english.WithInterval(c.difference(), "ms"), english.Setting(s, c.profile, profilesOf(contrasts))))
	}
	if !notable {
		return ""
	}
	if len(contrasts) > len(sentences) {
		sentences = append(sentences, fmt.Sprintf("The matched table has %s.", english.Counted(len(contrasts)-len(sentences), "more pair")))
	}
	return strings.Join(sentences, " ")
}
