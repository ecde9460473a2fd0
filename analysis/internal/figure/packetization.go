package figure

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

// messageParts is the messages that a post-quantum algorithm enlarges, the rest, and the response.
var messageParts = []part{
	{"ServerHello", partColours[0]}, {"Certificate", partColours[1]}, {"CertificateVerify", partColours[2]},
	{"Other", grey}, {"ApplicationData", partColours[3]},
}

// packetization is the paper's Figure 2.
func packetization(s *study) *Figure {
	v := s.view("packetization", "server_payload_segments").where(func(r table.Record) bool { return known(r.Float(mtuAxis)) })
	if v = v.showing(paperPath, mtuAxis).thinned(8, mtuAxis); len(v.rows) == 0 {
		return nil
	}
	e := estimates{axis: mtuAxis, levels: v.levels(mtuAxis), value: "server_payload_segments"}
	c := chart.Chart{Columns: 2, Panels: []chart.Panel{{
		Title: "Segments from the server", Legend: append(s.legend(v), v.hollowKey()...),
		X: e.xAxis(), Y: chart.Counts("Payload segments per connection", v.numbers(e.value)...), Height: panelHeight,
		Draw: func(f chart.Frame) { e.draw(f, s, v) },
	}}}
	description := []string{"The TCP segments with payload that the server sends on a connection that loses nothing, with any HTTP response."}
	if messages := v.messages(s); len(messages.rows) > 0 {
		c.Panels = append(c.Panels, messagePanel(messages))
		description = []string{
			"(a) " + description[0],
			"(b) The server's TLS messages, without record headers, at " + condition(mtuAxis, messages.text(mtuAxis)) + ", from one connection.",
			when(slices.Contains(messages.values("inferred"), "true"), "Encrypted messages are named by their order and size."),
		}
		v.rows = slices.Concat(v.rows, messages.rows)
	}
	return &Figure{Name: "packetization", Title: "Packetization", chart: c, Caption: v.caption(description...)}
}

// messages returns the messages of the view's own rows, at one MTU.
func (v view) messages(s *study) view {
	messages := s.view("messages", "bytes").where(func(m table.Record) bool {
		return slices.ContainsFunc(v.rows, func(r table.Record) bool {
			return !slices.ContainsFunc(v.axes, func(axis table.Column) bool { return r.Text(axis.Name) != m.Text(axis.Name) })
		})
	})
	return messages.with("sender", "server").showing(paperPath)
}

func messagePanel(v view) chart.Panel {
	partOf := func(r table.Record) string {
		name := strings.TrimPrefix(r.Text("message"), "Compressed")
		if slices.ContainsFunc(messageParts, func(p part) bool { return p.name == name }) {
			return name
		}
		return "Other"
	}
	rowsOf := func(v view, p part) view { return v.where(func(r table.Record) bool { return partOf(r) == p.name }) }
	parts := slices.DeleteFunc(slices.Clone(messageParts), func(p part) bool { return len(rowsOf(v, p).rows) == 0 })
	var bars []bar
	for _, configuration := range v.split(tlsAxis) {
		b := bar{name: configuration.text(tlsAxis)}
		for _, p := range parts {
			b.values = append(b.values, sum(rowsOf(configuration, p).numbers("bytes")))
		}
		bars = append(bars, b)
	}
	panel := stackedBars("TLS messages from the server", chart.Counts("Size (bytes)", totals(bars)...), parts, bars, chart.Number)
	panel.Legend = partKeys(parts)
	return panel
}
