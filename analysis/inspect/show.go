package inspect

import (
	"fmt"
	"io"
	"strings"

	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/capture"
)

// Drawing is the ladder of a request that was shown.
type Drawing struct {
	title      string
	connection *capture.Connection
}

// SVG writes the drawing.
func (d *Drawing) SVG(w io.Writer) error { return ladder.SVG(w, d.title, d.connection) }

// outcome is how a request ended, in a few words.
func (r Request) outcome() string {
	if !r.OK {
		text := "failed: " + r.Error
		if r.Diagnosis != "" && r.Diagnosis != r.Error {
			text += "; " + r.Diagnosis
		}
		if r.TTFB.Known {
			text += fmt.Sprintf("; first byte %.2f ms after launch", r.TTFB.Value)
		}
		return text
	}
	text := fmt.Sprintf("first byte %.2f ms after launch", r.TTFB.Value)
	if r.Startup.Known {
		text += fmt.Sprintf(", %.2f ms of it before the first SYN", r.Startup.Value)
	}
	return text
}

func (r Request) title() string {
	axes := r.profile.Axes
	title := fmt.Sprintf("%s %s, mtu %s, rtt %s ms, loss %s%%", axes["stack"], axes["tls"], axes["mtu"], axes["rtt_ms"], axes["loss_pct"])
	for _, axis := range []string{"network", "middlebox", "drop"} {
		if value := axes[axis]; value != "" && value != "none" {
			title += ", " + axis + " " + value
		}
	}
	return fmt.Sprintf("%s: request %d", title, r.Index)
}

// Show prints the request from its archived packets, and returns them as a Drawing.
func (r Request) Show(w, warnings io.Writer) (*Drawing, error) {
	connection, err := Replay(r.archive, *r.batch, r.Request)
	if err != nil {
		return nil, err
	}
	if r.TapMissed.Value > 0 {
		fmt.Fprintf(warnings, "warning: the taps missed %d packets, so a packet marked lost may have arrived\n", r.TapMissed.Value)
	}
	fmt.Fprintf(w, "%s\n%s\n", r.title(), r.outcome())
	if len(r.Drops) > 0 {
		var packets []string
		for _, drop := range r.Drops {
			packets = append(packets, drop.Packet)
		}
		fmt.Fprintf(w, "by its own log, the link dropped %s\n", strings.Join(packets, ", "))
	}
	fmt.Fprintln(w)
	title, account := r.title(), ladder.Breakdown
	if r.profile.Axes["layout"] == "direct" {
		title, account = title+" (direct layout: the taps cannot see losses)", r.blindAccount
	}
	if err := writeConnection(w, connection, account); err != nil {
		return nil, err
	}
	client, server := r.archive.CapturePaths(*r.batch)
	keys := "TLS keys embedded"
	if settings := r.archive.Manifest.Settings; settings["keep_secrets"] == "" && (isCommand(r.profile.Axes["client_command"]) || isCommand(r.profile.Axes["server_command"])) {
		keys = "the handshake's keys embedded"
	}
	fmt.Fprintf(w, "\nCaptures, with %s; this request is tcp.port == %d:\n  %s\n  %s\n", keys, r.ClientPort.Value, client, server)
	return &Drawing{title, connection}, nil
}

func isCommand(column string) bool { return column != "" && column != "none" }

// blindAccount stands in for the breakdown in the direct layout.
func (r Request) blindAccount(w io.Writer, _ *capture.Connection) error {
	_, err := fmt.Fprintf(w, "In the direct layout the taps sit behind the delay and the loss. They cannot see a lost packet,\n"+
		"so no cause is named, and the ladder's times are arrivals, from the first SYN that got through.\n"+
		"By the kernel's counters, the link lost %d, the client retransmitted %d and the server %d.\n",
		r.LinkDrops.Value, r.ClientRetransmissions.Value, r.ServerRetransmissions.Value)
	return err
}

func writeConnection(w io.Writer, connection *capture.Connection, account func(io.Writer, *capture.Connection) error) error {
	for i, write := range []func(io.Writer, *capture.Connection) error{ladder.Text, account, ladder.Flight} {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := write(w, connection); err != nil {
			return err
		}
	}
	return nil
}
