// Package maptext lays loss maps and their predictions out for a terminal.
package maptext

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/table"
)

// Content is tables whose rows have a column "map", and a title for each map.
type Content struct {
	Packets, Predictions, Budgets *table.Table
	Titles                        map[string]string
}

// Write shows one or two maps in full, side by side, and more in a line for each loss rate.
func Write(w io.Writer, c Content) error {
	packets, packetsErr := c.Packets.Records()
	predictions, predictionsErr := c.Predictions.Records()
	budgets, budgetsErr := c.Budgets.Records()
	if err := errors.Join(packetsErr, predictionsErr, budgetsErr); err != nil {
		return err
	}
	var out strings.Builder
	title := func(r table.Record) string { return table.Visible(c.Titles[r.Text("map")]) }
	notes := slices.Clone(c.Predictions.Notes)
	if maps := split(packets, "map"); len(maps) <= 2 {
		var blocks [][]string
		for _, rows := range maps {
			blocks = append(blocks, append([]string{title(rows[0]), ""}, drawMap(rows, costliest(packets), len(maps) == 1)...))
		}
		out.WriteString(sideBySide(blocks))
		for _, rows := range split(predictions, "map") {
			fmt.Fprintf(&out, "\nPredicted for %s\n%s\n", title(rows[0]), strings.Join(byLoss(rows), "\n"))
		}
		notes = slices.Concat(c.Packets.Notes, notes)
	} else {
		out.WriteString(strings.Join(overview(predictions, title), "\n") + "\n")
		notes = append(notes, "Narrow it to one or two maps with --only to see each packet.")
	}
	for _, r := range budgets {
		fmt.Fprintf(&out, "\n%s: %s.", title(r), r.Text("answer"))
	}
	if len(budgets) > 0 {
		out.WriteString("\n")
	}
	for _, flag := range c.Predictions.Flags {
		notes = append(notes, "* "+flag.String())
	}
	for _, note := range notes {
		out.WriteString("\n" + Wrap(note))
	}
	_, err := fmt.Fprintln(w, out.String())
	return err
}

// Wrap breaks a paragraph into lines.
func Wrap(paragraph string) string {
	return strings.Join(lists.Map(strings.Split(text.WrapSoft(paragraph, 110), "\n"), func(line string) string { return strings.TrimRight(line, " ") }), "\n")
}

// split groups the rows that agree on a column.
func split(rows []table.Record, column string) [][]table.Record {
	return lists.Group(rows, func(r table.Record) string { return r.Text(column) })
}

func aligned(rows [][]string) []string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder takes everything
	return lists.Map(strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n"), func(line string) string { return strings.TrimRight(line, " ") })
}

func costliest(packets []table.Record) (most float64) {
	for _, r := range packets {
		if cost := r.Float("cost_ms"); cost > most {
			most = cost
		}
	}
	return most
}

var brief = strings.NewReplacer(
	"ChangeCipherSpec, ", "", "EncryptedExtensions, ", "", "CertificateVerify", "CertVerify", "Certificate", "Cert", "NewSessionTicket", "Ticket",
	"ApplicationData", "Data", "tail-loss probe", "probe", "fast retransmit", "fast")

// drawMap gives each packet a line, but bare ACKs that cost nothing share one.
func drawMap(packets []table.Record, most float64, roomy bool) []string {
	width, word := 8.0, brief.Replace
	if roomy {
		width, word = 24, func(s string) string { return s }
	}
	rows := [][]string{{"lost packet", "carries", "cost ms", "", "recovery"}}
	var free int
	var dearestFree float64
	for _, r := range packets {
		cost := r.Float("cost_ms")
		if strings.Contains(r.Text("drop"), "-ack") && math.Abs(cost) < 5 {
			free, dearestFree = free+1, max(dearestFree, cost)
			continue
		}
		spelt, bar := "failed", ""
		if !math.IsNaN(cost) {
			spelt, bar = fmt.Sprintf("%7.0f", math.Round(cost)+0), strings.Repeat("#", int(math.Ceil(width*max(cost-5, 0)/max(most, 1))))
		}
		rows = append(rows, []string{table.Visible(r.Text("drop")), word(table.Visible(r.Text("message"))), spelt, bar, word(table.Visible(r.Text("recovery")))})
	}
	if free > 0 {
		rows = append(rows, []string{fmt.Sprintf("%d bare ACKs", free), "", fmt.Sprintf("%7s", fmt.Sprintf("<%.0f", math.Floor(dearestFree)+1)), "", ""})
	}
	return aligned(rows)
}

func sideBySide(blocks [][]string) string {
	var out strings.Builder
	height := 0
	for _, block := range blocks {
		height = max(height, len(block))
	}
	for i := range height {
		line := ""
		for _, block := range blocks {
			width := slices.Max(lists.Map(block, utf8.RuneCountInString))
			line += fmt.Sprintf("%-*s    ", width, append(slices.Clip(block), make([]string, height)...)[i])
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return out.String()
}

// spell gives a prediction with its bounds, and a star where it has a warning.
func spell(r table.Record) string {
	number := func(column string) string {
		switch x := r.Float(column); {
		case math.IsNaN(x):
			return "?"
		case strings.HasSuffix(r.Text("figure"), "_ms"):
			return fmt.Sprintf("%.0f", x)
		case x > 0 && x < 0.005:
			return "<0.01"
		default:
			return fmt.Sprintf("%.2f", x)
		}
	}
	cell := number("predicted")
	if low, high := number("predicted_low"), number("predicted_high"); low != high {
		cell += " [" + low + ", " + high + "]"
	}
	if len(r.Flags) > 0 {
		cell += "*"
	}
	return cell
}

var figureNames = strings.NewReplacer("p999", "p99.9", "failed", "timeout", "_pct", " %", "_", " ")

// byLoss has a line for each figure and a column for each loss rate.
func byLoss(predictions []table.Record) []string {
	rates := split(predictions, "loss_pct")
	rows := [][]string{{"at loss"}}
	for _, r := range rates[0] {
		rows = append(rows, []string{figureNames.Replace(r.Text("figure"))})
	}
	for _, rate := range rates {
		rows[0] = append(rows[0], rate[0].Text("loss_pct")+"%")
		for i, r := range rate {
			rows[i+1] = append(rows[i+1], spell(r))
		}
	}
	return aligned(rows)
}

func overview(predictions []table.Record, title func(table.Record) string) []string {
	shown := []string{"p50_ms", "p95_ms", "p99_ms", "one_second_pct"}
	rows := [][]string{{"map", "loss", "p50 ms", "p95 ms", "p99 ms", "one second %"}}
	for _, one := range split(predictions, "map") {
		for _, rate := range split(one, "loss_pct") {
			row := []string{title(rate[0]), rate[0].Text("loss_pct") + "%"}
			for _, r := range rate {
				if slices.Contains(shown, r.Text("figure")) {
					row = append(row, spell(r))
				}
			}
			rows = append(rows, row)
		}
	}
	return aligned(rows)
}
