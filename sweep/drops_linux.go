package sweep

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// dropTally counts the requests in which a rule found no packet to drop. Unless
// told, a user would read them as showing that the loss costs nothing.
type dropTally struct {
	mutex sync.Mutex
	// requests and misses are by profile and rule.
	requests, misses map[[2]string]int
}

func (t *dropTally) note(profile *grid.Profile, result *rig.Result) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, rule := range profile.Drops {
		key := [2]string{profile.ID, rule.String()}
		if t.requests[key]++; !matched(rule, result) {
			t.misses[key]++
		}
	}
}

func (t *dropTally) warn(w io.Writer, profiles []grid.Profile) {
	for _, profile := range profiles {
		for _, rule := range profile.Drops {
			key := [2]string{profile.ID, rule.String()}
			if t.misses[key] > 0 {
				fmt.Fprintf(w, "warning: drop %s matched no packet in %d of %s (%s); a ladder shows which packets there are\n",
					rule, t.misses[key], words.Count(t.requests[key], "request"), profile)
			}
		}
	}
}

// matched reports whether a request had the packet that a rule names.
func matched(rule lab.DropRule, result *rig.Result) bool {
	if slices.ContainsFunc(result.Record.Drops, func(d archive.Drop) bool { return d.Packet == rule.String() }) {
		return true
	}
	if result.Connection == nil || result.Connection.Transport == "quic" {
		return false
	}
	// The link logs a FIN that rides on data, and an ACK that covers more than
	// the rule's byte, under other names. Those are counted at the taps.
	var candidates int
	for _, s := range result.Connection.Ladder() {
		bare := s.Length == 0 && !s.SYN && !s.FIN && !s.RST
		if s.FromClient == rule.ToServer && (rule.Kind == lab.Fin && s.FIN || rule.Kind == lab.Ack && bare && s.Acked >= int64(rule.Number)) {
			candidates++
		}
	}
	return candidates >= rule.Attempt
}
