package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/table"
)

const slowestShown = 10

// keptRequest is a request whose packets the archive holds.
type keptRequest struct {
	profile      *profile
	batch, index int
	ttfb         archive.Optional[float64]
	ok           bool
	cause        string
}

// slowestOfEachCause picks the slowest success of each cause and one failure,
// and fills up with the next slowest.
func slowestOfEachCause(kept []keptRequest) []keptRequest {
	slices.SortStableFunc(kept, func(a, b keptRequest) int { return cmp.Compare(b.ttfb.Value, a.ttfb.Value) })
	var first, rest []keptRequest
	seen := map[string]bool{capture.CauseNone: true}
	for _, r := range kept {
		kind := r.cause
		if !r.ok {
			kind = classFailed
		}
		if !seen[kind] {
			first, seen[kind] = append(first, r), true
		} else if len(rest) < slowestShown {
			rest = append(rest, r)
		}
	}
	return append(first, rest[:min(len(rest), max(0, slowestShown-len(first)))]...)
}

func (s *Study) slowestTable() *table.Table {
	t := s.sheetBut(nil, textColumns("profile"), numberColumns(0, "batch", "request"), numberColumns(1, "ttfb_ms"), textColumns("ok", "cause"))
	var kept []keptRequest
	for _, p := range s.profiles {
		kept = append(kept, p.kept...)
	}
	for _, r := range slowestOfEachCause(kept) {
		t.add(r.profile, poolFlags(r.profile), cellsOf(r.profile.planned.ID, r.batch, r.index, floatCell(r.ttfb), r.ok, r.cause)...)
	}
	return t.finish("Of the requests whose packets were kept: the slowest of each cause and one failure, then the next slowest.")
}

// replay analyses the packets of a row of the slowest table.
func (s *Study) replay(row table.Record) (*capture.Connection, error) {
	for _, p := range s.profiles {
		if p.planned.ID == row.Text("profile") && (len(s.sources) == 1 || p.source.Dir == row.Text("archive")) {
			return p.replay(int(row.Float("batch")), int(row.Float("request")))
		}
	}
	return nil, fmt.Errorf("there is no profile %q", row.Text("profile"))
}

func (p *profile) replay(batch, request int) (*capture.Connection, error) {
	batches, err := p.source.Batches(p.planned.ID)
	if err != nil {
		return nil, err
	}
	for _, b := range batches {
		if at := slices.IndexFunc(b.Requests, func(r archive.Request) bool { return r.Index == request }); b.Index == batch && at >= 0 {
			return Replay(p.source.Archive, b, b.Requests[at])
		}
	}
	return nil, fmt.Errorf("%s has no request %d in batch %d", p.planned.ID, request, batch)
}
