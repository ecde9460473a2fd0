package chart

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"git.sr.ht/~sbinet/gg"
	"golang.org/x/image/font/opentype"
)

const (
	printDPI     = 300
	dotsPerPoint = printDPI / 72.0
)

func (s *scene) writePNG(w io.Writer) error {
	canvas := gg.NewContext(int(math.Round(s.width*dotsPerPoint)), int(math.Round(s.height*dotsPerPoint)))
	canvas.SetColor(White.rgba())
	canvas.Clear()
	canvas.SetLineCapButt()
	for _, shape := range s.shapes {
		shape.drawPNG(canvas)
	}
	for _, l := range s.labels {
		if err := l.drawPNG(canvas); err != nil {
			return err
		}
	}
	var encoded bytes.Buffer
	if err := canvas.EncodePNG(&encoded); err != nil {
		return err
	}
	_, err := w.Write(withResolution(encoded.Bytes()))
	return err
}

func (s shape) drawPNG(canvas *gg.Context) {
	for _, p := range s.points {
		if s.radius > 0 {
			canvas.DrawCircle(p.x*dotsPerPoint, p.y*dotsPerPoint, s.radius*dotsPerPoint)
		} else {
			canvas.LineTo(p.x*dotsPerPoint, p.y*dotsPerPoint)
		}
	}
	if s.fill != None {
		canvas.ClosePath()
		canvas.SetColor(s.fill.rgba())
		canvas.FillPreserve()
	}
	var dashes []float64
	for _, length := range s.dashes {
		dashes = append(dashes, length*dotsPerPoint)
	}
	canvas.SetDash(dashes...)
	canvas.SetLineWidth(s.width * dotsPerPoint)
	canvas.SetColor(s.stroke.rgba())
	canvas.Stroke()
}

func (l label) drawPNG(canvas *gg.Context) error {
	face, err := opentype.NewFace(l.font.outlines(), &opentype.FaceOptions{Size: l.font.size, DPI: printDPI})
	if err != nil {
		return err
	}
	x, y := math.Round(l.at.x*dotsPerPoint), math.Round(l.at.y*dotsPerPoint)
	canvas.Push()
	defer canvas.Pop()
	if l.upward {
		canvas.RotateAbout(-math.Pi/2, x, y)
	}
	canvas.SetFontFace(face)
	canvas.SetColor(l.colour.rgba())
	canvas.DrawString(l.text, x-l.align*l.font.width(l.text)*dotsPerPoint, y)
	return nil
}

// withResolution adds the pHYs chunk, which image/png cannot write. Without it
// a word processor or a journal's checker assumes 72 dpi.
func withResolution(png []byte) []byte {
	const afterHeader, inMetres = 8 + 25, 1
	dotsPerMetre := uint32(math.Round(printDPI / 0.0254))
	chunk := []byte("\x00\x00\x00\x09pHYs")
	chunk = binary.BigEndian.AppendUint32(chunk, dotsPerMetre)
	chunk = binary.BigEndian.AppendUint32(chunk, dotsPerMetre)
	chunk = append(chunk, inMetres)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
	return slices.Insert(png, afterHeader, chunk...)
}
