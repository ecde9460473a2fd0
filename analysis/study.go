package analysis

import (
	"cmp"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
)

// maxReaders bounds how many profiles are in memory at once.
const maxReaders = 8

// Study is the profiles of one or more archives. It never pools archives: each
// keeps its own rows. Make one with Load.
type Study struct {
	sources []*source
	// profiles holds those with a measured request, in the order of the plans.
	profiles []*profile
	// primitives holds those that timed cryptographic operations.
	primitives []*profile
	maps       []*lossMap
	overlays   func() []overlay
	// tables computes each table at its first use.
	tables map[string]func() *table.Table
}

type source struct {
	*archive.Archive
	hosts map[string]string // by run
	// unmeasured holds the IDs of the profiles with no request.
	unmeasured []string
	// leastLoss is the lowest loss_pct in the plan.
	leastLoss float64
}

// Load reads the archives in dirs profile by profile, and keeps the times and
// counts of each, not its requests. Later archives are compared with the first.
func Load(dirs ...string) (*Study, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no archive was named")
	}
	s := &Study{}
	for _, dir := range dirs {
		if err := s.load(dir); err != nil {
			return nil, err
		}
	}
	s.judge()
	s.overlays = sync.OnceValue(s.matchMaps)
	s.prepareTables()
	return s, nil
}

func (s *Study) load(dir string) error {
	a, err := archive.Open(dir)
	if err != nil {
		return err
	}
	from := &source{Archive: a, hosts: map[string]string{}, leastLoss: math.Inf(1)}
	for _, planned := range a.Manifest.Profiles {
		if loss := (&profile{planned: planned}).asked("loss_pct"); loss < from.leastLoss {
			from.leastLoss = loss
		}
	}
	for _, run := range a.Runs {
		from.hosts[run.ID] = run.Host.Name
	}
	s.sources = append(s.sources, from)
	profiles, faults := make([]*profile, len(a.Manifest.Profiles)), make([]error, len(a.Manifest.Profiles))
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
		if len(p.operations) > 0 {
			s.primitives = append(s.primitives, p)
		}
		if p.requests > 0 {
			s.profiles = append(s.profiles, p)
		} else if len(p.operations) == 0 {
			from.unmeasured = append(from.unmeasured, p.planned.ID)
		}
	}
	return s.loadMaps(from)
}

// Measured reports whether the study holds any request, or any timing of an operation.
func (s *Study) Measured() bool { return len(s.profiles)+len(s.primitives) > 0 }

// where returns the profiles that pass a test, in the order of the plans.
func where(profiles []*profile, test func(*profile) bool) []*profile {
	return slices.DeleteFunc(slices.Clone(profiles), func(p *profile) bool { return !test(p) })
}
