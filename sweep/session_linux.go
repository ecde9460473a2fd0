package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/spool"
	"github.com/pqlab/pqlab/sweep/engine"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/preflight"
	"github.com/pqlab/pqlab/sweep/rig"
)

// Options says where and how a plan is run.
type Options struct {
	// Out is the archive's folder. What it already holds is not measured again,
	// except for what a run that has ended measured of a user's own program.
	Out string
	// Strict makes a profile that cannot run an error, in place of a gap.
	Strict bool
	// Quiet says that the caller reports gaps and failed requests itself.
	Quiet bool
	// Log takes progress and warnings. It may be nil.
	Log io.Writer
	// Version and Command go into the provenance.
	Version string
	Command []string
	// Trace, if set, is given each measured request, and each trial request of
	// the preflight that fails. Lanes may call it at the same time.
	Trace func(preflight.Trace)
}

// Work is what a session measures: a sweep's batches, or loss maps.
type Work struct {
	Profiles []grid.Profile
	Maps     bool
	// AnyClient lets s_client stand in where the persistent client cannot run.
	AnyClient bool
	// Measure is given the profiles that the archive lacks, and that can run here.
	Measure func(context.Context, *Session, []grid.Profile) error
}

// Session is one invocation's work on an archive.
type Session struct {
	Options
	Plan   *Plan
	Writer *archive.Writer
	RunID  string
	Engine *engine.Engine
	// Setups holds a set-up for each profile that can run, by ID.
	Setups map[string]rig.Setup

	// maps holds the IDs of the profiles that get a loss map.
	maps map[string]bool
	// once keeps a disturbed batch from being measured again.
	once    bool
	scratch string
}

// Do opens the archive, prepares the profiles that it lacks, and has them measured.
// At most one of the works is a sweep, and one loss maps.
func (p *Plan) Do(ctx context.Context, options Options, works ...Work) (err error) {
	if err := cmp.Or(engine.CheckDescriptors(), lab.CheckPrivilege()); err != nil {
		return err
	}
	r := &Session{Options: options, Plan: p, maps: map[string]bool{}, once: p.single}
	var wanted []grid.Profile
	for _, work := range works {
		for _, profile := range work.Profiles {
			wanted, r.maps[profile.ID] = append(wanted, profile), work.Maps
		}
	}
	if r.Log = cmp.Or(r.Log, io.Discard); r.Trace == nil {
		r.Trace = func(preflight.Trace) {}
	}
	defer func() {
		if r.Writer != nil {
			err = errors.Join(err, r.Writer.Close())
		}
	}()
	lacking := slices.Clone(wanted)
	// An existing archive is checked first; a new one is not made until there is work for it.
	if _, err := os.Lstat(r.Out); err == nil {
		if err := r.openArchive(); err != nil {
			return err
		}
		if err := r.startOverIfSpent(wanted); err != nil {
			return err
		}
		lacking = slices.DeleteFunc(lacking, r.holds)
	}
	if len(lacking) == 0 {
		fmt.Fprintf(r.Log, "%s already holds every %s\n", r.Out, map[bool]string{false: "request", true: "map"}[works[0].Maps])
		return nil
	}
	checks, err := preflight.New(p.Grid, r.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, checks.Remove()) }()
	r.scratch, checks.Trace, checks.AnyClient, checks.Quiet = checks.Path, r.Trace, works[0].AnyClient, r.Quiet
	if err := r.prepare(ctx, checks, lacking); err != nil {
		return engine.ExplainShortage(err, r.scratch)
	}
	// Another sweep may have made the archive, and added to it, during the preflight.
	lacking = slices.DeleteFunc(lacking, func(profile grid.Profile) bool {
		_, ready := r.Setups[profile.ID]
		return !ready || r.holds(profile)
	})
	r.Engine = engine.Start(p.Grid, r.scratch, r.Log)
	for _, work := range works {
		own := slices.DeleteFunc(slices.Clone(lacking), func(profile grid.Profile) bool { return r.maps[profile.ID] != work.Maps })
		if err == nil && len(own) > 0 {
			err = work.Measure(ctx, r, own)
		}
	}
	r.Engine.Stop()
	return r.end(ctx, wanted, err)
}

// Patient returns a session that gives one profile's requests another timeout, and measures each batch once.
func (r *Session) Patient(p *grid.Profile, timeout time.Duration) *Session {
	patient, setup := *r, r.Setups[p.ID]
	setup.Timeout = timeout
	patient.Setups, patient.once = map[string]rig.Setup{p.ID: setup}, true
	return &patient
}

// Measure has the engine measure a task in its profile's rig. It fills in Open and Remeasure.
func (r *Session) Measure(ctx context.Context, task engine.Task) (attempts []archive.Attempt, err error) {
	setup, observe := r.Setups[task.Profile.ID], task.Observe
	var bench *rig.Rig
	task.Open = func(ctx context.Context) (_ engine.Lab, err error) {
		bench, err = rig.Open(ctx, setup)
		return bench, err
	}
	task.Observe = func(i int, result *rig.Result) {
		observe(i, result)
		r.Trace(preflight.Trace{Result: result, Server: bench.ServerCommand, Client: bench.ClientCommand})
	}
	if !r.once {
		task.Remeasure = r.Plan.Grid.Remeasure
	}
	if task.Profile.Primitive != "" {
		attempts, err = r.timePrimitive(ctx, task.Profile)
	} else {
		attempts, err = r.Engine.Measure(ctx, task)
	}
	// This comes first, since a stack that is being replaced also makes a batch fail.
	if err := preflight.CheckUnchanged(setup); err != nil {
		return nil, engine.ExplainShortage(err, r.scratch)
	}
	for i := range attempts {
		batch := &attempts[i].Batch
		batch.Run, batch.Link = r.RunID, cmp.Or(batch.Link, setup.Lab.Link)
	}
	switch err = engine.ExplainShortage(err, r.scratch); {
	case err == nil || r.Plan.single:
		return attempts, err
	case r.Plan.HasCommands():
		return nil, fmt.Errorf("%s: %w; what is finished is kept", task.Profile, err)
	}
	return nil, fmt.Errorf("%s: %w; what is finished is kept, and the same command resumes", task.Profile, err)
}

func (r *Session) openArchive() (err error) {
	if r.Writer, err = archive.Create(r.Out, r.Plan.Grid.Manifest()); err != nil {
		return err
	}
	if r.Plan.shard != (Shard{}) && r.Writer.AddsProfiles() {
		return &grid.Error{Source: r.Plan.Grid.Name, Message: "it has profiles that " + r.Out + " lacks, and they would move others between shards; merge the shards and add to that archive without --shard, or give another folder with --out"}
	}
	if moved := r.Writer.SetAside(); len(moved) > 0 {
		fmt.Fprintf(r.Log, "moved %s to set-aside/, damaged, extra or unfinished, starting with %s; any batch that lost a file is measured again\n", words.Count(len(moved), "file"), moved[0])
	}
	return nil
}

// prepare runs the preflight, reports the gaps and records the run.
func (r *Session) prepare(ctx context.Context, checks *preflight.Checks, profiles []grid.Profile) error {
	// A refusal should not wait for a download.
	gaps, err := preflight.EvidentGaps(profiles)
	if err = cmp.Or(err, r.refuse(gaps, len(profiles)), spool.CheckRoom(r.scratch)); err != nil {
		return err
	}
	r.Setups, gaps, err = checks.PrepareAll(ctx, profiles)
	for i, gap := range gaps {
		gaps[i].Reason, gaps[i].Remedy = r.hideScratch(gap.Reason), r.hideScratch(gap.Remedy)
	}
	// A disk that filled meanwhile would pass for a stack that lacks an algorithm.
	if err = cmp.Or(spool.CheckRoom(r.scratch), err, r.refuse(gaps, len(profiles))); err != nil {
		return err
	}
	if len(gaps) > 0 && !r.Quiet {
		fmt.Fprintf(r.Log, "left out for now; the same command fills them in later:\n%s\n", listGaps(gaps))
	}
	run, err := checks.Provenance(ctx)
	if err == nil && r.Writer == nil {
		err = r.openArchive()
	}
	if err != nil {
		return err
	}
	if err := preflight.CheckSameStacks(run, r.Writer.Runs()); err != nil {
		return err
	}
	for i, command := range run.CertificateCommands {
		run.CertificateCommands[i] = r.withoutScratch(command)
	}
	run.Version, run.Command, run.Gaps, run.Shard = r.Version, r.Command, gaps, r.Plan.shard.String()
	r.RunID = run.ID
	return r.Writer.AddRun(run)
}

// refuse turns gaps into an error where they leave nothing to run, or none is allowed.
func (r *Session) refuse(gaps []archive.Gap, profiles int) error {
	for _, gap := range gaps {
		profiles -= len(gap.Profiles)
	}
	switch {
	case profiles == 0 && r.Plan.single:
		return endpoint.Unsupported(gaps[0].Reason, gaps[0].Remedy)
	case profiles == 0:
		return fmt.Errorf("nothing is left that this machine can run:\n%s", listGaps(gaps))
	case r.Strict && len(gaps) > 0:
		return fmt.Errorf("--strict, and some profiles cannot run:\n%s", listGaps(gaps))
	}
	return nil
}

func listGaps(gaps []archive.Gap) string {
	var lines []string
	for _, gap := range gaps {
		lines = append(lines, fmt.Sprintf("  %s: %s; %s", words.Count(len(gap.Profiles), "profile"), gap.Reason, gap.Remedy))
	}
	return strings.Join(lines, "\n")
}
