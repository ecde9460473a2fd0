package capture

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/wire"
)

// Totals counts what an Analyzer was given.
type Totals struct {
	Packets    int `json:"packets"`
	TCPPackets int `json:"tcp_packets"`
	// QUICPackets counts UDP packets as captured, and QUICConnections those among Connections that are QUIC.
	QUICPackets     int `json:"quic_packets"`
	Connections     int `json:"connections"`
	QUICConnections int `json:"quic_connections"`
	// Unreadable packets are TCP, but damaged or cut inside their headers.
	Unreadable int `json:"unreadable_packets"`
	// UnknownLink packets have a link type that cannot be decoded.
	UnknownLink int `json:"unknown_link_packets"`
	// Abandoned connections were still open when room was needed for others.
	Abandoned int `json:"abandoned_connections"`
	// Curtailed connections were explained before their first response, to save
	// memory. Their counts are whole, but their TLS facts and times may not be.
	Curtailed int `json:"curtailed_connections"`

	// PassedOver counts every packet that is not among TCPPackets or QUICPackets, by what it was.
	PassedOver Tally `json:"passed_over"`
	// Copies are packets seen again on another interface. No connection counts them.
	Copies int `json:"copied_packets"`
	// Late packets were too far out of order to be put back.
	Late int `json:"late_packets"`
	// ClockFaults counts the clock's steps back, and its stray timestamps.
	ClockFaults int `json:"clock_faults"`
	// SnapLength is the most that was kept of a frame that was cut, or 0.
	SnapLength int `json:"snap_length"`
	// These count the connections that are partly Hidden, by the reason.
	CutShort int `json:"cut_short_connections"`
	OneWay   int `json:"one_way_connections"`
	Mistimed int `json:"mistimed_connections"`
	Untimed  int `json:"untimed_connections"`
}

// Add adds another's counts.
func (t *Totals) Add(more Totals) {
	t.Packets += more.Packets
	t.TCPPackets += more.TCPPackets
	t.QUICPackets += more.QUICPackets
	t.Connections += more.Connections
	t.QUICConnections += more.QUICConnections
	t.Unreadable += more.Unreadable
	t.UnknownLink += more.UnknownLink
	t.Abandoned += more.Abandoned
	t.Curtailed += more.Curtailed
	t.Copies += more.Copies
	t.Late += more.Late
	t.ClockFaults += more.ClockFaults
	t.SnapLength = max(t.SnapLength, more.SnapLength)
	t.CutShort += more.CutShort
	t.OneWay += more.OneWay
	t.Mistimed += more.Mistimed
	t.Untimed += more.Untimed
	for name, packets := range more.PassedOver.All() {
		t.PassedOver.add(name, packets)
	}
}

func (t *Totals) countHidden(hidden fact.Hidden) {
	count := func(connections *int, reasons fact.Hidden) {
		if hidden.Has(reasons) {
			*connections++
		}
	}
	count(&t.CutShort, fact.SnapLength)
	count(&t.OneWay, fact.OneDirection)
	count(&t.Mistimed, fact.ClockStep)
	count(&t.Untimed, fact.NoTimestamps)
}

// Tally counts packets by name. It is no map, so that Totals can be compared with ==.
type Tally struct{ rows [32]tallyRow }

type tallyRow struct {
	name    string
	packets int
}

// add keeps the rows in order of count. Names that find no room share one.
func (t *Tally) add(name string, packets int) {
	i := slices.IndexFunc(t.rows[:], func(row tallyRow) bool { return row.name == name || row.packets == 0 })
	if last := len(t.rows) - 1; name != "other" && (i < 0 || i == last && t.rows[last].packets == 0) {
		t.add("other", packets)
		return
	}
	t.rows[i] = tallyRow{name, t.rows[i].packets + packets}
	slices.SortFunc(t.rows[:], func(a, b tallyRow) int { return cmp.Or(b.packets-a.packets, cmp.Compare(a.name, b.name)) })
}

// All yields each name and its count, the commonest first.
func (t Tally) All() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for _, row := range t.rows {
			if row.packets == 0 || !yield(row.name, row.packets) {
				return
			}
		}
	}
}

// MarshalJSON writes an object of names and counts.
func (t Tally) MarshalJSON() ([]byte, error) { return json.Marshal(maps.Collect(t.All())) }

// part counts one file of a capture.
type part struct {
	Totals
	number int
	// streams is the next stream's number. One that an earlier file began takes
	// a number here too, so that the rest have those that this file alone gives them.
	streams int
	passed  map[wire.Kind]int
	// strayUDP counts datagrams that found no connection. It is apart from passed, which the goroutine that reads writes to.
	strayUDP int
}

// Parts returns the counts of each file given to ReadPart. They are final after Finish.
func (a *Analyzer) Parts() []Totals {
	parts := make([]Totals, len(a.parts))
	for i, p := range a.parts {
		parts[i] = p.Totals
		if p.strayUDP > 0 {
			parts[i].PassedOver.add(wire.PlainUDP.String(), p.strayUDP)
		}
		commonestFirst := func(x, y wire.Kind) int { return cmp.Or(p.passed[y]-p.passed[x], cmp.Compare(x.String(), y.String())) }
		for _, kind := range slices.SortedFunc(maps.Keys(p.passed), commonestFirst) {
			parts[i].PassedOver.add(kind.String(), p.passed[kind])
		}
	}
	return parts
}

func (a *Analyzer) newPart() *part {
	a.parts = append(a.parts, &part{number: len(a.parts), passed: map[wire.Kind]int{}})
	return a.lastPart()
}

func (a *Analyzer) lastPart() *part {
	if len(a.parts) == 0 {
		return a.newPart()
	}
	return a.parts[len(a.parts)-1]
}
