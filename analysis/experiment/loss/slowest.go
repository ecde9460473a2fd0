package loss

import (
	"fmt"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/report"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/table"
)

// Slowest asks what happened to the slowest requests.
var Slowest = question.Question{
	ID: "slowest", Heading: "Slowest requests",
	Sentence: "Slow requests whose packets were kept, packet by packet. Times in a ladder count from the first $opening, so they leave out the client's start-up.",
	Tables:   []question.Table{{Name: "slowest", Build: slowestTable}},
	Ladders:  slowestLadders,
}

func slowestTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.Axes(), sheet.Text("profile"), sheet.Numbers(0, "batch", "request"), sheet.Numbers(1, "ttfb_ms"), sheet.Text("ok", "cause"))
	for _, r := range s.Slowest() {
		t.Add(r.Profile, sheet.PoolFlags(r.Profile), r.Profile.Planned.ID, r.Batch, r.Index, r.TTFB, r.OK, r.Cause)
	}
	return t.Finish("Of the requests whose packets were kept: the slowest of each cause and one failure, then the next slowest.")
}

func slowestLadders(s *study.Study, rows []table.Record) (ladders []report.Ladder) {
	for i, kept := range s.Slowest() {
		l := report.Ladder{Row: rows[i], Name: fmt.Sprint("request ", kept.Index), Outcome: fmt.Sprintf("%.1f ms", kept.TTFB.Value), Cause: kept.Cause}
		if !kept.OK {
			l.Outcome = "failed"
		} else if !kept.TTFB.Known {
			l.Outcome = "succeeded"
		}
		// The statistics stand without a request's packets. The error names a path, which the page must not.
		var err error
		if l.Connection, err = kept.Replay(); err != nil {
			l.Connection, l.Remark = nil, "This request's capture is missing or damaged, so it has no ladder. `pqlab archive verify` names the file."
		} else if kept.Profile.On("layout") == "direct" {
			l.Cause, l.Remark = "", "The taps of the direct layout cannot see a loss, so no cause is given."
		}
		ladders = append(ladders, l)
	}
	return ladders
}
