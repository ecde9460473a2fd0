package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/grid"
)

// pqlab cannot know every file that a user's program reads. So what is stored of
// one serves only to resume the run that measured it, and never a later run.

// startOverIfSpent empties the archive if a run that has ended measured a user's
// program among the profiles that are wanted.
func (r *Session) startOverIfSpent(wanted []grid.Profile) error {
	endings, err := r.Writer.Ended()
	if err != nil {
		return err
	}
	gaps := map[string]bool{}
	for _, run := range r.Writer.Runs() {
		for _, gap := range run.Gaps {
			for _, id := range gap.Profiles {
				gaps[id] = true
			}
		}
	}
	var begun, spent, resumable bool
	for _, p := range wanted {
		held, planned := r.stored(p)
		if p.HasCommand() && held > 0 {
			begun, spent = true, spent || slices.Contains(*r.idsIn(&endings, p), p.ID)
		}
		resumable = resumable || held < planned && (held > 0 || !gaps[p.ID])
	}
	// A run that left nothing to resume has ended too, whether or not it lived to say so.
	if !begun || resumable && !spent {
		return nil
	}
	earlier, err := r.Writer.StartOver(r.Plan.Grid.Manifest())
	if err == nil {
		fmt.Fprintf(r.Log, "your program may have changed, so it is measured again; the earlier results are now the archive %s\n", earlier)
	}
	return err
}

// stored counts a profile's batches in the archive and in the plan. A loss map counts as one.
func (r *Session) stored(p grid.Profile) (held, planned int) {
	if r.maps[p.ID] {
		if r.Writer.HasMap(p.ID) {
			return 1, 1
		}
		return 0, 1
	}
	planned = len(r.Plan.Grid.Spans(p, r.planned(p)))
	for index := range planned {
		if r.Writer.Has(p.ID, index) {
			held++
		}
	}
	return held, planned
}

func (r *Session) planned(p grid.Profile) archive.Profile { return r.Writer.Planned(p.ID) }

func (r *Session) holds(p grid.Profile) bool {
	held, planned := r.stored(p)
	return held == planned
}

// idsIn is the part of an ending that lists a profile.
func (r *Session) idsIn(e *archive.Ending, p grid.Profile) *[]string {
	if r.maps[p.ID] {
		return &e.Maps
	}
	return &e.Profiles
}

// end records that a run of a user's program is over. A signal or a shortage only
// interrupts one. After any other error the program is likely to be changed.
func (r *Session) end(ctx context.Context, wanted []grid.Profile, failure error) error {
	var ending archive.Ending
	for _, p := range wanted {
		if held, _ := r.stored(p); held > 0 && p.HasCommand() {
			ids := r.idsIn(&ending, p)
			*ids = append(*ids, p.ID)
		}
	}
	short := slices.ContainsFunc([]error{unix.ENOSPC, unix.EDQUOT, unix.EMFILE}, func(lack error) bool { return errors.Is(failure, lack) })
	if len(ending.Profiles)+len(ending.Maps) == 0 || failure != nil && (ctx.Err() != nil || short) {
		return failure
	}
	return errors.Join(failure, r.Writer.AddEnding(r.RunID, ending))
}

// withBaselines adds the profiles that the plan's limits compare a user's program
// with, since an earlier run's would be of the program as it then was.
func (p *Plan) withBaselines() *Plan {
	conditions := func(profile grid.Profile, tls string) string {
		columns := profile.Columns()
		columns["tls"], columns["group"], columns["cert"] = tls, "", ""
		return fmt.Sprint(columns)
	}
	selected, baselines := map[string]bool{}, map[string]bool{}
	for _, profile := range p.Profiles {
		selected[profile.ID] = true
		for _, limit := range p.Grid.Expect {
			if limit.Versus != "" && profile.HasCommand() && limit.Covers(profile.Columns()) {
				baselines[conditions(profile, limit.Versus)] = true
			}
		}
	}
	if len(baselines) == 0 {
		return p
	}
	wider := *p
	wider.Profiles = slices.DeleteFunc(slices.Clone(p.Grid.Profiles), func(profile grid.Profile) bool {
		return !selected[profile.ID] && !baselines[conditions(profile, profile.TLS)]
	})
	return &wider
}
