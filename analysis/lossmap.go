package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/predict"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// lossMap is a stored map. Its profile holds no request, and only gives rows their axes.
type lossMap struct {
	*profile
	stored archive.LossMap
	model  *predict.Model
}

// notInAMap are the axes that one map spans.
var notInAMap = []string{"loss_pct", "repeat"}

// mapMethod are the axes that a map sets for itself, whatever the grid says.
var mapMethod = []string{"link", "client", "layout", "isolate", "drop", "workers", "rate", "primitive", "uplink_loss_pct", "burst"}

var disturbedMap = table.Flag{Name: "disturbed", Meaning: "the guard still distrusts some of the map's batches, so its times may be too long."}

func (s *Study) loadMaps(from *source) error {
	stored, err := from.Maps()
	// Maps are committed as they finish, so the plan gives them their order.
	rank := func(m archive.LossMap) int {
		return slices.IndexFunc(from.Manifest.Profiles, func(p archive.Profile) bool { return serves(m, p) })
	}
	slices.SortFunc(stored, func(a, b archive.LossMap) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a.ID, b.ID))
	})
	for _, m := range stored {
		p := &profile{source: from, planned: archive.Profile{ID: m.ID, Axes: m.Axes}, hosts: []string{from.hosts[m.Run]}, links: []string{loggingLink}}
		s.maps = append(s.maps, &lossMap{profile: p, stored: m, model: predict.New(m)})
	}
	return err
}

// serves reports whether a map was made for a planned profile.
func serves(m archive.LossMap, p archive.Profile) bool {
	for _, key := range slices.Concat(slices.Collect(maps.Keys(m.Axes)), slices.Collect(maps.Keys(p.Axes))) {
		same := cmp.Or(m.Axes[key], absentMeans[key]) == cmp.Or(p.Axes[key], absentMeans[key])
		if !same && !slices.Contains(notInAMap, key) && !slices.Contains(mapMethod, key) {
			return false
		}
	}
	return true
}

func (m *lossMap) flags() []table.Flag { return flagIf(nil, m.stored.Disturbed > 0, disturbedMap) }

// mappedPacket is the single losses of one packet.
type mappedPacket struct {
	name       string
	places     float64
	times      []float64
	failures   int
	bytes      int
	messages   map[string]int
	recoveries map[string]int
}

func (p *mappedPacket) trials() int { return len(p.times) + p.failures }

// packets groups the single losses by what the lost packet carried, since its
// place varies with the number of ACKs, and returns them with the clean times.
func (m *lossMap) packets() (packets []*mappedPacket, clean []float64) {
	byName := map[string]*mappedPacket{}
	for _, trial := range m.stored.Trials {
		if len(trial.Lose) == 0 && trial.TTFB.Known {
			clean = append(clean, trial.TTFB.Value)
		}
		if len(trial.Lose) != 1 || trial.Lose[0] > trial.Packets || trial.Packet == "" {
			continue
		}
		p := byName[trial.Packet]
		if p == nil {
			p = &mappedPacket{name: trial.Packet, bytes: trial.Bytes, messages: map[string]int{}, recoveries: map[string]int{}}
			byName[trial.Packet], packets = p, append(packets, p)
		}
		p.places += float64(trial.Lose[0])
		p.messages[trial.Message]++
		p.recoveries[trial.Recovery]++
		if trial.TTFB.Known {
			p.times = append(p.times, trial.TTFB.Value)
		} else {
			p.failures++
		}
	}
	slices.SortStableFunc(packets, func(a, b *mappedPacket) int {
		return cmp.Compare(a.places/float64(a.trials()), b.places/float64(b.trials()))
	})
	slices.Sort(clean)
	return packets, clean
}

func (s *Study) lossMapTable() *table.Table { return s.tableOfMaps(s.maps) }

func (s *Study) tableOfMaps(maps []*lossMap) *table.Table {
	t := s.sheetBut(append([]string{"drop"}, notInAMap...), textColumns("map", "drop"), numberColumns(0, "bytes"), textColumns("message", "recovery"),
		numberColumns(0, "trials", "failures"), numberColumns(1, "cost_ms", "cost_min_ms", "cost_max_ms"))
	for _, m := range maps {
		packets, clean := m.packets()
		base := stats.Percentile(clean, 0.5)
		for _, p := range packets {
			slices.Sort(p.times)
			message, _ := stats.Mode(p.messages)
			recovery, _ := stats.Mode(p.recoveries)
			cost := func(fraction float64) float64 { return stats.Percentile(p.times, fraction) - base }
			t.add(m.profile, m.flags(), cellsOf(m.stored.ID, p.name, p.bytes, message, recovery, p.trials(), p.failures, cost(0.5), cost(0), cost(1))...)
		}
	}
	return t.finish("A cost is the median time to first byte with that one packet lost, less the median with none. Packets sent after the first byte cost nothing, and are left out.")
}
