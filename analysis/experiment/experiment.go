// Package experiment lists the questions that a study can answer. The tables of
// `pqlab export`, the findings, the figures and the report all follow from the list.
package experiment

import (
	"slices"
	"sync"

	"github.com/pqlab/pqlab/analysis/experiment/cost"
	"github.com/pqlab/pqlab/analysis/experiment/loss"
	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/experiment/record"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/report"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/table"
)

// All is in the order of the report's sections.
var All = []question.Question{
	loss.Tail,
	loss.Map,
	cost.Packetization,
	loss.Differences,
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
	all := []question.Table{{Name: "findings", Build: findingsTable}}
	for _, q := range All {
		all = append(all, q.Tables...)
	}
	return all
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
	return figure.Make(tables, slices.Concat(lists.Map(All, func(q question.Question) []figure.Maker { return q.Figures })...)...)
}

// Sections lays out the report. A study without loss leads with what it is about.
func Sections(s *study.Study, tables func(name string) *table.Table) (sections []report.Section, err error) {
	var leading []string
	if !s.Lossy() {
		leading, _ = answers(s)
	}
	for _, q := range All {
		section := report.Section{ID: q.ID, Heading: q.Heading, Sentence: q.Sentence}
		if section.Figures, err = figure.Make(tables, q.Figures...); err != nil {
			return nil, err
		}
		for _, t := range lists.Where(q.Tables, func(t question.Table) bool { return t.Title != "" }) {
			section.Tables = append(section.Tables, report.Listing{Table: tables(t.Name), Title: t.Title, Open: t.Open || slices.Contains(leading, q.ID), Lead: t.Lead})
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
