package chart

import (
	"io"
	"slices"
	"time"

	"codeberg.org/go-pdf/fpdf"
)

// writePDF keeps text as text, and embeds the glyphs that it uses.
func (s *scene) writePDF(w io.Writer) error {
	doc := fpdf.NewCustom(&fpdf.InitType{UnitStr: "pt", Size: fpdf.SizeType{Wd: s.width, Ht: s.height}})
	// fpdf always writes dates, and would take them from the clock.
	doc.SetCreationDate(time.Unix(0, 0).UTC())
	doc.SetModificationDate(time.Unix(0, 0).UTC())
	doc.SetCatalogSort(true)
	doc.SetTitle(s.spell(s.title), true)
	doc.AddPage()
	doc.SetLineJoinStyle("round")
	for _, shape := range s.shapes {
		shape.drawPDF(doc)
	}
	// The library writes into a font's bytes as it takes a subset.
	doc.AddUTF8FontFromBytes("LiberationSans", "", slices.Clone(regular.file))
	doc.AddUTF8FontFromBytes("LiberationSans", "B", slices.Clone(bold.file))
	for _, l := range s.labels {
		l.drawPDF(doc)
	}
	return doc.Output(w)
}

func (s shape) drawPDF(doc *fpdf.Fpdf) {
	doc.SetDrawColor(s.stroke.rgb())
	doc.SetLineWidth(s.width)
	doc.SetDashPattern(s.dashes, 0)
	paint := "D"
	if s.fill != None {
		doc.SetFillColor(s.fill.rgb())
		paint = "FD"
	}
	if s.radius > 0 {
		doc.Circle(s.points[0].x, s.points[0].y, s.radius, paint)
		return
	}
	doc.MoveTo(s.points[0].x, s.points[0].y)
	for _, p := range s.points[1:] {
		doc.LineTo(p.x, p.y)
	}
	if s.fill != None {
		doc.ClosePath()
	}
	doc.DrawPath(paint)
}

func (l label) drawPDF(doc *fpdf.Fpdf) {
	style := ""
	if l.font.cut == bold {
		style = "B"
	}
	doc.SetFont("LiberationSans", style, l.font.size)
	doc.SetFillColor(l.colour.rgb())
	doc.SetTextColor(l.colour.rgb())
	doc.TransformBegin()
	if l.upward {
		doc.TransformRotate(90, l.at.x, l.at.y)
	}
	doc.Text(l.at.x-l.align*l.font.width(l.text), l.at.y, l.text)
	doc.TransformEnd()
}
