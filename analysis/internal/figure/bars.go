package figure

import (
	"gonum.org/v1/gonum/floats"

	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/lists"
)

const barPitch = 17

// Part is one colour of a stacked bar.
type Part struct {
	Name   string
	Colour chart.Colour
}

// Bar holds a value for each part. NaN draws nothing.
type Bar struct {
	Name   string
	Values []float64
}

// PartKeys is the legend of some parts.
func PartKeys(parts []Part) []chart.Key {
	return lists.Map(parts, func(p Part) chart.Key {
		return chart.Key{Label: p.Name, Style: chart.Style{Colour: p.Colour, Marker: chart.Swatch}}
	})
}

// Totals gives the length of each bar.
func Totals(bars []Bar) []float64 {
	return lists.Map(bars, func(b Bar) float64 { return Sum(b.Values) })
}

// Sum passes over NaN.
func Sum(values []float64) float64 { return floats.Sum(lists.Where(values, Known)) }

// StackedBars lays bars on their sides, which leaves room for long names.
func StackedBars(title string, x chart.Axis, parts []Part, bars []Bar, spell func(float64) string) chart.Panel {
	names := lists.Map(bars, func(b Bar) string { return b.Name })
	return chart.Panel{
		Title: title, X: x, Y: chart.Levels("", names...).Reversed(), Height: barPitch * float64(len(bars)),
		Draw: func(f chart.Frame) {
			// A taller neighbour stretches the panel, but must not swell its bars.
			half := min(0.36, 0.7*barPitch*float64(len(bars))/f.Height())
			for row, b := range bars {
				start, y := 0.0, float64(row)
				for i, value := range b.Values {
					if value > 0 {
						f.Box(parts[i].Colour, chart.XY{X: start, Y: y - half}, chart.XY{X: start + value, Y: y + half}, spell(value))
						start += value
					}
				}
			}
		},
	}
}
