package loss

import (
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/report"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// Hangs asks whether any single loss is never recovered from.
var Hangs = question.Question{
	ID: "hangs", Heading: "Hangs",
	Sentence: "Single losses that a request did not survive, even with far more time than its timeout.",
	Tables:   []question.Table{{Name: "hangs", Build: func(s *study.Study) *table.Table { return tableOfHangs(s, searched(s)) }, Title: "Losses that fail a request", Open: true}},
	Ladders:  hangLadders,
	Finding:  hangFinding,
	Rank:     -1, Leads: true,
}

type suspect struct {
	archive.Suspect
	in *study.LossMap
}

func (s suspect) sentence() string { return english.Suspect(s.Suspect, s.in.Stored.Patience) }

func searched(s *study.Study) []*study.LossMap { return slices.Concat(s.Maps, s.Searches) }

// suspectsOf lists the losses with one of the fates, in their order.
func suspectsOf(maps []*study.LossMap, fates ...archive.Fate) (suspects []suspect) {
	for _, fate := range fates {
		for _, m := range maps {
			for _, s := range lists.Where(m.Stored.Suspects, func(s archive.Suspect) bool { return s.Fate() == fate }) {
				suspects = append(suspects, suspect{s, m})
			}
		}
	}
	return suspects
}

func unrecovered(maps []*study.LossMap) []suspect {
	return suspectsOf(maps, archive.Hangs, archive.Unsteady, archive.Impatient)
}

func tableOfHangs(s *study.Study, maps []*study.LossMap) *table.Table {
	t := sheet.New(s, s.AxesBut(append([]string{"drop"}, axis.Columns(axis.SpannedByMap)...)...), sheet.Text("map", "drop", "message", "verdict"),
		sheet.Numbers(0, "trials", "failures"), sheet.Text("diagnosis", "command"))
	for _, h := range unrecovered(maps) {
		t.Add(h.in.Profile, nil, h.in.Stored.ID, h.Packet, h.Message, string(h.Fate()), h.Tries, h.Failures, h.Diagnosis, inspect.Repeat(h.Suspect))
	}
	return t.Finish()
}

// mostHangLadders keeps one fault that hangs many profiles from filling the page.
const mostHangLadders = 3

func hangLadders(s *study.Study, rows []table.Record) (ladders []report.Ladder) {
	for i, h := range unrecovered(searched(s)) {
		if c := inspect.ReplaySuspect(h.Suspect); c != nil && len(ladders) < mostHangLadders {
			ladders = append(ladders, report.Ladder{Row: rows[i], Name: "without " + h.Packet, Outcome: "failed", Connection: c, Remark: english.Sentence(h.sentence())})
		}
	}
	return ladders
}

func hangFinding(s *study.Study) string {
	hangs := suspectsOf(searched(s), archive.Hangs)
	if len(hangs) == 0 {
		return ""
	}
	first, maps := hangs[0], lists.Once(lists.Map(hangs, func(h suspect) *study.LossMap { return h.in }))
	return fmt.Sprintf("One lost packet hangs a request, in %s. With %s, %s. The hangs table has the command that repeats it.",
		english.Profiles(len(maps)), titlesOf(s, searched(s))[first.in.Stored.ID], first.sentence())
}
