package chart

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"math"
	"strconv"
	"strings"
)

// writeSVG uses no ids and no style sheet, which would clash where a page inlines several.
func (s *scene) writeSVG(w io.Writer) error {
	var out bytes.Buffer
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]s %[2]s" width="%[1]spt" height="%[2]spt" role="img" `+
		`font-family="Liberation Sans,Arial,Helvetica,sans-serif" stroke-linejoin="round"><title>%[3]s</title>`+
		`<rect width="%[1]s" height="%[2]s" fill="#fff"/>`,
		tenths(s.width), tenths(s.height), html.EscapeString(s.spell(s.title)))
	// Neighbours that look alike share a group's attributes.
	group := ""
	out.WriteString("<g>")
	enter := func(attributes string) {
		if attributes != group {
			group = attributes
			fmt.Fprintf(&out, "</g>\n<g %s>", group)
		}
	}
	for _, shape := range s.shapes {
		enter(shape.svgStyle())
		out.WriteString(shape.svgElement())
	}
	for _, l := range s.labels {
		enter(l.svgStyle())
		place := `x="%s" y="%s"`
		if l.upward {
			place = `transform="translate(%s %s) rotate(-90)"`
		}
		// A reader who lacks the font gets a wider one, in which a long label would overrun its room.
		if width := l.font.width(l.text); width > 50 {
			place += ` textLength="` + tenths(width) + `" lengthAdjust="spacingAndGlyphs"`
		}
		fmt.Fprintf(&out, "<text "+place+">%s</text>", tenths(l.at.x), tenths(l.at.y), html.EscapeString(l.text))
	}
	out.WriteString("</g></svg>\n")
	_, err := out.WriteTo(w)
	return err
}

func (s shape) svgStyle() string {
	style := fmt.Sprintf(`fill="%s" stroke="%s" stroke-width="%s"`, s.fill.svg(), s.stroke.svg(), tenths(s.width))
	if s.dashes != nil {
		style += fmt.Sprintf(` stroke-dasharray="%s"`, strings.Trim(fmt.Sprint(s.dashes), "[]"))
	}
	return style
}

func (s shape) svgElement() string {
	last := s.points[0]
	if s.radius > 0 {
		return fmt.Sprintf(`<circle cx="%s" cy="%s" r="%s"/>`, tenths(last.x), tenths(last.y), tenths(s.radius))
	}
	var path strings.Builder
	path.WriteString("M" + tenths(last.x) + " " + tenths(last.y))
	for _, p := range s.points[1:] {
		switch x, y := tenths(p.x), tenths(p.y); {
		case x != tenths(last.x) && y != tenths(last.y):
			path.WriteString("L" + x + " " + y)
		case x != tenths(last.x):
			path.WriteString("H" + x)
		case y != tenths(last.y):
			path.WriteString("V" + y)
		}
		last = p
	}
	if s.fill != None {
		path.WriteString("Z")
	}
	return `<path d="` + path.String() + `"/>`
}

func (l label) svgStyle() string {
	anchor := map[float64]string{alignStart: "start", alignMiddle: "middle", alignEnd: "end"}[l.align]
	style := fmt.Sprintf(`font-size="%s" fill="%s" text-anchor="%s"`, tenths(l.font.size), l.colour.svg(), anchor)
	if l.font.cut == bold {
		style += ` font-weight="bold"`
	}
	return style
}

func (c Colour) svg() string {
	if c == None {
		return "none"
	}
	return fmt.Sprintf("#%06x", int32(c))
}

// tenths rounds to less than a dot at 600 dpi.
func tenths(x float64) string { return strconv.FormatFloat(math.Round(10*x)/10, 'f', -1, 64) }
