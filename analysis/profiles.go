package analysis

import (
	"math"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// measure is a column computed from a profile.
type measure struct {
	table.Column
	of func(*profile) table.Cell
}

func count(name string, of func(*profile) int) measure {
	return measure{table.Column{Name: name, Numeric: true}, func(p *profile) table.Cell { return table.Int(of(p)) }}
}

func figure(name string, decimals int, of func(*profile) float64) measure {
	return measure{table.Column{Name: name, Numeric: true, Decimals: decimals}, func(p *profile) table.Cell { return table.Float(of(p)) }}
}

func classCount(name, class string) measure {
	return count(name, func(p *profile) int { return p.classes[class] })
}

func percentile(name string, fraction float64) measure {
	return figure(name, 1, func(p *profile) float64 { return p.percentile(fraction) })
}

func typical(name string, counts func(*profile) map[int]int) measure {
	return measure{table.Column{Name: name, Numeric: true}, func(p *profile) table.Cell {
		mode, known := stats.Mode(counts(p))
		return intCell(archive.Optional[int]{Value: mode, Known: known})
	}}
}

var profileMeasures = []measure{
	count("requests", func(p *profile) int { return p.requests }),
	classCount("failures", classFailed),
	percentile("p50_ms", 0.5),
	percentile("p95_ms", 0.95),
	percentile("p99_ms", 0.99),
	figure("p99_low_ms", 1, func(p *profile) float64 {
		low, _ := stats.PercentileInterval(p.ttfb, 0.99, intervalAlpha)
		return low
	}),
	figure("p99_high_ms", 1, func(p *profile) float64 {
		_, high := stats.PercentileInterval(p.ttfb, 0.99, intervalAlpha)
		return high
	}),
	classCount("sub_second", classSubSecond),
	classCount("one_second", classOneSecond),
	classCount("longer", classLonger),
	figure("one_second_pct", 2, func(p *profile) float64 { return percent(p.classes[classOneSecond], p.requests) }),
	figure("one_second_predicted_pct", 2, func(p *profile) float64 {
		if p.dropsChosen() {
			return math.NaN()
		}
		return predictedOneSecondPct(p.asked("loss_pct"))
	}),
	{table.Column{Name: "syn_lost", Numeric: true}, func(p *profile) table.Cell { return intCell(p.synLost) }},
	typical("server_payload_segments", func(p *profile) map[int]int { return p.payloadSegments }),
	typical("server_flight_bytes", func(p *profile) map[int]int { return p.flightBytes }),
	{table.Column{Name: "negotiated_group"}, func(p *profile) table.Cell {
		group, _ := stats.Mode(p.groups)
		return table.Text(group)
	}},
	count("planned_requests", func(p *profile) int { return p.planned.Requests }),
	figure("measured_loss_pct", 2, func(p *profile) float64 { return percent(p.linkDrops, p.linkPackets) }),
	figure("wire_rtt_ms", 2, func(p *profile) float64 { return stats.Percentile(p.wireRTT, 0.5) }),
	{table.Column{Name: "link_late_p99_ms", Numeric: true, Decimals: 3}, func(p *profile) table.Cell { return floatCell(p.linkLateP99) }},
	{table.Column{Name: "profile"}, func(p *profile) table.Cell { return table.Text(p.planned.ID) }},
}

func (s *Study) profilesTable() *table.Table {
	return s.tableOfProfiles(s.axes(measureColumns(profileMeasures)), profileMeasures)
}

func (s *Study) tableOfProfiles(axes []axis, measures []measure) *table.Table {
	flags, occurring := s.flags()
	return &table.Table{
		Columns: append(axisColumns(axes), measureColumns(measures)...),
		Flags:   occurring,
		Notes:   s.sampleNotes(),
		Rows: func(yield func(table.Row) error) error {
			for _, p := range s.profiles {
				row := table.Row{Cells: axisCells(axes, p), Flags: flags[p]}
				for _, m := range measures {
					row.Cells = append(row.Cells, m.of(p))
				}
				if err := yield(row); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func measureColumns(measures []measure) (columns []table.Column) {
	for _, m := range measures {
		columns = append(columns, m.Column)
	}
	return columns
}

func intCell(o archive.Optional[int]) table.Cell {
	if !o.Known {
		return table.Cell{}
	}
	return table.Int(o.Value)
}

func floatCell(o archive.Optional[float64]) table.Cell {
	if !o.Known {
		return table.Cell{}
	}
	return table.Float(o.Value)
}
