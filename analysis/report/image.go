package report

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"html/template"
	"io"
	"strconv"
	"strings"
)

// figureZoom enlarges figures, whose type is sized for print.
const figureZoom = 1.4

// image is a drawing as an <img> holds it: apart from the page's ids, style and script.
type image struct {
	Source        template.URL
	Width, Height int
}

func embedSVG(zoom float64, draw func(io.Writer) error) (image, error) {
	var svg bytes.Buffer
	if err := draw(&svg); err != nil {
		return image{}, err
	}
	var size struct {
		Width  string `xml:"width,attr"`
		Height string `xml:"height,attr"`
	}
	if err := xml.Unmarshal(svg.Bytes(), &size); err != nil {
		return image{}, err
	}
	return image{
		Source: template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes())),
		Width:  int(zoom * pixels(size.Width)), Height: int(zoom * pixels(size.Height)),
	}, nil
}

// pixels reads a length in points or pixels. Any other is 0, and left to the browser.
func pixels(length string) float64 {
	number, inPoints := strings.CutSuffix(length, "pt")
	value, _ := strconv.ParseFloat(number, 64)
	if inPoints {
		return value * 96 / 72
	}
	return value
}
