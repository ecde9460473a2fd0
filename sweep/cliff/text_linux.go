package cliff

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/words"
)

// WriteText writes the cliff for a terminal.
func (c *Cliff) WriteText(w io.Writer) error {
	var text strings.Builder
	f := &c.Flight
	packet, counting := "segment", "Round trips are those of the handshake, TCP's included. Times count from the first SYN"
	if c.Axes["transport"] == axis.QUIC {
		packet, counting = "datagram", "Round trips are those of the handshake. Times count from the client's first packet"
	}
	fmt.Fprintf(&text, "%s\n\nThe server's flight is %s in %s, and the handshake takes %s.\n",
		c.Profile, words.Count(f.Bytes, "byte"), words.Count(f.Segments, packet), words.Count(f.RoundTrips, "round trip"))
	if f.AmplificationBytes > 0 {
		fmt.Fprintf(&text, "Until it has proof of the client's address, the server may send three times what it has received: %d bytes,\n"+
			"QUIC's headers included. That is the amplification limit.\n", f.AmplificationBytes)
	}
	if f.PathMTU > 0 {
		fmt.Fprintf(&text, "Learning the path's MTU costs a request %s; clamp the MSS (--clamp true), or lower the MTU.\n", words.Count(f.PathMTU, "round trip"))
	}
	for _, end := range []struct {
		name  string
		waits int
	}{{"server", f.ServerNagle}, {"client", f.ClientNagle}} {
		if end.waits > 0 {
			fmt.Fprintf(&text, "Nagle's algorithm at the %s costs a request %s, whatever the window; set TCP_NODELAY on the %[1]s's sockets.\n", end.name, words.Count(end.waits, "round trip"))
		}
	}
	if f.Waits > 0 {
		if f.Amplification > 0 {
			fmt.Fprintf(&text, "It is past the cliff: the amplification limit costs it %s.\n", words.Count(f.Amplification, "round trip"))
		}
		if waits := f.Waits - f.ReceiveWindow - f.Amplification; waits > 0 {
			fmt.Fprintf(&text, "It is past the cliff: a full congestion window costs it %s.\n", words.Count(waits, "round trip"))
		}
		if f.ReceiveWindow > 0 {
			fmt.Fprintf(&text, "The client's receive window costs it %s, which no initcwnd saves.\n", words.Count(f.ReceiveWindow, "round trip"))
		}
		if c.Excess == nil {
			text.WriteString("\nNo chain that was tried is short enough to save one.\n")
		} else {
			fmt.Fprintf(&text, "\nIt must lose %s %s.\n%s", c.Excess.amount(), c.Excess.either("to save a round trip", "to fit the window"), c.Excess.evidence())
		}
	}
	switch {
	case c.Room == nil:
		fmt.Fprintf(&text, "\nIts room is unknown: no chain that was tried takes the least padding, %d bytes, in as few round trips.\n", leastPadding)
	case c.Room.Past == 0:
		fmt.Fprintf(&text, "\nIt has room for at least %s: no flight of up to %d bytes waited for another window.\n%s", words.Count(c.Room.Bytes, "byte"), c.Room.Fits, c.Room.nagleWarning())
	default:
		fmt.Fprintf(&text, "\nIt has room for %s %s.\n%s", c.Room.amount(), c.Room.either("before it takes another round trip", "in the window"), c.Room.evidence())
	}

	text.WriteString("\n")
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "change\tround trips\tflight bytes\t%ss\thandshake ms\tfirst byte ms\n", packet)
	var unavailable string
	var held []string
	for _, v := range append([]*variant{{Change: "none", Flight: f}}, c.Remedies...) {
		if v.Flight == nil {
			unavailable += fmt.Sprintf("  %s: %s\n", v.Change, v.Unavailable)
			continue
		}
		if v.Flight.heldByNagle {
			held = append(held, v.Change)
		}
		firstByte := "-"
		if v.Flight.FirstByteMS > 0 {
			firstByte = fmt.Sprintf("%.1f", v.Flight.FirstByteMS)
		}
		fmt.Fprintf(table, "%s\t%11d\t%12d\t%*d\t%12.1f\t%13s\n", v.Change, v.Flight.RoundTrips, v.Flight.Bytes, len(packet)+1, v.Flight.Segments, v.Flight.HandshakeMS, firstByte)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(&text, "\n%s, and are medians of %d requests.\n", counting, tableRequests)
	if len(held) > 0 {
		fmt.Fprintf(&text, "These rows include a wait for Nagle's algorithm at the server, which TCP_NODELAY turns off: %s.\n", strings.Join(held, "; "))
	}
	if unavailable != "" {
		text.WriteString("\nNot measured:\n" + unavailable)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (e *edge) amount() string {
	if e.Approximate || e.SlowServer {
		return "about " + words.Count(e.Bytes, "byte")
	}
	return words.Count(e.Bytes, "byte")
}

func (e *edge) evidence() string {
	text := fmt.Sprintf("  A flight of %d bytes fits, and one of %d does not (resolution: %s; padded chain: %s).\n", e.Fits, e.Past, words.Count(e.Resolution, "byte"), e.Chain)
	if e.Past == 0 {
		text = fmt.Sprintf("  A flight of %d bytes fits, and no longer one can be tried (padded chain: %s).\n", e.Fits, e.Chain)
	}
	if e.Approximate {
		text += "  That chain signs with another key, which can move the cliff by a segment or two.\n"
	}
	if e.SlowServer {
		text += "  The server was still working when ACKs came back, which hides a nearer cliff. Give a longer --rtt, or use a quieter machine.\n"
	}
	if e.Amplification > 0 {
		text += fmt.Sprintf("  That edge is the amplification limit: the flight that fits takes %d bytes of datagrams.\n", e.DatagramBytes)
		if e.DatagramBytes > e.Amplification {
			text += "  This server counts loosely, and sends more than the limit allows. A strict one has its cliff sooner.\n"
		}
	}
	if e.ReceiveWindow {
		text += "  That edge is the client's receive window, which fills before the congestion window does.\n"
	}
	return text + e.nagleWarning()
}

// either chooses words, since a flight that Nagle's algorithm holds pays its round trip on both sides of the edge.
func (e *edge) either(usually, withNagle string) string {
	if e.NagleFrom > 0 {
		return withNagle
	}
	return usually
}

func (e *edge) nagleWarning() string {
	return e.either("", fmt.Sprintf("  Nagle's algorithm already holds a flight of %d bytes for a round trip. Set TCP_NODELAY on the server's sockets,\n"+
		"  and measure again: the server then sends more short segments, so the window holds fewer bytes.\n", e.NagleFrom))
}
