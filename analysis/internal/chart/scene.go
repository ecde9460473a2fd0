// Package chart lays out panels of data and writes them as SVG, PDF and PNG.
//
// docs/architecture.md gives the measurements by which it stays in place of gonum/plot.
package chart

import (
	"fmt"
	"image/color"
	"io"
	"math"
)

// Colour is 0xRRGGBB, or None.
type Colour int32

// The colours of everything but data.
const (
	None  Colour = -1
	Black Colour = 0x000000
	White Colour = 0xffffff
	rule  Colour = 0xe4e4e4
)

func (c Colour) rgb() (r, g, b int) { return int(c >> 16 & 255), int(c >> 8 & 255), int(c & 255) }

func (c Colour) rgba() color.RGBA {
	r, g, b := c.rgb()
	return color.RGBA{R: uint8(r), G: uint8(g), B: uint8(b), A: 255}
}

// ink is the colour of text that is legible on c.
func (c Colour) ink() Colour {
	if color.GrayModel.Convert(c.rgba()).(color.Gray).Y < 125 {
		return White
	}
	return Black
}

// Blend returns the colour at a fraction of the way along a ramp.
func Blend(ramp []Colour, fraction float64) Colour {
	at := min(max(fraction, 0), 1) * float64(len(ramp)-1)
	i := min(int(at), len(ramp)-2)
	mix := func(a, b int) Colour { return Colour(math.Round(float64(a) + (at-float64(i))*float64(b-a))) }
	r0, g0, b0 := ramp[i].rgb()
	r1, g1, b1 := ramp[i+1].rgb()
	return mix(r0, r1)<<16 | mix(g0, g1)<<8 | mix(b0, b1)
}

// point is in typographic points from the top left corner.
type point struct{ x, y float64 }

// shape is a line, a polygon if it has a fill, or a circle if it has a radius.
type shape struct {
	points       []point
	radius       float64
	fill, stroke Colour
	width        float64
	dashes       []float64
}

// The share of a label that lies before its position.
const (
	alignStart  = 0
	alignMiddle = 0.5
	alignEnd    = 1
)

type label struct {
	text   string
	at     point // on the baseline
	font   font
	colour Colour
	align  float64
	upward bool
}

// scene is a finished layout, the same for every format. Labels lie over shapes.
type scene struct {
	title         string
	width, height float64
	shapes        []shape
	labels        []label
	// anyRune says that the viewer brings fonts for what ours lacks.
	anyRune bool
}

func (s *scene) line(colour Colour, width float64, dashes []float64, points ...point) {
	if len(points) > 1 {
		s.shapes = append(s.shapes, shape{points: points, fill: None, stroke: colour, width: width, dashes: dashes})
	}
}

func (s *scene) box(fill Colour, a, b point) {
	s.shapes = append(s.shapes, shape{points: []point{a, {b.x, a.y}, b, {a.x, b.y}}, fill: fill, stroke: White, width: 0.4})
}

// write adds a label, shortened to fit the room.
func (s *scene) write(l label, room float64) {
	if l.text = l.font.fit(s.spell(l.text), room); l.text != "" {
		s.labels = append(s.labels, l)
	}
}

// Write writes the chart as "svg", "pdf" or "png". The same chart gives the same bytes.
func (c Chart) Write(w io.Writer, format, title string) error {
	write := map[string]func(*scene, io.Writer) error{
		"svg": (*scene).writeSVG, "pdf": (*scene).writePDF, "png": (*scene).writePNG,
	}[format]
	if write == nil {
		return fmt.Errorf("there is no figure format %q; choose from svg, pdf, png", format)
	}
	s := &scene{title: title, anyRune: format == "svg"}
	c.layOut(s)
	return write(s, w)
}
