package chart

import (
	"fmt"
	"math"
	"strings"
)

// In points. The page is 7 inches wide, as two columns of a journal are.
const (
	pageWidth  = 504.0
	phoneWidth = 270.0
	margin     = 5.0
	panelGap   = 12.0
	lineHeight = 12.0
	tickLength = 3.0
	sampleSize = 18.0
)

// Chart is panels in rows, under a legend.
type Chart struct {
	Legend  []Key
	Panels  []Panel
	Columns int
	// Narrow stacks the panels, for a phone. Caption, if set, is printed beneath them.
	Narrow  bool
	Caption string
}

// Panel is one pair of axes.
type Panel struct {
	Title string
	// Legend holds the keys that apply to this panel alone.
	Legend []Key
	X, Y   Axis
	// Height is that of the data, in points.
	Height float64
	Draw   func(Frame)
}

// Key is an entry of a legend.
type Key struct {
	Label string
	Style Style
}

func (c Chart) layOut(s *scene) {
	columns := min(max(c.Columns, 1), len(c.Panels))
	if s.width = pageWidth; c.Narrow {
		s.width, columns = phoneWidth, 1
	}
	top := s.legend(c.Legend, point{margin, margin}, s.width-2*margin)
	width := (s.width - 2*margin - panelGap*float64(columns-1)) / float64(columns)
	gutters := make([]float64, columns) // shared, so that a column's axes line up
	for i, p := range c.Panels {
		gutters[i%columns] = max(gutters[i%columns], s.gutter(p.Y, width))
	}
	for first := 0; first < len(c.Panels); first += columns {
		row := c.Panels[first:min(first+columns, len(c.Panels))]
		left := func(i int) float64 { return margin + float64(i)*(width+panelGap) }
		dataTop, height := top, 0.0
		for i, p := range row {
			title := p.Title
			if len(c.Panels) > 1 {
				title = fmt.Sprintf("(%c) %s", 'a'+first+i, title)
			}
			s.write(label{text: title, at: point{left(i), top + lineHeight}, font: titleFont}, width)
			dataTop = max(dataTop, s.legend(p.Legend, point{left(i), top + lineHeight + 4}, width)+6)
			height = max(height, p.Height)
		}
		for i, p := range row {
			f := Frame{scene: s, x: p.X, y: p.Y, top: dataTop, bottom: dataTop + height}
			f.left, f.right = left(i)+gutters[i], left(i)+width-8
			f.drawY(left(i))
			f.drawX()
			s.line(Black, 0.6, nil, point{f.left - 0.5, f.top}, point{f.left - 0.5, f.bottom + 0.5}, point{f.right, f.bottom + 0.5})
			p.Draw(f)
		}
		top = dataTop + height + 2*lineHeight + 6
	}
	s.height = math.Ceil(s.paragraph(c.Caption, top) + margin)
}

// paragraph sets a text in lines across the page, and returns where it ends.
func (s *scene) paragraph(text string, top float64) (bottom float64) {
	room := s.width - 2*margin
	for words := strings.Fields(text); len(words) > 0; {
		count := 1
		for count < len(words) && s.measure(smallFont, strings.Join(words[:count+1], " ")) <= room {
			count++
		}
		top += smallFont.size + 2
		s.write(label{text: strings.Join(words[:count], " "), at: point{margin, top}, font: smallFont}, room)
		words = words[count:]
	}
	return top
}

// legend flows keys into lines, away from any data, and returns where it ends.
func (s *scene) legend(keys []Key, corner point, width float64) (bottom float64) {
	if len(keys) == 0 {
		return corner.y
	}
	at := corner
	for _, key := range keys {
		sample := sampleSize
		if key.Style.Marker == Swatch {
			sample = 8
		}
		room := min(s.measure(plainFont, key.Label), min(width, pageWidth/2)-sample-3)
		if at.x > corner.x && at.x+sample+3+room > corner.x+width {
			at = point{corner.x, at.y + lineHeight}
		}
		middle := at.y + lineHeight/2
		if key.Style.Marker != Swatch {
			s.line(key.Style.Colour, dataLine, key.Style.Dashes, point{at.x, middle}, point{at.x + sample, middle})
		}
		s.marker(key.Style, point{at.x + sample/2, middle})
		s.write(label{text: key.Label, at: point{at.x + sample + 3, middle + plainFont.rise()}, font: plainFont}, room)
		at.x += sample + 3 + room + 10
	}
	return at.y + lineHeight
}

// gutter is the room left of the data. Long names get a part of the panel, and no more.
func (s *scene) gutter(y Axis, panelWidth float64) float64 {
	widest := 0.0
	for _, t := range y.ticks {
		widest = max(widest, s.measure(plainFont, t.label))
	}
	return y.labelRoom() + min(widest, 0.5*panelWidth) + tickLength + 2
}

func (a Axis) labelRoom() float64 {
	if a.label == "" {
		return 0
	}
	return lineHeight + 1
}

func (f Frame) drawY(edge float64) {
	s := f.scene
	for _, t := range f.y.ticks {
		if y := f.at(0, t.value).y; t.label != "" && !f.y.named {
			s.line(rule, 0.5, nil, point{f.left, y}, point{f.right, y})
		}
	}
	for _, t := range f.y.ticks {
		y, end := f.at(0, t.value).y, f.left-tickLength-2
		s.line(Black, 0.6, nil, point{f.left - t.length(), y}, point{f.left, y})
		s.write(label{text: t.label, at: point{end, y + plainFont.rise()}, font: plainFont, align: alignEnd}, end-edge-f.y.labelRoom())
	}
	at := point{edge + plainFont.size, (f.top + f.bottom) / 2}
	s.write(label{text: f.y.label, at: at, font: plainFont, align: alignMiddle, upward: true}, f.bottom-f.top+2*lineHeight)
}

func (f Frame) drawX() {
	s, taken := f.scene, math.Inf(-1)
	for _, t := range f.x.ticks {
		x, half := f.at(t.value, 0).x, s.measure(plainFont, t.label)/2
		s.line(Black, 0.6, nil, point{x, f.bottom}, point{x, f.bottom + t.length()})
		// Where labels would touch, the later one is left out.
		if t.label != "" && x-half > taken+2 {
			taken = x + half
			s.write(label{text: t.label, at: point{x, f.bottom + lineHeight}, font: plainFont, align: alignMiddle}, 2*min(x, s.width-x))
		}
	}
	at := point{(f.left + f.right) / 2, f.bottom + 2*lineHeight}
	s.write(label{text: f.x.label, at: at, font: plainFont, align: alignMiddle}, f.right-f.left+16)
}

func (t tick) length() float64 {
	if t.label == "" {
		return tickLength / 2
	}
	return tickLength
}
