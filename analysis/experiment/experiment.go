// Package experiment lists the questions that a study can answer. The tables of
// `pqlab export`, the findings, the figures and the report all follow from the list.
package experiment

import (
	"slices"
	"sync"

	"github.com/pqlab/pqlab/analysis/experiment/cost"
	"github.com/pqlab/pqlab/analysis/experiment/effect"
	"github.com/pqlab/pqlab/analysis/experiment/loss"
	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/experiment/record"
	"github.com/pqlab/pqlab/analysis/experiment/rollout"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/report"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/table"
)

// All is in the order of the report's sections.
var All = []question.Question{
	rollout.Steps,
	loss.Hangs,
	cost.Transports,
	loss.Tail,
	loss.Map,
	cost.Packetization,
	loss.Differences,
	effect.Axes,
	cost.Stacks,
	cost.Matched,
	cost.Paths,
	cost.Load,
	cost.Sessions,
	cost.Payload,
	cost.Chains,
	cost.Primitives,
	loss.Repeats,
	record.Comparison,
	loss.Distribution,
	loss.HeatMap,
	loss.Causes,
	loss.Slowest,
	record.Profiles,
	record.Validity,
	record.Departures,
	record.Provenance,
	record.Summary,
	record.Requests,
}

// tables has every question's, and the one that gathers their findings.
func tables() []question.Table {
	own := lists.Gather(All, func(q question.Question) []question.Table { return q.Tables })
	return append(own, question.Table{Name: "findings", Build: findingsTable})
}

// TableNames lists every table, in alphabetical order.
func TableNames() []string {
	return lists.Distinct(lists.Map(tables(), func(t question.Table) string { return t.Name }))
}

// Tables returns a function that builds each of a study's tables at its first use.
// Callers share a table, so they must not change it. It is safe for concurrent use.
// A misspelt name, of a table or within one, panics with a table.UnknownName.
func Tables(s *study.Study) func(name string) *table.Table {
	built := map[string]func() *table.Table{}
	for _, declared := range tables() {
		built[declared.Name] = sync.OnceValue(func() *table.Table {
			t := declared.Build(s)
			t.Name = declared.Name
			return t
		})
	}
	return func(name string) *table.Table {
		if built[name] == nil {
			panic(table.UnknownName{Kind: "table", Name: name})
		}
		return built[name]()
	}
}

// Figures returns every figure that the tables support.
func Figures(tables func(name string) *table.Table) ([]figure.Figure, error) {
	return figure.Make(tables, append(lists.Gather(All, func(q question.Question) []figure.Maker { return q.Figures }), effect.Overview)...)
}

// Sections lays out the report. A study without loss leads with what it is about.
func Sections(s *study.Study, tables func(name string) *table.Table) (sections []report.Section, err error) {
	leading, _ := answers(s, true)
	if rollout.Of(s) != nil {
		leading = append([]string{rollout.Steps.ID}, leading...)
	}
	if !s.Lossy() {
		others, _ := answers(s, false)
		leading = append(leading, others...)
	}
	words := english.Terms(s.RowProfiles()...)
	for _, q := range All {
		if q.Reported != nil && !q.Reported(s) {
			continue
		}
		section := report.Section{ID: q.ID, Heading: q.Heading, Sentence: words.Fill(q.Sentence)}
		if section.Figures, err = figure.Make(tables, q.Figures...); err != nil {
			return nil, err
		}
		for _, t := range lists.Where(q.Tables, func(t question.Table) bool { return t.Title != "" }) {
			section.Tables = append(section.Tables, report.Listing{Table: tables(t.Name), Title: words.Fill(t.Title), Open: t.Open || slices.Contains(leading, q.ID), Lead: t.Lead, Terms: words})
		}
		if q.Ladders != nil {
			t := tables(q.Tables[0].Name)
			rows, err := t.Records()
			if err != nil {
				return nil, err
			}
			section.Ladders, section.Notes = q.Ladders(s, rows), t.Notes
		}
		sections = append(sections, section)
	}
	rank := func(s report.Section) int { return slices.Index(append(slices.Clip(leading), s.ID), s.ID) }
	slices.SortStableFunc(sections, func(a, b report.Section) int { return rank(a) - rank(b) })
	return sections, nil
}

func ranked() []question.Question {
	return slices.SortedStableFunc(slices.Values(All), func(a, b question.Question) int { return a.Rank - b.Rank })
}

// answers returns the Finding of each question that the study holds and that leads, or does not, and its ID.
func answers(s *study.Study, leads bool) (ids, findings []string) {
	for _, q := range ranked() {
		if q.Finding == nil || q.Leads != leads || q.Everyday && s.Lossy() {
			continue
		}
		if finding := q.Finding(s); finding != "" {
			ids, findings = append(ids, q.ID), append(findings, finding)
		}
	}
	return ids, findings
}

// Opening is the conclusion and the one figure that a report opens with.
func Opening(s *study.Study, tables func(name string) *table.Table) (*report.Lead, error) {
	if len(s.Profiles) == 0 {
		return nil, nil
	}
	entries := lists.Map(record.Conclusion(s), func(sentence string) report.Entry { return report.Entry{Text: sentence} })
	figures, err := figure.Make(tables, effect.Overview)
	return &report.Lead{Parts: []report.Part{{Notes: []string{effect.Compared(s)}}, {Entries: entries, Figures: figures}}}, err
}

// findingsTable has what a reader must know first, then the effects by their size, each experiment's answer, and the warnings.
func findingsTable(s *study.Study) *table.Table {
	_, leading := answers(s, true)
	_, others := answers(s, false)
	findings := lists.Once(slices.Concat(record.Headlines(s), leading, []string{record.OtherMeasure(s)}, effect.Findings(s), others))
	for _, q := range ranked() {
		if q.Closing != nil {
			findings = append(findings, q.Closing(s)...)
		}
	}
	t := sheet.New(s, nil, sheet.Text("finding"))
	if len(s.Profiles) == 0 && len(s.Primitives) > 0 {
		t.Say("The data are timings of cryptographic operations, with no request; the primitives table has them.")
	} else if !s.Measured() {
		t.Say("No request has been measured yet.")
	}
	for _, finding := range lists.WithoutBlanks(findings) {
		t.Say(finding)
	}
	return t.Finish("Ranges in brackets are 95% intervals. Times leave failed requests out.")
}
