package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Comparison asks how archives differ.
var Comparison = question.Question{
	ID: "comparison", Heading: "Archives compared",
	Sentence: "The archives' profiles side by side. Requests from different archives are never pooled.",
	Tables:   []question.Table{{Name: "comparison", Build: comparisonTable, Title: "Matched profiles", Open: true}},
	Closing:  func(s *study.Study) []string { return []string{english.Paragraph(archiveFindings(s)...)} },
}

func methodFlags(a, b *study.Profile) []table.Flag {
	return lists.Map(study.MethodDifferences(a, b), func(key string) table.Flag {
		return table.Flag{Name: key + "-differs", Meaning: "the two profiles differ in " + key + ", which may account for the difference."}
	})
}

func comparisonTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut("archive"), sheet.Text("archive", "baseline_archive", "baseline_host", "baseline_stack"),
		sheet.Numbers(1, "p50_ms", "baseline_p50_ms"), sheet.Estimate(2, "difference", "_ms"), sheet.Numbers(1, "p99_ms", "baseline_p99_ms"),
		sheet.Estimate(1, "p99_difference", "_ms"), sheet.Text("baseline_differs"))
	for _, pair := range s.MatchArchives() {
		p, b := pair.Profile, pair.Baseline
		difference, _ := stats.MedianChange(p.TTFB, b.TTFB)
		flags := sheet.FlagIf(methodFlags(p, b), sheet.Flagged(p) || sheet.Flagged(b), sheet.DrawsOnFlagged)
		flags = sheet.FlagIf(sheet.FlagIf(flags, p.Straddles() || b.Straddles(), sheet.Straddles), !p.Tail.Bounded() || !b.Tail.Bounded(), sheet.FewSamples)
		t.Add(p, flags, p.Source.Dir, b.Source.Dir, b.On("host"), b.On("stack"), p.Median.Value, b.Median.Value, difference, p.Tail.Value, b.Tail.Value,
			stats.PercentileGap(p.TTFB, b.TTFB, 0.99), strings.Join(english.Conditions(b, pair.Across), " "))
	}
	return t.Finish("Each profile stands against those of the first archive with the same conditions and kind of client. "+
		"Where the archives have no value of an axis in common, they are compared across it, and baseline_differs has the first one's.", english.WithinRunNote)
}

// archiveFindings names the archives that are left out, and what besides the grid sets the others apart.
func archiveFindings(s *study.Study) (findings []string) {
	pairs := s.MatchArchives()
	for _, from := range s.Sources[1:min(len(s.Sources), english.MostNamed+1)] {
		own := lists.Where(pairs, func(pair study.ArchivePair) bool { return pair.Profile.Source == from })
		if len(own) == 0 {
			findings = append(findings, fmt.Sprintf("No timed profile of %s matches one of %s, so the two are not compared.", from.Dir, s.Sources[0].Dir))
			continue
		}
		span := func(of func(*study.Profile) float64) string {
			text := english.Span("%+.1f", lists.Map(own, func(pair study.ArchivePair) float64 { return of(pair.Profile) - of(pair.Baseline) }))
			return strings.ReplaceAll(text, "-0.0", "+0.0")
		}
		finding := fmt.Sprintf("Against %s, the medians in %s differ by %s ms", s.Sources[0].Dir, from.Dir, span((*study.Profile).MedianTime))
		if !slices.ContainsFunc(own, func(pair study.ArchivePair) bool {
			return !pair.Profile.Tail.Bounded() || !pair.Baseline.Tail.Bounded()
		}) {
			finding += fmt.Sprintf(" and p99 by %s ms", span(func(p *study.Profile) float64 { return p.Tail.Value }))
		}
		finding += ", over " + english.Counted(len(own), "matched pair")
		if differing := lists.Gather(own, func(pair study.ArchivePair) []string {
			return slices.Concat(lists.Map(pair.Across, figure.AxisName), study.MethodDifferences(pair.Profile, pair.Baseline))
		}); len(differing) > 0 {
			finding += "; the archives differ in " + english.Listed(lists.Distinct(differing))
		}
		findings = append(findings, finding+".")
	}
	if rest := len(s.Sources) - 1 - english.MostNamed; rest > 0 {
		findings = append(findings, fmt.Sprintf("The comparison table covers %s.", english.Counted(rest, "more archive")))
	}
	return findings
}
