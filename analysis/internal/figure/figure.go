// Package figure draws a study's computed tables. It computes no statistic, so
// a figure cannot disagree with a table.
package figure

import (
	"io"

	"github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"
	"github.com/pqlab/pqlab/internal/table"
)

// Figure is a drawing and the words that must travel with it. Title and
// Caption are plain text, and may hold names from a grid.
type Figure struct {
	// Name is a file stem.
	Name, Title, Caption string

	chart chart.Chart
}

// makers lists the figures in reading order. Each returns nil where the data
// does not support it.
var makers = []func(*study) *Figure{
	tailLatency, delayClasses, lossMap, predictedTail, packetization,
	underLoad("workers", "Throughput and tail against concurrent workers", "Each worker starts a request when its last one ends."),
	underLoad("rate", "Throughput and tail against the arrival rate", "Requests start on a schedule, and their times count from it."),
	sessions, payload, chains, distribution, heatMap, causes, phases,
}

// All returns the figures that the tables support, in reading order. tables
// returns nil for a name that it does not know.
func All(tables func(name string) *table.Table) ([]Figure, error) {
	s := &study{tables: tables, read: map[string]view{}}
	var figures []Figure
	for _, maker := range makers {
		if f := maker(s); f != nil {
			figures = append(figures, *f)
		}
	}
	if s.err != nil {
		return nil, s.err
	}
	return figures, nil
}

// Write writes the figure, 7 inches wide, as "svg", "pdf" or "png" (300 dpi).
// The same figure gives the same bytes.
func (f Figure) Write(w io.Writer, format string) error { return f.chart.Write(w, format, f.Title) }
