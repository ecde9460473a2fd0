package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/preflight"
)

// timePrimitive runs a profile that times one algorithm's operations, outside any lab.
func (r *Session) timePrimitive(ctx context.Context, p *grid.Profile) ([]archive.Attempt, error) {
	started, algorithm := time.Now(), preflight.TimedAlgorithm(p)
	batch := archive.Batch{Profile: p.ID, Started: started.UTC(), Link: "none"}
	for range r.Plan.Grid.Timings {
		timings, command, err := r.Setups[p.ID].Stack.Speed(ctx, algorithm)
		if err != nil {
			return nil, err
		}
		batch.ClientCommand = command
		for _, timing := range timings {
			at := slices.IndexFunc(batch.Operations, func(o archive.Operation) bool { return o.Name == timing.Operation })
			if at < 0 {
				at, batch.Operations = len(batch.Operations), append(batch.Operations, archive.Operation{Algorithm: algorithm, Name: timing.Operation})
			}
			batch.Operations[at].Micros = append(batch.Operations[at].Micros, timing.Micros)
		}
		r.Engine.Step(p)
	}
	batch.Seconds = time.Since(started).Seconds()
	return []archive.Attempt{{Batch: batch}}, nil
}
