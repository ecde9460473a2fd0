package record

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Comparison asks how archives differ.
var Comparison = question.Question{
	ID: "comparison", Heading: "Archives compared",
	Sentence: "The profiles that the archives share, side by side. Requests from different archives are never pooled.",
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
		sheet.Numbers(1, "p50_ms", "baseline_p50_ms"), sheet.Estimate(2, "difference", "_ms"), sheet.Numbers(1, "p99_ms", "baseline_p99_ms"))
	for _, pair := range s.MatchArchives() {
		p, b := pair.Profile, pair.Baseline
		difference, _ := stats.MedianChange(p.TTFB, b.TTFB)
		flags := sheet.FlagIf(methodFlags(p, b), sheet.Flagged(p) || sheet.Flagged(b), sheet.DrawsOnFlagged)
		flags = sheet.FlagIf(sheet.FlagIf(flags, p.Straddles() || b.Straddles(), sheet.Straddles), !p.Tail.Bounded() || !b.Tail.Bounded(), sheet.FewSamples)
		t.Add(p, flags, p.Source.Dir, b.Source.Dir, b.On("host"), b.On("stack"), p.Median.Value, b.Median.Value, difference, p.Tail.Value, b.Tail.Value)
	}
	return t.Finish("Each profile stands against those of the first archive with the same conditions and kind of client. The difference is in the median.", english.WithinRunNote)
}

func archiveFindings(s *study.Study) (findings []string) {
	pairs := s.MatchArchives()
	for _, from := range s.Sources[1:min(len(s.Sources), english.MostNamed+1)] {
		byClient, differing := map[string][]float64{}, []string{}
		for _, pair := range pairs {
			if p := pair.Profile; p.Source == from {
				byClient[p.On("client")] = append(byClient[p.On("client")], p.Median.Value-pair.Baseline.Median.Value)
				differing = append(differing, study.MethodDifferences(p, pair.Baseline)...)
			}
		}
		if len(byClient) == 0 {
			findings = append(findings, fmt.Sprintf("No timed profile of %s matches one of %s, so the two are not compared.", from.Dir, s.Sources[0].Dir))
		}
		for _, client := range slices.Sorted(maps.Keys(byClient)) {
			differences := byClient[client]
			finding := fmt.Sprintf("Medians in %s differ from those in %s by %s ms, over %s", from.Dir, s.Sources[0].Dir,
				english.Span("%+.1f", differences), english.Counted(len(differences), "matched pair"))
			if len(byClient) > 1 {
				finding += " with client=" + client
			}
			if len(differing) > 0 {
				finding += "; the archives also differ in " + english.Listed(lists.Distinct(differing))
			}
			findings = append(findings, finding+".")
		}
	}
	if rest := len(s.Sources) - 1 - english.MostNamed; rest > 0 {
		findings = append(findings, fmt.Sprintf("The comparison table covers %s.", english.Counted(rest, "more archive")))
	}
	return findings
}
