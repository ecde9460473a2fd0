// Package question is the form in which an experiment declares itself.
package question

import (
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/report"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/table"
)

// Question is something that some grids answer: its tables, findings, figures and
// section of the report. The profiles' axes decide whether it applies, and never a
// grid's name: where it does not, its tables have no rows and its findings are empty.
type Question struct {
	// ID, Heading and Sentence open its section, which is left out where it has nothing to show.
	// Sentence and a table's Title are patterns for terms.Words.Fill.
	ID, Heading, Sentence string
	Tables                []Table
	Figures               []figure.Maker
	// Ladders draws a request for each row of the first table, as the report has that.
	Ladders func(s *study.Study, rows []table.Record) []report.Ladder

	// Finding answers the question. In a study without loss, it also moves the section to the top.
	Finding func(*study.Study) string
	// Leads does so under loss too, and sets Finding first and apart: a study that holds this question is about it.
	Leads bool
	// Everyday keeps Finding out of a study of loss, which holds this too without being about it.
	Everyday bool
	// Closing gives findings that end the list.
	Closing func(*study.Study) []string
	// Reported, if set, says whether a study's report has the section. Its tables can be exported either way.
	Reported func(*study.Study) bool
	// Rank orders findings of one kind, lowest first. A question ranks before those that are often its side axes.
	Rank int
}

// Table is one that `pqlab export --table` gives.
type Table struct {
	Name  string
	Build func(*study.Study) *table.Table
	// Title heads it in the report, which leaves out a table that has none.
	Title string
	// Open and Lead are as in report.Listing.
	Open bool
	Lead []string
}
