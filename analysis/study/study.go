// Package study holds the profiles of some archives and their statistics. It makes no sentences.
package study

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// maxReaders bounds how many profiles are in memory at once.
const maxReaders = 8

// Study is the profiles of one or more archives. It never pools archives: each
// keeps its own rows.
type Study struct {
	Sources []*Source
	// Profiles holds those with a measured request, in the order of the plans.
	Profiles []*Profile
	// Primitives holds those that timed cryptographic operations.
	Primitives []*Profile
	// Searches are the maps that only looked for hangs.
	Maps, Searches []*LossMap
	Overlays       func() []Overlay
	Changes        func() []Change
	// Partial says that only some of the archives' profiles were read.
	Partial bool
}

// Source is one archive of a study.
type Source struct {
	study *Study
	*archive.Archive
	Hosts map[string]string // by run
	// Unmeasured holds the IDs of the profiles with no request.
	Unmeasured []string
	// leastLoss is the lowest loss_pct in the plan.
	leastLoss float64
}

// Load reads the archives in dirs profile by profile, and keeps the times and
// counts of each, not its requests. Later archives are compared with the first.
func Load(dirs ...string) (*Study, error) { return LoadOnly(nil, dirs...) }

// LoadOnly is Load for the profiles with some IDs, or for all if ids is nil.
func LoadOnly(ids []string, dirs ...string) (*Study, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no archive was named")
	}
	s, sortedIDs := &Study{Partial: ids != nil}, slices.Sorted(slices.Values(ids))
	for _, dir := range dirs {
		if err := s.load(dir, sortedIDs); err != nil {
			return nil, err
		}
	}
	s.judge()
	s.Overlays, s.Changes = sync.OnceValue(s.matchMaps), sync.OnceValue(s.findChanges)
	return s, nil
}

func (s *Study) load(dir string, sortedIDs []string) error {
	a, err := archive.Open(dir)
	if err != nil {
		return err
	}
	if s.Partial {
		a.Manifest.Profiles = slices.DeleteFunc(a.Manifest.Profiles, func(p archive.Profile) bool {
			_, wanted := slices.BinarySearch(sortedIDs, p.ID)
			return !wanted
		})
	}
	from := &Source{study: s, Archive: a, Hosts: map[string]string{}, leastLoss: math.Inf(1)}
	for _, planned := range a.Manifest.Profiles {
		if loss := stats.Number(planned.Axes["loss_pct"]); loss < from.leastLoss {
			from.leastLoss = loss
		}
	}
	for _, run := range a.Runs {
		from.Hosts[run.ID] = run.Host.Name
	}
	s.Sources = append(s.Sources, from)
	profiles, faults := make([]*Profile, len(a.Manifest.Profiles)), make([]error, len(a.Manifest.Profiles))
	var readers errgroup.Group
	readers.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	for i, planned := range a.Manifest.Profiles {
		readers.Go(func() error {
			batches, err := a.Batches(planned.ID)
			profiles[i], faults[i] = summarise(from, planned, batches), err
			return err
		})
	}
	if readers.Wait() != nil {
		return cmp.Or(faults...) // the first in the plan, whichever reader met one first
	}
	for _, p := range profiles {
		if len(p.Operations) > 0 {
			s.Primitives = append(s.Primitives, p)
		}
		if p.Requests > 0 {
			s.Profiles = append(s.Profiles, p)
		} else if len(p.Operations) == 0 {
			from.Unmeasured = append(from.Unmeasured, p.Planned.ID)
		}
	}
	return s.loadMaps(from)
}

// Measured reports whether the study holds any request, or any timing of an operation.
func (s *Study) Measured() bool { return len(s.Profiles)+len(s.Primitives) > 0 }

// Any reports whether some profile of the study passes a test.
func (s *Study) Any(test func(*Profile) bool) bool { return slices.ContainsFunc(s.Profiles, test) }

// Lossy reports whether any profile loses packets, by chance or by rule.
func (s *Study) Lossy() bool {
	return s.Any(func(p *Profile) bool { return p.LosesByChance() || p.DropsChosen() })
}

// falseAlarmRate is the chance that a check flags any profile of a sound study.
const falseAlarmRate = 0.001

// judge runs the tests whose error rate is shared among all profiles.
func (s *Study) judge() {
	var alone [][]*Profile
	for _, p := range s.Profiles {
		alpha := falseAlarmRate / float64(len(s.Profiles))
		p.LossMismatch, p.RTTMismatch = p.lossDisagrees(alpha), p.rttDisagrees(alpha)
		alone = append(alone, []*Profile{p})
	}
	for _, test := range JudgeSYNLoss(alone) {
		test.Profiles[0].SYNVerdict = test.Verdict
	}
}
