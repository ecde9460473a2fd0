package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// timingAxes change when a clean request's segments are sent, but not what they hold.
var timingAxes = []string{
	"rtt_ms", "loss_pct", "repeat", "host", "link", "layout", "initcwnd", "isolate", "verify", "drop", "workers", "rate", "client_cpus", "server_cpus",
	"network", "congestion", "bandwidth_mbit", "queue", "jitter_ms", "reorder_pct", "burst", "uplink_loss_pct", "uplink_bandwidth_mbit", "uplink_delay_ms",
}

var flagSegmentsVary = table.Flag{Name: "segments-vary", Meaning: "the profiles of this row differ in their usual segment count; the profiles table has each."}

func pooledCounts(pool []*profile, of func(*profile) map[int]int) map[int]int {
	pooled := map[int]int{}
	for _, p := range pool {
		for value, count := range of(p) {
			pooled[value] += count
		}
	}
	return pooled
}

func (s *Study) packetizationTable() *table.Table {
	t := s.sheetBut(timingAxes, numberColumns(0, "server_payload_segments", "client_payload_segments", "server_flight_bytes"))
	for _, pool := range groupBy(t.axes, where(s.profiles, func(p *profile) bool { return len(p.payloadSegments) > 0 })) {
		segments := pooledCounts(pool, func(p *profile) map[int]int { return p.payloadSegments })
		usual, _ := stats.Mode(segments)
		varies := slices.ContainsFunc(pool, func(p *profile) bool {
			own, _ := stats.Mode(p.payloadSegments)
			return own != usual
		})
		t.add(pool[0], flagIf(poolFlags(pool...), varies, flagSegmentsVary), table.Int(usual),
			modeCell(pooledCounts(pool, func(p *profile) map[int]int { return p.clientSegments })),
			modeCell(pooledCounts(pool, func(p *profile) map[int]int { return p.flightBytes })))
	}
	return t.finish("Each value is the commonest among successes with no retransmission. Segments are counted over the whole connection, " +
		"with any HTTP response; the paper's captures carried none. The flight runs from ServerHello to Finished, with record headers.")
}

// packetizationFinding is for handshakes alone, at several MTUs.
func (s *Study) packetizationFinding() string {
	profiles := where(s.profiles, func(p *profile) bool { return p.sendsNoRequest() && len(p.payloadSegments) > 0 })
	setUp := s.lastSeries(profiles, append([]string{"mtu"}, tlsAxes...)...)
	if len(valuesOn("mtu", setUp)) < 2 {
		return ""
	}
	byMTU := groupBy([]axis{{key: "mtu"}}, setUp)
	var mtus, clauses []string
	for _, same := range byMTU {
		mtus = append(mtus, same[0].on("mtu"))
	}
	for _, configuration := range groupBy(byConfiguration, setUp) {
		counts := slices.Repeat([]string{"?"}, len(mtus))
		for _, p := range configuration {
			segments, _ := stats.Mode(p.payloadSegments)
			counts[slices.Index(mtus, p.on("mtu"))] = strconv.Itoa(segments)
		}
		clauses = append(clauses, strings.Join(counts, "/")+" for "+configuration[0].configuration())
	}
	return fmt.Sprintf("With no request, at MTU %s, the payload segments from %s were %s.", strings.Join(mtus, "/"), cmp.Or(setUp[0].on("stack"), "the server"), listed(clauses))
}

func (s *Study) messagesTable() *table.Table {
	t := s.sheetBut(timingAxes, textColumns("message", "sender"), numberColumns(0, "count", "bytes", "segments"), textColumns("inferred"))
	notes := []string{"The ClientHello and the server's messages, from one connection that lost nothing. Bytes leave out record headers. " +
		"Messages share segments, so segments do not add up. An inferred name comes from order and size."}
	for _, pool := range groupBy(t.axes, where(s.profiles, func(p *profile) bool { return p.clean != nil || len(p.messages) > 0 })) {
		messages, err := pool[0].readMessages()
		if err != nil {
			notes = append(notes, fmt.Sprintf("The messages of %s are missing: %v.", pool[0].planned.ID, err))
		}
		for i, first := range messages {
			if slices.ContainsFunc(messages[:i], func(m archive.Message) bool { return m.Name == first.Name }) {
				continue
			}
			count, bytes, inferred, sender := 0, 0, false, "server"
			for _, m := range messages[i:] {
				if m.Name == first.Name {
					count, bytes, inferred = count+1, bytes+m.Bytes, inferred || m.Inferred
				}
			}
			if first.Name == clientHello {
				sender = "client"
			}
			segments := intCell(archive.Optional[int]{Value: first.Segments, Known: count == 1 && first.Segments > 0})
			t.add(pool[0], flagIf(nil, pool[0].departs(), flagUnconfirmed), cellsOf(first.Name, sender, count, bytes, segments, inferred)...)
		}
	}
	return t.finish(notes...)
}

const clientHello = "ClientHello"

func (p *profile) readMessages() (messages []archive.Message, err error) {
	if len(p.messages) > 0 {
		return p.messages, nil
	}
	c, err := p.replay(p.clean.batch, p.clean.index)
	if err != nil || c.TLS == nil {
		return nil, cmp.Or(err, fmt.Errorf("request %d shows no TLS", p.clean.index))
	}
	for _, m := range c.TLS.Messages {
		if !m.FromClient || m.Name == clientHello {
			messages = append(messages, archive.Message{Name: m.Name, Bytes: m.Length, Segments: m.Segments, Inferred: m.Inferred})
		}
	}
	return messages, nil
}
