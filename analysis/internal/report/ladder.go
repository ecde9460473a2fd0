package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/table"
)

type ladderView struct {
	Outcome, Cause, Request string
	// Account says where the time went, and Later what was lost after that.
	Account, Later []entry
	Remark         string
	Flags          []table.Flag
	Image          image
}

type entry struct{ Cost, Text string }

var endings = map[string]string{"handshake": "end of the handshake", "connect": "SYN-ACK"}

// viewLadder never fails: the statistics stand without a request's packets.
func (c Content) viewLadder(t *table.Table, r table.Record, stated scope) ladderView {
	view := ladderView{Outcome: fmt.Sprintf("%.1f ms", r.Float("ttfb_ms")), Cause: r.Text("cause"), Flags: r.Flags}
	if r.Text("ok") == "false" {
		view.Outcome = "failed"
	} else if math.IsNaN(r.Float("ttfb_ms")) {
		view.Outcome = "succeeded"
	}
	var names []string
	for _, column := range t.Columns {
		if value := r.Text(column.Name); column.Axis && value != "" && !stated.covers(r, column.Name) {
			names = append(names, column.Name+"="+value)
		}
	}
	view.Request = strings.Join(append(names, "request "+r.Text("request")), ", ")

	connection, err := c.Replay(r)
	if err == nil {
		view.Image, err = embedSVG(1, func(w io.Writer) error { return ladder.SVG(w, view.Request, connection) })
	}
	// The error names a path, which the page must not.
	if err != nil {
		view.Remark = "This request's capture is missing or damaged, so it has no ladder. `pqlab archive verify` names the file."
		return view
	}
	switch b := connection.Breakdown; {
	case r.Text("layout") == "direct":
		view.Cause, view.Remark = "", "The taps of the direct layout cannot see a loss, so no cause is given."
	case b.Until == "":
		view.Remark = "The time cannot be accounted for without the connection's opening SYN."
	default:
		view.Account = append(entries(b.Waits),
			entry{millis(b.Network), "network: the least that the exchange's turns take on this path"},
			entry{millis(b.Processing), "processing: pauses too short to be waits"},
			entry{millis(b.Total), "in all, from the first SYN to the " + cmp.Or(endings[b.Until], b.Until)})
		view.Later = entries(b.Later)
	}
	return view
}

func entries(waits []capture.Wait) (list []entry) {
	for _, wait := range waits {
		list = append(list, entry{millis(wait.Cost), wait.Text})
	}
	return list
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
