package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/table"
)

// Ladder is one connection on a page, packet by packet.
type Ladder struct {
	Outcome, Cause, Name string
	// Row, if set, puts its axes before Name, and its flags under the account.
	Row table.Record
	// Connection may be nil.
	Connection *capture.Connection
	// Remark stands in place of the account of the time.
	Remark string
}

type ladderView struct {
	Ladder
	Request string
	// Account says where the time went, and Later what was lost after that.
	Account, Later []entry
	Image          image
}

type entry struct{ Cost, Text string }

func (p Page) viewLadder(l Ladder) (view ladderView, err error) {
	axes := lists.Where(l.Row.Axes(), func(name string) bool { return l.Row.Text(name) != "" && !p.Scope.covers(l.Row, name) })
	names := lists.Map(axes, func(name string) string { return name + "=" + l.Row.Text(name) })
	view = ladderView{Ladder: l, Request: strings.Join(append(names, l.Name), ", ")}
	if l.Connection == nil {
		return view, nil
	}
	view.Image, err = embedSVG(1, func(w io.Writer) error { return ladder.SVG(w, view.Request, l.Connection) })
	switch b := l.Connection.Breakdown; {
	case l.Remark != "":
	case b.Until == "":
		view.Remark = ladder.Unaccounted(l.Connection)
	default:
		view.Account = append(entries(b.Waits),
			entry{millis(b.Network), "network: the least that the exchange's turns take on this path"},
			entry{millis(b.Processing), "processing: pauses too short to be waits"},
			entry{millis(b.Total), "in all, from " + ladder.Span(l.Connection)})
		view.Later = entries(b.Later)
	}
	return view, err
}

func entries(waits []capture.Wait) []entry {
	return lists.Map(waits, func(wait capture.Wait) entry { return entry{millis(wait.Cost), wait.Text} })
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
