package figure

import "github.com/pqlab/pqlab/analysis/internal/figure/internal/chart"

const barPitch = 17 // points

// part is one colour of a stacked bar.
type part struct {
	name   string
	colour chart.Colour
}

// bar holds a value for each part. NaN draws nothing.
type bar struct {
	name   string
	values []float64
}

func partKeys(parts []part) (keys []chart.Key) {
	for _, p := range parts {
		keys = append(keys, chart.Key{Label: p.name, Style: chart.Style{Colour: p.colour, Marker: chart.Swatch}})
	}
	return keys
}

func totals(bars []bar) (sums []float64) {
	for _, b := range bars {
		sums = append(sums, sum(b.values))
	}
	return sums
}

// sum passes over NaN.
func sum(values []float64) (total float64) {
	for _, value := range values {
		if known(value) {
			total += value
		}
	}
	return total
}

// stackedBars lays bars on their sides, which leaves room for long names.
func stackedBars(title string, x chart.Axis, parts []part, bars []bar, spell func(float64) string) chart.Panel {
	var names []string
	for _, b := range bars {
		names = append(names, b.name)
	}
	return chart.Panel{
		Title: title, X: x, Y: chart.Levels("", names...).Reversed(), Height: barPitch * float64(len(bars)),
		Draw: func(f chart.Frame) {
			// A taller neighbour stretches the panel, but must not swell its bars.
			half := min(0.36, 0.7*barPitch*float64(len(bars))/f.Height())
			for row, b := range bars {
				start, y := 0.0, float64(row)
				for i, value := range b.values {
					if value > 0 {
						f.Box(parts[i].colour, chart.XY{X: start, Y: y - half}, chart.XY{X: start + value, Y: y + half}, spell(value))
						start += value
					}
				}
			}
		},
	}
}
