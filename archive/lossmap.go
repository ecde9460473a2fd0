package archive

import (
	"fmt"
)

// LossMap holds requests that each lost chosen packets and no others. One map
// serves every loss rate of its profile.
type LossMap struct {
	// ID is unique in the archive and safe as a file name.
	ID string `json:"id"`
	// Run is the ID of the run that made the map.
	Run string `json:"run"`
	// Axes is as a Profile's, without loss_pct and repeat.
	Axes map[string]string `json:"axes"`
	// Timeout is when a trial was given up, in ms.
	Timeout float64 `json:"timeout_ms"`
	// Spans[k] says that the trials with k losses stand for an even draw from that many first packets.
	Spans []int `json:"spans"`
	// Of the Batches that the trials ran in, the guard had some measured again, and still distrusts some.
	Batches    int `json:"batches"`
	Remeasured int `json:"remeasured"`
	Disturbed  int `json:"disturbed"`
	// Trials holds every request of the map.
	Trials []Trial `json:"trials"`
	// Search marks a map of single losses only, made for a limit on hangs.
	Search bool `json:"search,omitempty"`
	// Patience is how long each try of a Suspect was given, in ms. It is 0 in a map that did not look for hangs.
	Patience float64   `json:"patience_ms,omitempty"`
	Suspects []Suspect `json:"suspects,omitempty"`
}

// Trial is one request of a LossMap.
type Trial struct {
	// Lose lists the packets to lose, ascending, by their place from 1 in the
	// order in which the link got them from both sides.
	Lose []int `json:"lose,omitempty"`
	// Weight is what the trial counts for among those with as many losses, where
	// some patterns were tried more than others. 0 stands for 1.
	Weight float64 `json:"weight,omitempty"`
	// Packets is how many the link got before the first byte, or before the
	// request failed. A later loss changed nothing.
	Packets int `json:"packets"`
	// TTFB is the time to first byte in ms, and unknown where the request failed.
	TTFB Optional[float64] `json:"ttfb_ms"`
	// For a single loss: the packet as --drop names it, its payload's size and
	// TLS messages, and what recovered it.
	Packet   string `json:"packet,omitempty"`
	Bytes    int    `json:"bytes,omitempty"`
	Message  string `json:"message,omitempty"`
	Recovery string `json:"recovery,omitempty"`
}

// HasMap reports whether a loss map is committed.
func (w *Writer) HasMap(id string) bool { return w.holds(mapFiles.file(id)) }

// AddMap commits a loss map.
func (w *Writer) AddMap(m LossMap) error {
	if !w.holds(runFiles.file(m.Run)) {
		return fmt.Errorf("the archive has no record of run %q", m.Run)
	}
	if err := m.check(); err != nil {
		return fmt.Errorf("cannot add the map %s: %w", m.ID, err)
	}
	return w.addJSON(mapFiles, m.ID, m)
}

// Maps returns the archive's loss maps. One that fails its hash is an error.
func (a *Archive) Maps() (maps []LossMap, err error) {
	f, err := openFolder(a.Dir)
	if err != nil {
		return nil, err
	}
	defer f.close()
	for _, e := range a.sums.of(mapFiles) {
		m, err := readMap(f, a.sums, e)
		if err != nil {
			return nil, damaged(a.Dir, e.name, err)
		}
		maps = append(maps, m)
	}
	return maps, nil
}

func readMap(f folder, log sums, e entry) (m LossMap, err error) {
	switch err := f.readJSON(e, &m); {
	case err != nil:
		return m, err
	case mapFiles.file(m.ID) != e.name:
		return m, fmt.Errorf("it describes the map %q", m.ID)
	case !log.has(runFiles.file(m.Run)):
		return m, lostRun(m.Run)
	}
	return m, m.check()
}

func (m *LossMap) check() error {
	const mostPackets, mostLosses = 1 << 20, 64
	if err := checkID("map", m.ID); err != nil {
		return err
	}
	if len(m.Spans) == 0 || len(m.Spans) > mostLosses {
		return fmt.Errorf("it has %d spans", len(m.Spans))
	}
	for i, trial := range m.Trials {
		sound, previous := len(trial.Lose) < len(m.Spans) && trial.Packets >= 0 && trial.Packets < mostPackets && trial.Weight >= 0 && trial.Weight < mostPackets, 0
		for _, place := range trial.Lose {
			sound, previous = sound && place > previous && place < mostPackets, place
		}
		if !sound {
			return fmt.Errorf("its trial %d is out of range", i)
		}
	}
	return nil
}
