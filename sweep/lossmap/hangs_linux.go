package lossmap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/tap"
	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/internal/words"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep"
	"github.com/pqlab/pqlab/sweep/engine"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

const (
	// suspectTries is how often a loss that failed a request is tried again.
	suspectTries = 6
	// patienceFactor times the timeout, and at least leastPatience, is how long each of them may take.
	patienceFactor = 4
	// A client that leaves sooner than this has not waited for a second timeout, at 3 s.
	leastClientWait = 4 * time.Second
	// mostKept bounds the packets that a map stores of one tap.
	mostKept = 400
)

// leastPatience outlasts four timeouts that double from a second.
var leastPatience = 20 * time.Second

// Searches is the work that a plan's limits on hangs add to its sweep: a short
// map of single losses for each profile that one covers.
func Searches(p *sweep.Plan) (sweep.Work, error) {
	var profiles []grid.Profile
	for _, profile := range p.Profiles {
		if !slices.ContainsFunc(p.Grid.Expect, func(l expect.Limit) bool { return l.Measure == expect.Hangs && l.Covers(profile.Columns()) }) {
			continue
		}
		if err := refuseUnmappable(p, profile, "leave it out of the limit on hangs with where"); err != nil {
			return sweep.Work{}, err
		}
		mapped := profile.ForMap(profile.Client)
		mapped.ID = archive.SearchID(profile.ID)
		profiles = append(profiles, mapped)
	}
	return sweep.Work{Profiles: profiles, Maps: true, Measure: func(ctx context.Context, r *sweep.Session, profiles []grid.Profile) error {
		fmt.Fprintf(r.Log, "looking for hangs in %s\n", words.Count(len(profiles), "profile"))
		return mapAll(ctx, r, profiles, true)
	}}, nil
}

// suspectsAmong lists the packets whose loss alone failed a trial, by their place.
func suspectsAmong(trials []archive.Trial) (suspects []archive.Suspect) {
	failed := slices.DeleteFunc(slices.Clone(trials), func(t archive.Trial) bool { return t.TTFB.Known || t.Packet == "" })
	slices.SortStableFunc(failed, func(a, b archive.Trial) int { return a.Lose[0] - b.Lose[0] })
	for _, t := range failed {
		if !slices.ContainsFunc(suspects, func(s archive.Suspect) bool { return s.Packet == t.Packet }) {
			suspects = append(suspects, archive.Suspect{Packet: t.Packet, Message: t.Message})
		}
	}
	return suspects
}

// skipped lists the payload packets that no trial lost, although a later one was. Packets of
// the two directions race to the link, so a few trials of each place can all miss one.
func skipped(trials []archive.Trial) (missed []archive.Suspect) {
	tried := map[string]bool{}
	for _, t := range trials {
		tried[t.Packet] = true
	}
	for _, t := range trials {
		rules, _ := lab.ParseDrops(t.Packet) // what has no name has no number either
		for _, rule := range rules {
			for rule.Attempt = 1; rule.Kind == lab.Data && rule.Number > 0; rule.Number-- {
				if name := rule.String(); !tried[name] {
					missed, tried[name] = append(missed, archive.Suspect{Packet: name}), true
				}
			}
		}
	}
	return missed
}

// examine tries each suspect as its command will: by name, as the first request of a new lab.
// A request without loss follows, to show that the machine and the endpoints still work.
func examine(ctx context.Context, r *sweep.Session, p *grid.Profile, suspects []archive.Suspect, patience time.Duration) error {
	ran := *p
	if ran.ClientCommand == nil && r.Setups[p.ID].Persistent == nil {
		ran.Client = "s_client"
	}
	var jobs []engine.Job
	for i := range suspects {
		suspects[i].Command = slices.Concat([]string{"pqlab", "run"}, r.Plan.Grid.RunFlags(ran), []string{"--drop", suspects[i].Packet})
		jobs = append(jobs, slices.Repeat([]engine.Job{{Profile: p, Index: i, Span: grid.Span{Requests: 2}}}, suspectTries)...)
	}
	r.Engine.Expect(p, 2*len(jobs))
	patient := r.Patient(p, patience)
	var tally sync.Mutex
	return r.Engine.Run(ctx, jobs, func(ctx context.Context, j engine.Job) error {
		suspect := &suspects[j.Index]
		// What has no name, such as ICMP, is never dropped, and so stays undecided.
		rules, _ := lab.ParseDrops(suspect.Packet)
		var try archive.Suspect
		var keepErr error
		_, err := patient.Measure(ctx, engine.Task{
			Job: j, Capture: "none",
			Trial: func(i int) lab.Trial { return lab.Trial{Drops: rules[:len(rules)*(1-i)]} },
			Observe: func(i int, result *rig.Result) {
				if i == 0 {
					r.Conceal(p, result)
					try, keepErr = judge(result, patience)
				} else if !result.Record.OK {
					try.Unrelated++
				}
			},
		})
		tally.Lock()
		defer tally.Unlock()
		suspect.Tries, suspect.Failures, suspect.GaveUp = suspect.Tries+try.Tries, suspect.Failures+try.Failures, suspect.GaveUp+try.GaveUp
		suspect.Unrelated, suspect.Slowest = suspect.Unrelated+try.Unrelated, max(suspect.Slowest, try.Slowest)
		if suspect.Diagnosis == "" {
			suspect.Diagnosis, suspect.ClientCapture, suspect.ServerCapture = try.Diagnosis, try.ClientCapture, try.ServerCapture
		}
		return errors.Join(err, keepErr)
	})
}

// judge counts one try. One that the lab spoilt, or that lost no packet, counts for nothing.
func judge(result *rig.Result, patience time.Duration) (try archive.Suspect, err error) {
	record := &result.Record
	heldUp := engine.Interference(record)
	if _, lost := chosenDrop(result); !lost || result.Link.Missed > 0 || !record.OK && heldUp > rig.Millis(patience).Value/patienceFactor {
		return try, nil
	}
	if try.Tries = 1; record.OK {
		try.Slowest = record.Total.Value
		return try, nil
	}
	try.Failures, try.Diagnosis = 1, cmp.Or(record.Diagnosis, record.Error)
	c := result.Connection
	refused := record.Status.Known || record.Alert != "" || c != nil && c.Ending.By == "server" && c.Ending.How != fact.WentSilent
	if !refused && result.Ended.Sub(result.Launched) < min(leastClientWait, patience/2) {
		try.GaveUp = 1
	}
	var serverErr error
	try.ClientCapture, err = pcapng("client", result.ClientPackets, result.KeyLog)
	try.ServerCapture, serverErr = pcapng("server", result.ServerPackets, result.KeyLog)
	return try, errors.Join(err, serverErr)
}

// pcapng is nil for more packets than a map keeps, since a part of them could mislead.
func pcapng(name string, packets iter.Seq[capture.Packet], keyLog []byte) ([]byte, error) {
	var count int
	for range packets {
		if count++; count > mostKept {
			return nil, nil
		}
	}
	var file bytes.Buffer
	err := tap.NewRecording(&file, name).AddStream(packets, keyLog)
	return file.Bytes(), err
}

// chosenDrop is the packet that a trial chose to lose. A broken path may stop others too.
func chosenDrop(result *rig.Result) (lab.Drop, bool) {
	at := slices.IndexFunc(result.Link.Drops, func(d lab.Drop) bool { return d.Reason == lab.ReasonChosen })
	if at < 0 {
		return lab.Drop{}, false
	}
	return result.Link.Drops[at], true
}
