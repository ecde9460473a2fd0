package ladder

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// Labels sit outside the lifelines, where no arrow can cross them.
const (
	width, clientX, serverX = 940, 340, 580
	lineHeight              = 14
	// timeWidth is the room for a time between a lifeline and its labels.
	timeWidth, labelColumns, bandColumns = 62, 42, 130
)

// Okabe and Ito's colours, darkened for text. Each also has a shape or a word.
const (
	ink, faint, dataColour, lostColour, againColour, waitColour = "#222", "#6b6b6b", "#0072b2", "#c24e00", "#007a59", "#fdf0cf"
)

// rung is a row with its place on the page.
type rung struct {
	row
	lines []string
	// y is where it starts, and arrived where its arrow ends.
	y, arrived int
}

// SVG draws a connection's ladder as a standalone image. It has no ids and no
// style sheet, so any number can be inlined in one page.
func SVG(w io.Writer, title string, c *capture.Connection) error {
	rows, err := rowsOf(c)
	if err != nil {
		return err
	}
	heading := wrap(strings.Fields(printable(title)), 104)
	top := 18*len(heading) + 34
	rungs, bottom := layOut(rows, top+6)
	notes := append(legend(c, rows), "Times are in ms. Time runs downwards, not to scale: bursts are spread out and silences shortened.")
	height := bottom + 20 + lineHeight*len(notes)

	var d drawing
	fmt.Fprintf(&d, `<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" font-family="Helvetica,Arial,sans-serif" font-size="11" fill="%s">`+"\n", width, height, ink)
	fmt.Fprintf(&d, `<title>%s</title><rect width="%d" height="%d" fill="#fff"/>`+"\n", html.EscapeString(printable(title)), width, height)
	for i, line := range heading {
		d.text(12, 22+18*i, ` font-size="14" font-weight="bold"`, line)
	}
	d.text(clientX+16, top-6, ` text-anchor="end" font-weight="bold"`, "client "+c.Client.String())
	d.text(serverX-16, top-6, ` font-weight="bold"`, "server "+c.Server.String())
	fmt.Fprintf(&d, `<path d="M%d %dV%dM%d %[2]dV%[3]d" stroke="%[5]s"/>`+"\n", clientX, top, bottom, serverX, ink)
	for _, r := range rungs {
		if r.segment == nil {
			d.band(r)
		}
	}
	for _, r := range rungs {
		if r.segment != nil {
			d.packet(r)
		}
	}
	for i, note := range notes {
		d.text(12, bottom+22+lineHeight*i, fill(faint), note)
	}
	d.WriteString("</svg>\n")
	_, err = io.WriteString(w, d.String())
	return err
}

// layOut keeps every sending and arrival in order, gives each label its room,
// and grows a silence only with the logarithm of its length.
func layOut(rows []row, top int) (rungs []rung, bottom int) {
	type moment struct {
		at      time.Duration
		rung    *rung
		arrival bool
	}
	rungs = make([]rung, len(rows))
	var moments []moment
	for i, r := range rows {
		rungs[i] = rung{row: r, lines: wrap(r.label, bandColumns)}
		moments = append(moments, moment{at: r.at, rung: &rungs[i]})
		if s := r.segment; s != nil {
			columns := labelColumns
			if s.Packets != nil { // frames are named in capitals, which are wider
				columns -= 4
			}
			rungs[i].lines = wrap(slices.Concat(r.label, bracketed(remark(s))), columns)
			if s.Arrived > s.At {
				moments = append(moments, moment{s.Arrived, &rungs[i], true})
			}
		}
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	y, last := top, moments[0].at
	// free is the first y at which each side, by FromClient, has room for a label.
	free := map[bool]int{}
	for _, m := range moments {
		y += 3 + int(min(5*math.Log1p(float64(m.at-last)/float64(time.Millisecond)), 24))
		last = m.at
		r := m.rung
		switch {
		case m.arrival:
			r.arrived = y
		case r.segment == nil:
			r.y = max(y, free[true], free[false])
			y = r.y + lineHeight*len(r.lines) + 14
		default:
			y = max(y, free[r.segment.FromClient])
			r.y, r.arrived, free[r.segment.FromClient] = y, y, y+lineHeight*len(r.lines)
		}
	}
	return rungs, max(y, free[true], free[false]) + 4
}

func bracketed(text string) []string {
	if text == "" {
		return nil
	}
	return []string{"[" + text + "]"}
}

type drawing struct{ strings.Builder }

func fill(colour string) string { return ` fill="` + colour + `"` }

func (d *drawing) text(x, y int, attributes, text string) {
	fmt.Fprintf(d, `<text x="%d" y="%d"%s>%s</text>`, x, y, attributes, html.EscapeString(text))
}

// band draws a wait, or a run of packets left out, across the page.
func (d *drawing) band(r rung) {
	colour, weight := "#eee", ""
	if r.wait != nil || r.ending {
		colour, weight = waitColour, ` font-weight="bold"`
	}
	fmt.Fprintf(d, `<rect x="12" y="%d" width="%d" height="%d"%s/>`, r.y, width-24, lineHeight*len(r.lines)+8, fill(colour))
	for i, line := range r.lines {
		d.text(20, r.y+lineHeight*(i+1)+1, weight, line)
	}
	d.WriteByte('\n')
}

func (d *drawing) packet(r rung) {
	s := r.segment
	colour, stroke := faint, ""
	switch {
	case s.Lost, s.RST:
		colour = lostColour
	case s.Mark != "":
		colour = againColour
	case s.Number > 0 || s.Length > 0 && s.Packets == nil || s.SYN || s.FIN:
		colour = dataColour
	}
	if s.Mark != "" {
		stroke = ` stroke-dasharray="6 3"`
	}
	from, to, outwards, anchor := serverX, clientX, 1, ""
	if s.FromClient {
		from, to, outwards, anchor = clientX, serverX, -1, ` text-anchor="end"`
	}
	fmt.Fprintf(d, `<g%s%s>`, fill(colour), anchor)
	switch {
	case s.Lost:
		fmt.Fprintf(d, `<path d="M%d %dH%dm-5-5l10 10m0-10l-10 10" stroke="%s" stroke-width="2"/>`, from, r.y, (from+to)/2, colour)
	case r.doubtful:
		fmt.Fprintf(d, `<path d="M%d %dH%d" stroke="%s"%s/>`, from, r.y, (from+to)/2, colour, stroke)
		d.text((from+to)/2-7*outwards, r.y+4, ` text-anchor="middle"`, "?")
	case s.Forged:
		fmt.Fprintf(d, `<circle cx="%d" cy="%d" r="4"/><path d="M%[1]d %[2]dH%d" stroke="%s" stroke-width="2"/>`, (from+to)/2, r.y, to, colour)
		fmt.Fprintf(d, `<path d="M%d %dl%d-3v6z"/>`, to, r.y, 8*outwards)
	default:
		angle := math.Atan2(float64(r.arrived-r.y), float64(to-from)) * 180 / math.Pi
		fmt.Fprintf(d, `<path d="M%d %dL%d %d" stroke="%s"%s/>`, from, r.y, to, r.arrived, colour, stroke)
		fmt.Fprintf(d, `<path d="M%d %dl-8-3v6z" transform="rotate(%.0f %[1]d %[2]d)"/>`, to, r.arrived, angle)
	}
	d.text(from+6*outwards, r.y+4, "", millis(r.at))
	for i, line := range r.lines {
		d.text(from+timeWidth*outwards, r.y+4+lineHeight*i, "", line)
	}
	d.WriteString("</g>\n")
}
