package sweep

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

func (c *cliff) writeText(w io.Writer) error {
	var text strings.Builder
	f := &c.Flight
	fmt.Fprintf(&text, "%s\n\nThe server's flight is %s in %s, and the handshake takes %s.\n",
		c.Profile, count(f.Bytes, "byte"), count(f.Segments, "segment"), count(f.RoundTrips, "round trip"))
	if f.Waits > 0 {
		fmt.Fprintf(&text, "It is past the cliff: a full congestion window costs it %s.\n", count(f.Waits, "round trip"))
		if c.Excess == nil {
			text.WriteString("\nNo chain that was tried is short enough to save one.\n")
		} else {
			fmt.Fprintf(&text, "\nIt must lose %s to save a round trip.\n%s", c.Excess.amount(), c.Excess.evidence())
		}
	}
	switch {
	case c.Room == nil:
		fmt.Fprintf(&text, "\nIts room is unknown: no chain that was tried takes the least padding, %d bytes, in as few round trips.\n", leastPadding)
	case c.Room.Past == 0:
		fmt.Fprintf(&text, "\nIt has room for at least %s: no flight of up to %d bytes took another round trip.\n", count(c.Room.Bytes, "byte"), c.Room.Fits)
	default:
		fmt.Fprintf(&text, "\nIt has room for %s before it takes another round trip.\n%s", c.Room.amount(), c.Room.evidence())
	}

	text.WriteString("\n")
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "change\tround trips\tflight bytes\tsegments\thandshake ms\tfirst byte ms")
	var unavailable string
	for _, v := range append([]*variant{{Change: "none", Flight: f}}, c.Remedies...) {
		if v.Flight == nil {
			unavailable += fmt.Sprintf("  %s: %s\n", v.Change, v.Unavailable)
			continue
		}
		firstByte := "-"
		if v.Flight.FirstByteMS > 0 {
			firstByte = fmt.Sprintf("%.1f", v.Flight.FirstByteMS)
		}
		fmt.Fprintf(table, "%s\t%11d\t%12d\t%8d\t%12.1f\t%13s\n", v.Change, v.Flight.RoundTrips, v.Flight.Bytes, v.Flight.Segments, v.Flight.HandshakeMS, firstByte)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(&text, "\nRound trips are those of the handshake, TCP's included. Times count from the first SYN, and are medians of %d requests.\n", tableRequests)
	if unavailable != "" {
		text.WriteString("\nNot measured:\n" + unavailable)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (e *edge) amount() string {
	if e.Approximate {
		return "about " + count(e.Bytes, "byte")
	}
	return count(e.Bytes, "byte")
}

func (e *edge) evidence() string {
	text := fmt.Sprintf("  A flight of %d bytes fits, and one of %d does not (resolution: %s; padded chain: %s).\n", e.Fits, e.Past, count(e.Resolution, "byte"), e.Chain)
	if e.Past == 0 {
		text = fmt.Sprintf("  A flight of %d bytes fits, and no longer one can be tried (padded chain: %s).\n", e.Fits, e.Chain)
	}
	if e.Approximate {
		text += "  That chain signs with another key, which can move the cliff by a segment or two.\n"
	}
	return text
}
