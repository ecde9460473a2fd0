package sweep

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/sweep/cliff"
	"github.com/pqlab/pqlab/sweep/engine"
)

// searchesPerCore keeps a server from being so late that ACKs open its window.
const searchesPerCore = 3

// findCliffs finds the cliffs that the grid asks for, each by the job that is to store it.
// A search is not paced, so all come before the timed requests.
func (r *Session) findCliffs(ctx context.Context, jobs []engine.Job) (map[engine.Job]*archive.Cliff, error) {
	firsts := map[[2]string]string{}
	for _, p := range slices.Backward(r.Plan.Grid.Profiles) {
		firsts[[2]string{p.TLS, p.Transport}] = p.ID
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j engine.Job) bool {
		p := j.Profile
		return !r.Plan.Grid.Cliff || j.Index > 0 || p.Primitive != "" || firsts[[2]string{p.TLS, p.Transport}] != p.ID
	})
	if len(jobs) > 0 {
		fmt.Fprintf(r.Log, "padding chains to find %s\n", words.Count(len(jobs), "cliff"))
	}
	cliffs := map[engine.Job]*archive.Cliff{}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(searchesPerCore * runtime.GOMAXPROCS(0))
	for _, j := range jobs {
		group.Go(func() error {
			found, err := cliff.First(ctx, r.Setups[j.Profile.ID])
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			found.Unknown, cliffs[j] = r.hideScratch(found.Unknown), found
			return nil
		})
	}
	return cliffs, engine.ExplainShortage(group.Wait(), r.scratch)
}
