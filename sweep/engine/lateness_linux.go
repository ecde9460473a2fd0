package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/rig"
)

// lateness counts a batch's packets by how late the link released them, to the microsecond.
type lateness map[time.Duration]int

func (l lateness) add(packets []time.Duration) {
	for _, late := range packets {
		l[late.Round(time.Microsecond)]++
	}
}

func (l lateness) p99() archive.Optional[float64] {
	var total, seen int
	for _, packets := range l {
		total += packets
	}
	for _, late := range slices.Sorted(maps.Keys(l)) {
		if seen += l[late]; 100*seen >= 99*total {
			return rig.Millis(late)
		}
	}
	return archive.Optional[float64]{}
}
