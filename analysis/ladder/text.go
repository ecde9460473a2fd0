package ladder

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/pqlab/pqlab/capture"
)

const (
	pageWidth = 100
	// span is the room between the two lifelines, and labelWidth a label's share of it.
	span       = 66
	labelWidth = span - 10
)

// Text writes a connection's packets in order of time, between a client and a
// server column, in at most 100 columns.
func Text(w io.Writer, c *capture.Connection) error {
	rows, err := rowsOf(c)
	if err != nil {
		return err
	}
	var page strings.Builder
	client, server := "client "+c.Client.String(), "server "+c.Server.String()
	if len(client)+len(server) > span {
		fmt.Fprintf(&page, "%s\n%s\n", client, server)
		client, server = "client", "server"
	}
	fmt.Fprintf(&page, "%10s %s%*s\n", "ms", client, span+2-len(client), server)
	for _, r := range rows {
		for i, text := range wrap(r.label, labelWidth) {
			at, body, note := "", pad("     "+text, " ", span), ""
			switch {
			case r.wait != nil:
				body = centre(text, "~")
			case r.ending:
				body = centre(text, "=")
			case r.segment == nil:
				body = centre(text, ".")
			case i == 0:
				at, body, note = millis(r.at), arrow(r, text), remark(r.segment)
			}
			page.WriteString(strings.TrimRight(fmt.Sprintf("%10s |%s| %s", at, body, note), " ") + "\n")
		}
	}
	page.WriteString(strings.Join(legend(c, rows), "\n") + "\n")
	_, err = io.WriteString(w, page.String())
	return err
}

// arrow draws a packet. One that did not arrive ends short of the far side.
func arrow(r row, label string) string {
	toServer, toClient := "--->", "<---"
	if r.segment.Lost {
		toServer, toClient = "-X  ", "  X-"
	} else if r.doubtful {
		toServer, toClient = "-?  ", "  ?-"
	}
	if half := strings.Repeat(" ", span/2); r.segment.Forged && r.segment.FromClient {
		return pad(half+"*--- "+label+" ", "-", span-len(toServer)) + toServer
	} else if r.segment.Forged {
		return pad(toClient+" "+label+" ", "-", span/2-1) + "*" + half
	}
	left, right := toClient, "----"
	if r.segment.FromClient {
		left, right = "----", toServer
	}
	return pad(left+" "+label+" ", "-", span-len(right)) + right
}

func pad(text, filler string, width int) string {
	return text + strings.Repeat(filler, max(width-utf8.RuneCountInString(text), 0))
}

func centre(text, filler string) string {
	margin := strings.Repeat(filler, (span-utf8.RuneCountInString(text))/2-2)
	return pad(" "+margin+" "+text+" ", filler, span-1) + " "
}
