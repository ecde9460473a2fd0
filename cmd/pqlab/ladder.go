package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/sweep"
)

func init() { commands = append(commands, ladderCommand) }

func ladderCommand() *cli.Command {
	return &cli.Command{
		Name:      "ladder",
		Usage:     "show the packets of a request kept in an archive, and where its time went",
		ArgsUsage: "DIR",
		Description: "Examples:\n   pqlab ladder results/demo\n" +
			"   pqlab ladder results/demo --only tls=fullpqc --only loss=3% --request 2 --svg ladder.svg",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "profile", Usage: "look in the profile `ID`, as the profile column has it"},
			&cli.StringSliceFlag{Name: "only", Usage: "look in the profiles with `AXIS=VALUE`"},
			&cli.IntFlag{Name: "request", DefaultText: "the slowest kept", Usage: "show the profile's request `N`, from 0"},
			ladderSVGFlag(),
		},
		Action: runLadder,
	}
}

func ladderSVGFlag() cli.Flag {
	return &cli.StringFlag{Name: "svg", Usage: "also draw the ladder in `FILE`", TakesFile: true}
}

func runLadder(c *cli.Context) error {
	if c.NArg() != 1 {
		return badInput("name one archive, as in `pqlab ladder results/demo`; for a capture file, see `pqlab pcap --help`")
	}
	if err := checkLadderSVG(c.String("svg")); err != nil {
		return err
	}
	a, err := archive.Open(c.Args().First())
	if err != nil {
		return archiveError(err)
	}
	profiles, err := chooseProfiles(c, a)
	if err != nil {
		return err
	}
	var chosen *archivedRequest
	for _, profile := range profiles {
		requests, err := requestsOf(a, profile)
		if err != nil {
			return err
		}
		if c.IsSet("request") {
			if chosen, err = numberedRequest(requests, c.Int("request")); err != nil {
				return err
			}
			break
		}
		for i := range requests {
			if r := &requests[i]; r.kept() && (chosen == nil || slower(&r.Request, &chosen.Request)) {
				chosen = r
			}
		}
	}
	if chosen == nil {
		return badInput("%s keeps no packets of the chosen profiles; sweep them with `capture: slow` or `capture: all` in the grid", a.Dir)
	}
	return chosen.show(c)
}

func chooseProfiles(c *cli.Context, a *archive.Archive) ([]archive.Profile, error) {
	ids := []string{c.String("profile")}
	if !c.IsSet("profile") {
		var err error
		if ids, err = sweep.Select(a.Manifest, c.StringSlice("only")); err != nil {
			return nil, badInput("%w", err)
		}
	} else if c.IsSet("only") {
		return nil, badInput("give --profile or --only, not both")
	}
	profiles := slices.DeleteFunc(slices.Clone(a.Manifest.Profiles), func(p archive.Profile) bool { return !slices.Contains(ids, p.ID) })
	switch {
	case len(profiles) == 0:
		return nil, badInput("%s has no profile %q; `pqlab export %[1]s` lists them in its profile column", a.Dir, c.String("profile"))
	case len(profiles) > 1 && c.IsSet("request"):
		varying := slices.DeleteFunc(slices.Clone(a.Manifest.Axes), func(axis string) bool {
			return !slices.ContainsFunc(profiles, func(p archive.Profile) bool { return p.Axes[axis] != profiles[0].Axes[axis] })
		})
		return nil, badInput("--request needs one profile, and %d are chosen; they differ in %s, so add --only AXIS=VALUE, or give --profile",
			len(profiles), strings.Join(varying, ", "))
	}
	return profiles, nil
}

// archivedRequest is a request with all that is needed to find its packets.
type archivedRequest struct {
	archive.Request
	archive *archive.Archive
	profile archive.Profile
	batch   *archive.Batch
}

func requestsOf(a *archive.Archive, profile archive.Profile) (requests []archivedRequest, err error) {
	batches, err := a.Batches(profile.ID)
	for i := range batches {
		for _, request := range batches[i].Requests {
			requests = append(requests, archivedRequest{request, a, profile, &batches[i]})
		}
	}
	return requests, err
}

func (r *archivedRequest) kept() bool { return r.Captured && r.ClientPort.Known }

// slower ranks a failure behind any success.
func slower(a, b *archive.Request) bool {
	if a.OK != b.OK {
		return b.OK
	}
	return a.TTFB.Value > b.TTFB.Value
}

func numberedRequest(requests []archivedRequest, index int) (*archivedRequest, error) {
	var kept []int
	problem := fmt.Sprintf("the profile has no request %d", index)
	for i := range requests {
		switch r := &requests[i]; {
		case r.kept() && r.Index == index:
			return r, nil
		case r.kept():
			kept = append(kept, r.Index)
		case r.Index == index:
			problem = fmt.Sprintf("the packets of request %d were not kept", index)
		}
	}
	return nil, badInput("%s; those kept are: %s", problem, cmp.Or(numberRanges(kept), "none"))
}

// numberRanges writes ascending numbers briefly, as in "0-2, 17".
func numberRanges(numbers []int) string {
	const most = 60
	var ranges []string
	for len(numbers) > 0 && len(ranges) < most {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		text := strconv.Itoa(numbers[0])
		if n > 1 {
			text += "-" + strconv.Itoa(numbers[n-1])
		}
		ranges, numbers = append(ranges, text), numbers[n:]
	}
	if len(numbers) > 0 {
		ranges = append(ranges, fmt.Sprintf("and %d more, marked in the requests table's captured column", len(numbers)))
	}
	return strings.Join(ranges, ", ")
}

// outcome is how a request ended, in a few words.
func (r *archivedRequest) outcome() string {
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

func (r *archivedRequest) title() string {
	axes := r.profile.Axes
	title := fmt.Sprintf("%s %s, mtu %s, rtt %s ms, loss %s%%", axes["stack"], axes["tls"], axes["mtu"], axes["rtt_ms"], axes["loss_pct"])
	for _, axis := range []string{"network", "middlebox", "drop"} {
		if value := axes[axis]; value != "" && value != "none" {
			title += ", " + axis + " " + value
		}
	}
	return fmt.Sprintf("%s: request %d", title, r.Index)
}

// show prints the request from its archived packets, and draws it if --svg asks.
func (r *archivedRequest) show(c *cli.Context) error {
	connection, err := inspect.Replay(r.archive, *r.batch, r.Request)
	if err != nil {
		return err
	}
	w := c.App.Writer
	if r.TapMissed.Value > 0 {
		fmt.Fprintf(c.App.ErrWriter, "warning: the taps missed %d packets, so a packet marked lost may have arrived\n", r.TapMissed.Value)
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
		return err
	}
	client, server := r.archive.CapturePaths(*r.batch)
	keys := "TLS keys embedded"
	if settings := r.archive.Manifest.Settings; settings["keep_secrets"] == "" && (isCommand(r.profile.Axes["client_command"]) || isCommand(r.profile.Axes["server_command"])) {
		keys = "the handshake's keys embedded"
	}
	fmt.Fprintf(w, "\nCaptures, with %s; this request is tcp.port == %d:\n  %s\n  %s\n", keys, r.ClientPort.Value, client, server)
	return saveLadderSVG(c, title, connection)
}

func isCommand(column string) bool { return column != "" && column != "none" }

// blindAccount stands in for the breakdown in the direct layout.
func (r *archivedRequest) blindAccount(w io.Writer, _ *capture.Connection) error {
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

func checkLadderSVG(path string) error {
	if path != "" && checkExportPath(path) != nil {
		return badInput("--svg %s cannot be written; name a regular file in a folder that exists, and not among an archive's records", path)
	}
	return nil
}

func saveLadderSVG(c *cli.Context, title string, connection *capture.Connection) error {
	path := c.String("svg")
	if path == "" {
		return nil
	}
	if err := checkLadderSVG(path); err != nil {
		return err
	}
	return streamToFile(path, func(w io.Writer) error { return ladder.SVG(w, title, connection) })
}
