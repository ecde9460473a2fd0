package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/scratch"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// Options says where and how a plan is run.
type Options struct {
	// Out is the archive's folder. What it already holds is not measured again,
	// except for what a run that has ended measured of a user's own program.
	Out string
	// Strict makes a profile that cannot run an error, in place of a gap.
	Strict bool
	// Log takes progress and warnings. It may be nil.
	Log io.Writer
	// Version and Command go into the provenance.
	Version string
	Command []string
	// Trace, if set, is given each measured request, and each trial request of
	// the preflight that fails. Lanes may call it at the same time.
	Trace func(Trace)
}

// runner is one invocation's work on an archive.
type runner struct {
	plan    *Plan
	options Options
	writer  *archive.Writer
	scratch string
	setups  map[string]rig.Setup
	runID   string
	lanes   *lanes
	drops   dropTally
	// anyClient lets s_client stand in where the persistent client cannot run.
	anyClient bool
	// sweeping is false where the run makes loss maps.
	sweeping bool
}

// Run measures whatever part of the plan the archive still lacks.
func (p *Plan) Run(ctx context.Context, options Options) error {
	p = p.withBaselines()
	r := &runner{plan: p, options: options, sweeping: true}
	var jobs []job
	lacking := func() []grid.Profile {
		jobs = slices.DeleteFunc(p.jobs(), func(j job) bool { return r.writer != nil && r.writer.Has(j.profile.ID, j.index) })
		return profilesOf(jobs)
	}
	return r.run(ctx, "every request", lacking, func() error {
		defer r.drops.warn(r.options.Log, p.profiles)
		return r.measureAll(ctx, slices.DeleteFunc(jobs, func(j job) bool { return r.setups[j.profile.ID].Stack == nil }))
	})
}

// run opens the archive, prepares the profiles that it is lacking, and has them measured.
func (r *runner) run(ctx context.Context, everything string, lacking func() []grid.Profile, measure func() error) (err error) {
	if err := checkDescriptors(); err != nil {
		return err
	}
	if err := lab.CheckPrivilege(); err != nil {
		return err
	}
	r.options.Log = cmp.Or(r.options.Log, io.Discard)
	if r.options.Trace == nil {
		r.options.Trace = func(Trace) {}
	}
	defer func() {
		if r.writer != nil {
			err = errors.Join(err, r.writer.Close())
		}
	}()
	wanted := slices.Clone(lacking()) // with no archive open, that is all
	// An existing archive is checked first; a new one is not made until there is work for it.
	if _, err := os.Lstat(r.options.Out); err == nil {
		if err := r.openArchive(); err != nil {
			return err
		}
		if err := r.startOverIfSpent(wanted); err != nil {
			return err
		}
	}
	profiles := lacking()
	if len(profiles) == 0 {
		fmt.Fprintf(r.options.Log, "%s already holds %s\n", r.options.Out, everything)
		return nil
	}
	folder, err := scratch.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Remove()) }()
	r.scratch = folder.Path
	if err := r.prepare(ctx, profiles); err != nil {
		return r.explainShortage(err)
	}
	// Another sweep may have made the archive, and added to it, during the preflight.
	lacking()
	return r.end(ctx, wanted, measure())
}

// measureAll runs the jobs in order, and adds each to the archive.
func (r *runner) measureAll(ctx context.Context, jobs []job) error {
	links := map[string]bool{}
	for _, setup := range r.setups {
		links[setup.Lab.Link] = true
	}
	fmt.Fprintf(r.options.Log, "measuring %s into %s; link: %s\n",
		count(len(r.setups), "profile"), r.options.Out, strings.Join(slices.Sorted(maps.Keys(links)), " and "))
	r.lanes = startLanes(r.options.Log, r.plan.grid.Lanes)
	defer r.lanes.stop()
	for _, j := range jobs {
		r.lanes.expect(j.profile, j.warmup+j.requests)
	}
	alone := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return !runsAlone(j.profile) })
	if jobs = slices.DeleteFunc(jobs, func(j job) bool { return runsAlone(j.profile) }); r.lanes.pacer != nil {
		finishTogether(jobs)
	}
	measure := func(ctx context.Context, j job) error {
		attempts, err := r.measureUndisturbed(ctx, j)
		if err != nil {
			return err
		}
		defer discardCaptures(attempts)
		for i := range attempts {
			r.conceal(j.profile, &attempts[i].Batch)
		}
		last := len(attempts) - 1
		return r.explainShortage(r.writer.AddBatch(attempts[last].Batch, attempts[last].Captures, attempts[:last]...))
	}
	err := r.lanes.run(ctx, jobs, measure)
	for ; err == nil && len(alone) > 0; alone = alone[1:] {
		err = measure(ctx, alone[0])
	}
	return err
}

func (r *runner) openArchive() (err error) {
	if r.writer, err = archive.Create(r.options.Out, r.plan.grid.Manifest()); err != nil {
		return err
	}
	if moved := r.writer.SetAside(); len(moved) > 0 {
		fmt.Fprintf(r.options.Log, "moved %s to set-aside/, damaged, extra or unfinished, starting with %s; any batch that lost a file is measured again\n", count(len(moved), "file"), moved[0])
	}
	return nil
}

// profilesOf lists the profiles that jobs belong to, in a fixed order.
func profilesOf(jobs []job) []grid.Profile {
	byID := map[string]grid.Profile{}
	for _, j := range jobs {
		byID[j.profile.ID] = *j.profile
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b grid.Profile) int { return strings.Compare(a.ID, b.ID) })
}

// prepare runs the preflight, reports the gaps and records the run.
func (r *runner) prepare(ctx context.Context, profiles []grid.Profile) error {
	// A refusal should not wait for a download.
	gaps, err := evidentGaps(profiles)
	if err = cmp.Or(err, r.refuse(gaps, len(profiles)), rig.CheckRoom(r.scratch)); err != nil {
		return err
	}
	checks := newPreflight(r.scratch, r.options.Log)
	checks.trace, checks.anyClient, checks.gridDir = r.options.Trace, r.anyClient, r.plan.grid.Dir
	checks.keepSecrets = r.plan.grid.KeepSecrets
	r.setups, gaps, err = checks.prepareAll(ctx, profiles, r.plan.grid.Timeout)
	for i, gap := range gaps {
		gaps[i].Reason, gaps[i].Remedy = r.hideScratch(gap.Reason), r.hideScratch(gap.Remedy)
	}
	// A disk that filled meanwhile would pass for a stack that lacks an algorithm.
	if err = cmp.Or(rig.CheckRoom(r.scratch), err, r.refuse(gaps, len(profiles))); err != nil {
		return err
	}
	if len(gaps) > 0 {
		fmt.Fprintf(r.options.Log, "left out for now; the same command fills them in later:\n%s\n", listGaps(gaps))
	}
	if governor := examineGovernor(); governor.State == "no" {
		fmt.Fprintln(r.options.Log, "warning:", governor.Detail)
	}
	run, err := checks.provenance(ctx, r.options, gaps)
	if err == nil && r.writer == nil {
		err = r.openArchive()
	}
	if err != nil {
		return err
	}
	if err := checkSameStacks(run, r.writer.Runs()); err != nil {
		return err
	}
	for i, command := range run.CertificateCommands {
		run.CertificateCommands[i] = r.withoutScratch(command)
	}
	run.Shard = r.plan.shard.String()
	r.runID = run.ID
	return r.writer.AddRun(run)
}

// refuse turns gaps into an error where they leave nothing to run, or none is allowed.
func (r *runner) refuse(gaps []archive.Gap, profiles int) error {
	for _, gap := range gaps {
		profiles -= len(gap.Profiles)
	}
	switch {
	case profiles == 0 && r.plan.single:
		return &obstacle{gaps[0].Reason, gaps[0].Remedy}
	case profiles == 0:
		return fmt.Errorf("nothing is left that this machine can run:\n%s", listGaps(gaps))
	case r.options.Strict && len(gaps) > 0:
		return fmt.Errorf("--strict, and some profiles cannot run:\n%s", listGaps(gaps))
	}
	return nil
}

func listGaps(gaps []archive.Gap) string {
	var lines []string
	for _, gap := range gaps {
		lines = append(lines, fmt.Sprintf("  %s: %s; %s", count(len(gap.Profiles), "profile"), gap.Reason, gap.Remedy))
	}
	return strings.Join(lines, "\n")
}
