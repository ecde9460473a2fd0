package audit

import (
	"io"
	"math"
	"regexp"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/analysis/report"
	"github.com/pqlab/pqlab/internal/table"
)

// A page lists so many rows of a table, and draws so many bars.
const listedRows, drawnRows = 200, 12

// folders are left out of a page, which is for others to read.
var folders = regexp.MustCompile(`[^\s]*[/\\]`)

func first[T any](items []T, most int) []T { return items[:min(len(items), most)] }

// WritePage writes one HTML page that works offline.
func (a *Audit) WritePage(w io.Writer) error {
	files := lists.Map(a.set.outcome.Files, func(f pcapview.FileTotals) string {
		return a.names.file(f.File)
	})
	lead := a.lead()
	lead.Parts = append(lead.Parts, report.Part{Notes: lists.Map(a.Warnings, func(warning string) string { return folders.ReplaceAllString(warning, "") })})
	return report.Page{
		Command: "audit", Title: english.ListedUpTo(2, files), Lead: lead,
		Footer: "<code>pqlab audit --format csv</code> or <code>json</code> gives every row. <code>pqlab pcap FILE --stream N</code> explains one connection.",
		Sections: []report.Section{
			a.changeSection(),
			a.readinessSection("groups", "By "+groupTitles[a.By], "Those with the most handshakes that were not post-quantum come first.", a.By, a.Rows),
			a.readinessSection("kinds", "By kind of client", "Clients are alike if their hellos are. Many programs can share one address, and one program has many.", "hello_kind", a.Kinds),
			a.networkSection(), a.projectionSection(),
			{ID: "ladders", Heading: "Telling connections", Sentence: "One handshake of each kind, packet by packet.", Ladders: a.set.telling.ladders(a.names)},
		},
	}.Write(w)
}

// listing makes a table of the first rows. Each row's values are as sheet.Cell takes them.
func listing[T any](name, title string, columns []table.Column, rows []T, values func(T) []any) report.Listing {
	t := &table.Table{Name: name, Columns: columns, Notes: rest(len(rows)), Rows: func(yield func(table.Row) error) error {
		for _, row := range first(rows, listedRows) {
			if err := yield(table.Row{Cells: lists.Map(values(row), sheet.Cell)}); err != nil {
				return err
			}
		}
		return nil
	}}
	return report.Listing{Table: t, Title: title}
}

func rest(rows int) []string {
	return lists.WithoutBlanks([]string{figure.When(rows > listedRows, "The other "+english.Counted(rows-listedRows, "row")+" are in the JSON.")})
}

var outcomeParts = []struct {
	figure.Part
	of []count
}{
	{figure.Part{Name: "Post-quantum", Colour: figure.PartColours[2]}, []count{negotiated}},
	{figure.Part{Name: "The server's move", Colour: figure.PartColours[3]}, []count{serverPassedOver, serverTooOld}},
	{figure.Part{Name: "The client's move", Colour: figure.PartColours[4]}, []count{clientLacksGroup, clientTooOld}},
	{figure.Part{Name: "Resumed, failed or unknown", Colour: figure.Grey}, []count{resumedOnly, noChoice, cannotTell}},
}

func (a *Audit) readinessSection(id, heading, sentence, of string, rows []Row) report.Section {
	if len(rows) == 0 {
		return report.Section{}
	}
	var parts []figure.Part
	bars := lists.Map(first(rows, drawnRows), func(r Row) figure.Bar { return figure.Bar{Name: english.Paragraph(r.Name, r.Hello)} })
	for _, part := range outcomeParts {
		parts = append(parts, part.Part)
		for i := range bars {
			bars[i].Values = append(bars[i].Values, float64(rows[i].of(part.of...)))
		}
	}
	t := a.table(of, first(rows, listedRows))
	t.Notes = rest(len(rows))
	shown := append([]string{t.Columns[0].Name, t.Columns[1].Name}, lists.Map([]count{handshakes, offered, negotiated, clientLacksGroup, clientTooOld, serverPassedOver, serverTooOld}, func(c count) string { return countNames[c] })...)
	return report.Section{ID: id, Heading: heading, Sentence: sentence, Tables: []report.Listing{{Table: t, Title: "Counts", Lead: shown}}, Figures: []figure.Figure{{
		Name: id, Title: "Key exchange " + strings.ToLower(heading), Caption: "The first " + english.Counted(len(bars), "row") + " of the table below.",
		Chart: chart.Chart{Legend: figure.PartKeys(parts), Panels: []chart.Panel{figure.StackedBars("", chart.Counts("Handshakes", append(figure.Totals(bars), 0)...), parts, bars, func(n float64) string { return number(int(n)) })}},
	}}}
}

func (a *Audit) networkSection() report.Section {
	columns := append(sheet.Text("network", "of", "transport", "suspect"), sheet.Numbers(0, "split", "split_failed", "whole", "whole_failed")...)
	return report.Section{ID: "networks", Heading: "Split hellos by network",
		Sentence: "A post-quantum hello often takes two packets, and some middleboxes and servers cannot read one that does. These networks had such a hello go unanswered.",
		Tables: []report.Listing{listing("networks", "Hellos that spanned packets, and that fit one", columns, a.Networks, func(n Network) []any {
			return []any{n.Name, n.Of, n.Transport, n.Suspect, n.Split, n.SplitFailed, n.Whole, n.WholeFailed}
		})}}
}

func (a *Audit) projectionSection() report.Section {
	if len(a.Projections) == 0 {
		return report.Section{}
	}
	columns := append(append(sheet.Text("server"), sheet.Numbers(0, "handshakes", "flight_bytes", "room_bytes", "mean_rtt_ms")...),
		sheet.Text("initial_window", "chain", "would_pay_with_ML-DSA-44", "would_pay_with_ML-DSA-65")...)
	assumed := map[bool]string{false: ", assumed"}
	l := listing("projections", "Each server's flight, and who would pay another round trip", columns, a.Projections, func(p Projection) []any {
		row := []any{p.Server, p.Handshakes, p.FlightBytes, p.RoomBytes, p.RTTMS, number(p.Window) + assumed[p.WindowSeen]}
		if p.Targets == nil {
			return append(row, "post-quantum, or as long", "", "")
		}
		return append(row, english.Counted(p.Certificates, "certificate")+assumed[p.ChainSeen], p.Targets[targets[0].name].share(p.Handshakes), p.Targets[targets[1].name].share(p.Handshakes))
	})
	const loopbackRoom = 100_000 // it would dwarf the others
	parts := []figure.Part{{Name: "The flight today", Colour: figure.PartColours[1]}, {Name: "Room before the cliff", Colour: figure.Grey}, {Name: "Past the cliff", Colour: figure.PartColours[4]}}
	bars := lists.Map(first(lists.Where(a.Projections, func(p Projection) bool { return p.RoomBytes < loopbackRoom }), drawnRows), func(p Projection) figure.Bar {
		flight, room := float64(p.FlightBytes)/1000, float64(p.RoomBytes)/1000
		return figure.Bar{Name: p.Server, Values: []float64{flight + min(room, 0), room, -room}}
	})
	longest := lists.Map(bars, func(b figure.Bar) float64 { return b.Values[0] + math.Abs(b.Values[1]) })
	return report.Section{ID: "projection", Heading: "A projection for ML-DSA", Tables: []report.Listing{l},
		Sentence: "This is arithmetic on what the capture shows, and no measurement; pqlab check measures a chain. A server's flight is its part of the handshake, and past a cliff it costs another round trip. " +
			"An encrypted chain is taken to be as many RSA certificates as its size suggests, with two SCTs, the receipts of certificate logs. A window that no wait showed is taken to be ten segments.",
		Figures: first([]figure.Figure{{Name: "room", Title: "Room before the first cliff", Caption: "Each server's commonest full handshake.",
			Chart: chart.Chart{Legend: figure.PartKeys(parts), Panels: []chart.Panel{figure.StackedBars("", chart.Linear("Kilobytes", append(longest, 0)...), parts, bars, figure.Rounded)}}}}, len(bars))}
}

func (a *Audit) changeSection() report.Section {
	if a.Comparison == nil || len(a.Comparison.Changes) == 0 {
		return report.Section{}
	}
	parts := []figure.Part{{Name: "Before", Colour: figure.PartColours[1]}, {Name: "After", Colour: figure.PartColours[3]}}
	bars := lists.Gather(lists.Where(a.Comparison.Changes, func(c Change) bool { return c.is != nil && (c.Before+c.After > 0 || c.name == "failed_pct") }), func(c Change) []figure.Bar {
		return []figure.Bar{{Name: c.title, Values: []float64{c.Before, 0}}, {Values: []float64{0, c.After}}}
	})
	columns := append(sheet.Text("client", "example", "server"), sheet.Numbers(0, "completed_before", "refused_after")...)
	return report.Section{ID: "changes", Heading: "Before and after", Sentence: "The captures before are weighted to the same mix of server names and round trips as those after.",
		Figures: []figure.Figure{{Name: "changes", Title: "Shares of handshakes", Caption: "The table at the top has the intervals.",
			Chart: chart.Chart{Legend: figure.PartKeys(parts), Panels: []chart.Panel{figure.StackedBars("", chart.Linear("Percent", 0, 100), parts, bars, figure.Rounded)}}}},
		Tables: []report.Listing{listing("locked_out", "Clients that are locked out", columns, a.Comparison.LockedOut, func(l LockedOut) []any {
			return []any{l.Client, l.Example, l.Server, l.CompletedBefore, l.RefusedAfter}
		})}}
}
