package cost

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Packetization asks how many segments each configuration takes.
var Packetization = question.Question{
	ID: "packetization", Heading: "Packetization",
	Sentence: "How many $transport $packets each configuration takes. Each is one more that can be lost.",
	Tables: []question.Table{
		{Name: "packetization", Build: packetizationTable, Title: "Payload $packets of a connection"},
		{Name: "messages", Build: messagesTable, Title: "Bytes and $packets of each TLS message"},
	},
	Figures: []figure.Maker{packetizationFigure},
	Finding: packetizationFinding, Rank: 7,
}

var flagSegmentsVary = table.Flag{Name: "segments-vary", Meaning: "the profiles of this row differ in their usual count; the profiles table has each."}

func packetizationTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut(axis.Columns(axis.Timing)...), sheet.Numbers(0, "server_payload_segments", "client_payload_segments", "server_flight_bytes"))
	for _, pool := range study.GroupBy(t.Axes, lists.Where(s.Profiles, func(p *study.Profile) bool { return len(p.PayloadSegments) > 0 })) {
		segments := stats.Commonest(lists.Pool(pool, func(p *study.Profile) map[int]int { return p.PayloadSegments }))
		varies := slices.ContainsFunc(pool, func(p *study.Profile) bool { return stats.Commonest(p.PayloadSegments) != segments })
		t.Add(pool[0], sheet.FlagIf(sheet.PoolFlags(pool...), varies, flagSegmentsVary), segments,
			lists.Pool(pool, func(p *study.Profile) map[int]int { return p.ClientSegments }),
			lists.Pool(pool, func(p *study.Profile) map[int]int { return p.FlightBytes }))
	}
	note := english.Terms(s.Profiles...).Fill("Each value is the commonest among successes with no retransmission. $Packets are counted over the whole connection, with any HTTP response") +
		". The flight runs from ServerHello to Finished" +
		figure.When(s.Any((*study.Profile).TCP), ", with record headers") + figure.When(english.Terms(s.Profiles...) == terms.Both, " on TCP") + "."
	return t.Finish(append([]string{note}, english.DatagramNotes(s)...)...)
}

// packetizationFinding is for handshakes alone, at several MTUs.
func packetizationFinding(s *study.Study) string {
	profiles := lists.Where(s.Profiles, func(p *study.Profile) bool { return p.SendsNoRequest() && len(p.PayloadSegments) > 0 })
	setUp := s.LastSeries(profiles, append([]string{"mtu"}, axis.Columns(axis.TLS)...)...)
	if len(study.ValuesOn("mtu", setUp)) < 2 {
		return ""
	}
	mtus := lists.Map(study.GroupBy([]string{"mtu"}, setUp), func(same []*study.Profile) string { return same[0].On("mtu") })
	var clauses []string
	for _, configuration := range study.GroupBy(study.ByConfiguration, setUp) {
		counts := slices.Repeat([]string{"?"}, len(mtus))
		for _, p := range configuration {
			counts[slices.Index(mtus, p.On("mtu"))] = strconv.Itoa(stats.Commonest(p.PayloadSegments))
		}
		clauses = append(clauses, strings.Join(counts, "/")+" for "+english.Configuration(configuration[0]))
	}
	return fmt.Sprintf("With no request, at MTU %s, the payload %ss from %s were %s.", strings.Join(mtus, "/"), english.Terms(setUp...).Packet, cmp.Or(setUp[0].On("stack"), "the server"), english.Listed(clauses))
}

func messagesTable(s *study.Study) *table.Table {
	t := sheet.New(s, s.AxesBut(axis.Columns(axis.Timing)...), sheet.Text("message", "sender"), sheet.Numbers(0, "count", "bytes", "segments"), sheet.Text("inferred"))
	notes := append([]string{"The ClientHello and the server's messages, from one connection that lost nothing. " + figure.When(s.Any((*study.Profile).TCP), "Bytes leave out record headers. ") +
		english.Terms(s.Profiles...).Fill("Messages share $packets, so $packets do not add up. An inferred name comes from order and size.")}, english.DatagramNotes(s)...)
	for _, pool := range study.GroupBy(t.Axes, lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Clean != nil || len(p.Messages) > 0 })) {
		messages, err := pool[0].ReadMessages()
		if err != nil {
			notes = append(notes, fmt.Sprintf("The messages of %s are missing: %v.", pool[0].Planned.ID, err))
		}
		for _, alike := range lists.Group(messages, func(m archive.Message) string { return m.Name }) {
			first, count, sender := alike[0], len(alike), "server"
			bytes, inferred := lists.Sum(alike, func(m archive.Message) int { return m.Bytes }), slices.ContainsFunc(alike, func(m archive.Message) bool { return m.Inferred })
			if first.Name == study.ClientHello {
				sender = "client"
			}
			segments := sheet.IfKnown(first.Segments, count == 1 && first.Segments > 0)
			t.Add(pool[0], sheet.FlagIf(nil, pool[0].Departs(), sheet.Unconfirmed), first.Name, sender, count, bytes, segments, inferred)
		}
	}
	return t.Finish(notes...)
}

// messageParts is the messages that a post-quantum algorithm enlarges, the rest, and the response.
var messageParts = []figure.Part{
	{Name: "ServerHello", Colour: figure.PartColours[0]}, {Name: "Certificate", Colour: figure.PartColours[1]}, {Name: "CertificateVerify", Colour: figure.PartColours[2]},
	{Name: "Other", Colour: figure.Grey}, {Name: "ApplicationData", Colour: figure.PartColours[3]},
}

// packetizationFigure is the paper's Figure 2.
func packetizationFigure(s *figure.Tables) *figure.Figure {
	v := s.View("packetization", "server_payload_segments").Where(func(r table.Record) bool { return figure.Known(r.Float(figure.MTU)) })
	if v = v.Showing(figure.PaperPath, figure.MTU).Thinned(8, figure.MTU); len(v.Rows) == 0 {
		return nil
	}
	words := v.Terms()
	e := figure.Estimates{Axis: figure.MTU, Levels: v.Levels(figure.MTU), Value: "server_payload_segments"}
	c := chart.Chart{Columns: 2, Panels: []chart.Panel{{
		Title: words.Fill("$Packets from the server"), Legend: append(s.Legend(v), v.HollowKey()...),
		X: e.XAxis(), Y: chart.Counts(words.Fill("Payload $packets per connection"), v.Numbers(e.Value)...), Height: figure.PanelHeight,
		Draw: func(f chart.Frame) { e.Draw(f, s, v) },
	}}}
	description := []string{words.Fill("The $transport $packets with payload that the server sends on a connection that loses nothing, with any HTTP response.")}
	if messages := messages(v, s); len(messages.Rows) > 0 {
		c.Panels = append(c.Panels, messagePanel(messages))
		description = []string{
			"(a) " + description[0],
			"(b) The server's TLS messages" + figure.When(words == terms.TCP, ", without record headers") + ", at " + figure.Condition(figure.MTU, messages.Text(figure.MTU)) + ", from one connection.",
			figure.When(slices.Contains(messages.Values("inferred"), "true"), "Encrypted messages are named by their order and size."),
		}
		v.Rows = slices.Concat(v.Rows, messages.Rows)
	}
	return &figure.Figure{Name: "packetization", Title: "Packetization", Chart: c, Caption: v.Caption(description...)}
}

// messages returns the messages of the view's own rows, at one MTU.
func messages(v figure.View, s *figure.Tables) figure.View {
	messages := s.View("messages", "bytes").Where(func(m table.Record) bool {
		return slices.ContainsFunc(v.Rows, func(r table.Record) bool {
			return !slices.ContainsFunc(v.Axes, func(key table.Column) bool { return r.Text(key.Name) != m.Text(key.Name) })
		})
	})
	return messages.With("sender", "server").Showing(figure.PaperPath)
}

func messagePanel(v figure.View) chart.Panel {
	partOf := func(r table.Record) string {
		name := strings.TrimPrefix(r.Text("message"), "Compressed")
		if slices.ContainsFunc(messageParts, func(p figure.Part) bool { return p.Name == name }) {
			return name
		}
		return "Other"
	}
	rowsOf := func(v figure.View, p figure.Part) figure.View {
		return v.Where(func(r table.Record) bool { return partOf(r) == p.Name })
	}
	parts := slices.DeleteFunc(slices.Clone(messageParts), func(p figure.Part) bool { return len(rowsOf(v, p).Rows) == 0 })
	var bars []figure.Bar
	for _, configuration := range v.Split(figure.TLS) {
		b := figure.Bar{Name: configuration.Text(figure.TLS)}
		for _, p := range parts {
			b.Values = append(b.Values, figure.Sum(rowsOf(configuration, p).Numbers("bytes")))
		}
		bars = append(bars, b)
	}
	panel := figure.StackedBars("TLS messages from the server", chart.Counts("Size (bytes)", figure.Totals(bars)...), parts, bars, chart.Number)
	panel.Legend = figure.PartKeys(parts)
	return panel
}
