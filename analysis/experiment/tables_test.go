package experiment

import (
	"maps"
	"math"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// row holds a string or a float64 for each column, and table.Flag for "flag".
type row map[string]any

func (r row) and(more row) row {
	both := maps.Clone(r)
	maps.Copy(both, more)
	return both
}

// cross gives each row each value of a column.
func cross[T string | float64](rows []row, column string, values ...T) (crossed []row) {
	for _, r := range rows {
		for _, value := range values {
			crossed = append(crossed, r.and(row{column: value}))
		}
	}
	return crossed
}

// made is tables by name. Their numbers are made up.
type made map[string][]row

var testAxes = []string{"stack", "tls", "mtu", "rtt_ms", "loss_pct", "repeat", "host", "group", "initcwnd", "client_stack"}

func (m made) table(name string) *table.Table {
	rows := m[name]
	if rows == nil {
		return nil
	}
	t := &table.Table{Name: name, Optional: lists.Map(axis.All, axis.Axis.Column)}
	for _, column := range slices.Concat(testAxes, slices.Sorted(maps.Keys(rows[0]))) {
		value, has := rows[0][column]
		if has && column != "flag" && !slices.ContainsFunc(t.Columns, func(c table.Column) bool { return c.Name == column }) {
			_, numeric := value.(float64)
			t.Columns = append(t.Columns, table.Column{Name: column, Numeric: numeric, Axis: slices.Contains(testAxes, column)})
		}
	}
	t.Rows = func(yield func(table.Row) error) error {
		for _, r := range rows {
			if err := yield(r.cells(t.Columns)); err != nil {
				return err
			}
		}
		return nil
	}
	return t
}

func (r row) cells(columns []table.Column) (out table.Row) {
	for _, column := range columns {
		text, _ := r[column.Name].(string)
		cell := table.Text(text)
		if number, ok := r[column.Name].(float64); ok && column.Axis {
			cell = table.Exact(number)
		} else if ok {
			cell = table.Float(number)
		}
		out.Cells = append(out.Cells, cell)
	}
	if flag, ok := r["flag"].(table.Flag); ok {
		out.Flags = []table.Flag{flag}
	}
	return out
}

// paperShaped has the paper's grid: 240 profiles for each configuration.
func paperShaped(names ...string) made {
	configurations := cross([]row{{}}, "tls", names...)
	losses := []float64{0, 0.1, 0.5, 1, 2}
	wires := cross(cross(configurations, "stack", "old", "new"), "mtu", 1500.0, 1400, 1280)
	m := made{}
	for _, r := range cross(cross(cross(cross(wires, "rtt_ms", 0.0, 20, 50, 100), "loss_pct", losses...), "repeat", 1.0, 2), "host", "here") {
		rtt := r["rtt_ms"].(float64)
		p99 := 15 + 3*rtt + 500*r["loss_pct"].(float64) + 20*r["repeat"].(float64)
		m["profiles"] = append(m["profiles"], r.and(row{
			"group": "of " + r["tls"].(string), "client_stack": r["stack"], "p99_ms": p99, "p99_low_ms": 0.9 * p99, "p99_high_ms": 1.3 * p99,
			"startup_ms": 9.0, "connect_ms": rtt, "handshake_ms": rtt + 2, "response_ms": rtt + 1,
		}))
		for i := range 60 {
			m["distribution"] = append(m["distribution"], r.and(row{"ttfb_ms": p99 * float64(30+i) / 70, "share_slower_pct": 99 * math.Pow(0.89, float64(i))}))
		}
	}
	for _, r := range cross(cross(configurations, "loss_pct", losses...), "delay_class", "round_trip", "sub_second", "one_second") {
		share := 2 * r["loss_pct"].(float64)
		m["classes"] = append(m["classes"], r.and(row{"share_pct": share, "share_low_pct": 0.9 * share, "share_high_pct": 1.1 * share, "predicted_pct": share}))
	}
	for _, r := range cross(cross(configurations, "delay_class", "one_second", "longer"), "cause", "syn-lost", "a-new-cause") {
		m["causes"] = append(m["causes"], r.and(row{"requests": 21.0, "share_of_class_pct": 50.0}))
	}
	for _, r := range wires {
		m["packetization"] = append(m["packetization"], r.and(row{"server_payload_segments": math.Ceil(9000 / r["mtu"].(float64))}))
	}
	for _, r := range cross(wires, "message", "ClientHello", "ServerHello", "Certificate", "Finished") {
		sender := "server"
		if r["message"] == "ClientHello" {
			sender = "client"
		}
		m["messages"] = append(m["messages"], r.and(row{"bytes": 3001.0, "inferred": "false", "sender": sender}))
	}
	return m
}

// only keeps the rows that have a value, or lack its column.
func (m made) only(column string, value any) made {
	kept := made{}
	for name, rows := range m {
		for _, r := range rows {
			if r[column] == nil || r[column] == value {
				kept[name] = append(kept[name], r)
			}
		}
	}
	return kept
}
