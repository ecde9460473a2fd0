package chart

import (
	"fmt"
	"strings"
	"sync"

	"codeberg.org/go-fonts/liberation/liberationsansbold"
	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"

	"github.com/pqlab/pqlab/internal/table"
)

// cut is a weight of Liberation Sans, whose widths are Arial's and Helvetica's.
type cut struct {
	file     []byte
	outlines func() *sfnt.Font
}

type font struct {
	size float64
	*cut
}

var (
	regular, bold = cutOf(liberationsansregular.TTF), cutOf(liberationsansbold.TTF)

	titleFont, plainFont, smallFont = font{8.5, bold}, font{8, regular}, font{7, regular}
)

func cutOf(file []byte) *cut {
	return &cut{file, sync.OnceValue(func() *sfnt.Font {
		outlines, err := sfnt.Parse(file)
		if err != nil {
			panic(err) // the file is compiled in
		}
		return outlines
	})}
}

// advance is a rune's width. One that the font lacks is taken to be as wide as an emoji.
func (f font) advance(r rune) (width float64, known bool) {
	outlines := f.outlines()
	em := fixed.Int26_6(outlines.UnitsPerEm())
	if glyph, err := outlines.GlyphIndex(nil, r); err == nil && glyph != 0 {
		if units, err := outlines.GlyphAdvance(nil, glyph, em, 0); err == nil {
			return f.size * float64(units) / float64(em), true
		}
	}
	return 1.25 * f.size, false
}

func (f font) width(text string) (total float64) {
	for _, r := range text {
		width, _ := f.advance(r)
		total += width
	}
	return total
}

// rise is how far the middle of a digit lies above the baseline.
func (f font) rise() float64 { return 0.35 * f.size }

// fit shortens text in the middle, since names tend to differ at an end.
func (f font) fit(text string, room float64) string {
	if f.width(text) <= room+0.01 {
		return text
	}
	runes := []rune(text)
	room -= f.width("…")
	kept := 0
	for ; 2*kept < len(runes); kept++ {
		if room -= f.width(string([]rune{runes[kept], runes[len(runes)-1-kept]})); room < 0 {
			break
		}
	}
	return string(runes[:kept]) + "…" + string(runes[len(runes)-kept:])
}

// spell writes out control characters and, in print, the runes that the font
// lacks: a row of empty boxes would make different names look the same.
func (s *scene) spell(text string) string {
	text = table.Visible(text)
	if s.anyRune {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if _, known := plainFont.advance(r); known {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "<U+%04X>", r)
		}
	}
	return out.String()
}

func (s *scene) measure(f font, text string) float64 { return f.width(s.spell(text)) }
