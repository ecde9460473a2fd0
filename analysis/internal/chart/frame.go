package chart

import "math"

const (
	dataLine     = 0.9
	markerRadius = 2.2
)

// Marker is the symbol of a series.
type Marker int

// The markers. Swatch stands for a filled area, in a legend.
const (
	NoMarker Marker = iota
	Circle
	Square
	Triangle
	Diamond
	Wedge
	Swatch
)

// corners are in units of markerRadius, and enclose about the same area.
var corners = [...][]point{
	Square:   {{-0.9, -0.9}, {0.9, -0.9}, {0.9, 0.9}, {-0.9, 0.9}},
	Triangle: {{0, -1.25}, {1.15, 0.8}, {-1.15, 0.8}},
	Diamond:  {{0, -1.25}, {1.1, 0}, {0, 1.25}, {-1.1, 0}},
	Wedge:    {{0, 1.25}, {1.15, -0.8}, {-1.15, -0.8}},
	Swatch:   {{-1.6, -1.6}, {1.6, -1.6}, {1.6, 1.6}, {-1.6, 1.6}},
}

// Style is the look of a series.
type Style struct {
	Colour Colour
	Marker Marker
	Hollow bool
	// Dashes holds lengths of ink and of gap, in points.
	Dashes []float64
}

// XY is a place in a panel, in the units of its axes.
type XY struct{ X, Y float64 }

// Frame draws within a panel's axes. It skips whatever has a NaN coordinate.
type Frame struct {
	scene                    *scene
	x, y                     Axis
	left, right, top, bottom float64
}

func (f Frame) at(x, y float64) point {
	return point{f.left + f.x.fraction(x)*(f.right-f.left), f.bottom - f.y.fraction(y)*(f.bottom-f.top)}
}

// Height is that of the data, in points.
func (f Frame) Height() float64 { return f.bottom - f.top }

// Line joins places, and breaks at each NaN.
func (f Frame) Line(style Style, places ...XY) {
	var run []point
	for _, place := range places {
		if math.IsNaN(place.X + place.Y) {
			f.scene.line(style.Colour, dataLine, style.Dashes, run...)
			run = nil
		} else {
			run = append(run, f.at(place.X, place.Y))
		}
	}
	f.scene.line(style.Colour, dataLine, style.Dashes, run...)
}

// Mark draws the style's marker.
func (f Frame) Mark(style Style, place XY) {
	if !math.IsNaN(place.X + place.Y) {
		f.scene.marker(style, f.at(place.X, place.Y))
	}
}

// Interval draws an error bar through a place. An infinite bound is dotted to
// the edge of the panel, and a NaN one is left out.
func (f Frame) Interval(colour Colour, place XY, low, high float64) {
	for _, bound := range []float64{low, high} {
		if math.IsNaN(place.X+place.Y) || math.IsNaN(bound) {
			continue
		}
		from, to := f.at(place.X, place.Y), f.at(place.X, bound)
		if math.IsInf(bound, 0) {
			f.scene.line(colour, 0.6, []float64{0.8, 1.8}, from, to)
		} else {
			f.scene.line(colour, 0.6, nil, from, to, point{to.x - 1.5, to.y}, point{to.x + 1.5, to.y})
		}
	}
}

// Box fills the area between two corners, and prints text in it if that fits.
func (f Frame) Box(fill Colour, from, to XY, text string) {
	if math.IsNaN(from.X + from.Y + to.X + to.Y) {
		return
	}
	a, b := f.at(from.X, from.Y), f.at(to.X, to.Y)
	f.scene.box(fill, a, b)
	if room := math.Abs(b.x-a.x) - 1; f.scene.measure(smallFont, text) <= room {
		middle := point{(a.x + b.x) / 2, (a.y+b.y)/2 + smallFont.rise()}
		f.scene.write(label{text: text, at: middle, font: smallFont, colour: fill.ink(), align: alignMiddle}, room)
	}
}

func (s *scene) marker(style Style, at point) {
	m := shape{fill: style.Colour, stroke: style.Colour, width: 0.7}
	if style.Hollow {
		m.fill = White
	}
	if style.Marker == Circle {
		m.points, m.radius = []point{at}, markerRadius
	}
	for _, corner := range corners[style.Marker] {
		m.points = append(m.points, point{at.x + markerRadius*corner.x, at.y + markerRadius*corner.y})
	}
	if m.points != nil {
		s.shapes = append(s.shapes, m)
	}
}
