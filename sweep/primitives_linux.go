package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/grid"
)

// timedAlgorithm is the algorithm that a profile's primitive axis picks.
func timedAlgorithm(p *grid.Profile) string {
	if p.Primitive == "group" {
		return p.Group
	}
	return p.Chain[0]
}

// timePrimitive runs a profile that times one algorithm's operations, outside any lab.
func (r *runner) timePrimitive(ctx context.Context, j job) (archive.Batch, error) {
	started, algorithm := time.Now(), timedAlgorithm(j.profile)
	batch := archive.Batch{Profile: j.profile.ID, Run: r.runID, Started: started.UTC(), Link: "none"}
	for range r.plan.grid.Timings {
		timings, command, err := r.setups[j.profile.ID].Stack.Speed(ctx, algorithm)
		if err != nil {
			return batch, err
		}
		batch.ClientCommand = command
		for _, timing := range timings {
			at := slices.IndexFunc(batch.Operations, func(o archive.Operation) bool { return o.Name == timing.Operation })
			if at < 0 {
				at, batch.Operations = len(batch.Operations), append(batch.Operations, archive.Operation{Algorithm: algorithm, Name: timing.Operation})
			}
			batch.Operations[at].Micros = append(batch.Operations[at].Micros, timing.Micros)
		}
		r.lanes.meter.Step(r.lanes.weight(j.profile))
	}
	batch.Seconds = time.Since(started).Seconds()
	return batch, nil
}
