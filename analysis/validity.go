package analysis

import (
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/table"
)

const (
	// The lab is sound while its link releases packets within lateLimitMS, its host
	// delays under hostLimitPct of requests, and borneOutLimitPct of its blame is right.
	lateLimitMS      = 1.0
	hostLimitPct     = 1.0
	borneOutLimitPct = 95.0

	checkSampleSize = "There are enough successes for p99"
)

// validity is one of the lab's checks on itself.
type validity struct {
	check          string
	measured, warn bool
	detail         string
	// fail is worse than warn: the results are not of what the grid asked for.
	fail bool
}

func (v validity) result() string {
	switch {
	case !v.measured:
		return "not measured"
	case v.fail:
		return "fail"
	case v.warn:
		return "warn"
	}
	return "pass"
}

func (s *Study) validities() []validity {
	planned := 0
	for _, from := range s.sources {
		planned += len(from.Manifest.Profiles)
	}
	complete := len(s.primitives) + len(where(s.profiles, func(p *profile) bool { return p.requests >= p.planned.Requests }))
	timed := where(s.profiles, (*profile).timed)
	bounded := len(where(timed, func(p *profile) bool { return p.tail.Bounded() }))
	everyProfile := func(*profile) bool { return true }
	tapped := func(p *profile) bool { return p.tapsChecked || p.restarts > 0 }
	return []validity{
		{check: "The plan is complete", measured: true, warn: complete < planned, detail: fmt.Sprintf("All planned requests are there in %d of %s.", complete, profileCount(planned))},
		{check: checkSampleSize, measured: len(timed) > 0, warn: bounded < len(timed), detail: fmt.Sprintf("p99 is bounded on both sides in %d of %s.", bounded, profileCount(len(timed)))},
		s.flagValidity("Loss on the link is as asked", "loss-mismatch", (*profile).showsLoss),
		s.flagValidity("The round trip on the wire is as asked", "rtt-mismatch", (*profile).showsRTT),
		s.wireValidity(),
		s.flagValidity("Every success has a time to first byte", "untimed", func(p *profile) bool { return !p.sendsNoRequest() && p.failures() < p.requests }),
		s.flagValidity("As many workers ran at once as were asked for", "too-few-workers", func(p *profile) bool { return p.load.Saturated != "" && !p.atDefault("workers") }),
		s.flagValidity("The load generator kept up", "generator-limited", func(p *profile) bool { return p.load.Saturated != "" }),
		s.flagValidity("The taps kept every packet", "tap-missed", tapped),
		s.flagValidity("The server came free after each request", "server-restarted", tapped),
		s.flagValidity("Each profile ran on one link", "mixed-links", everyProfile),
		s.flagValidity("Each profile ran on one host", "mixed-hosts", everyProfile),
		s.guardValidity(), s.latenessValidity(), s.hostValidity(), s.blameValidity(),
	}
}

func (s *Study) flagValidity(check, flag string, applies func(*profile) bool) validity {
	checked := where(s.profiles, applies)
	failing := where(checked, func(p *profile) bool {
		return slices.ContainsFunc(p.distrust, func(f table.Flag) bool { return f.Name == flag })
	})
	v := validity{check: check, measured: len(checked) > 0, warn: len(failing) > 0, detail: fmt.Sprintf("This holds in the %s checked.", profileCount(len(checked)))}
	if v.warn {
		v.detail = fmt.Sprintf("The flag %s marks %d of the %s checked.", flag, len(failing), profileCount(len(checked)))
	}
	return v
}

func (s *Study) latenessValidity() validity {
	checked, worst := where(s.profiles, func(p *profile) bool { return p.linkLateP99.Known }), 0.0
	for _, p := range checked {
		worst = max(worst, p.linkLateP99.Value)
	}
	late := where(checked, func(p *profile) bool { return p.linkLateP99.Value > lateLimitMS })
	return validity{check: "The link released packets on time", measured: len(checked) > 0, warn: len(late) > 0,
		detail: fmt.Sprintf("Lateness at p99 was %.2f ms in the worst batch, and passed %g ms in a batch of %d of %s.", worst, lateLimitMS, len(late), profileCount(len(checked)))}
}

func (s *Study) hostValidity() validity {
	var held, explained int
	for _, p := range where(s.profiles, func(p *profile) bool { return p.on("layout") != "direct" && !p.loaded() && !p.sendsNoRequest() }) {
		for key, found := range p.causes {
			if explained += found.count; key.cause == capture.CauseHost && key.class != classNone {
				held += found.count
			}
		}
	}
	return validity{check: "The host kept up", measured: explained > 0, warn: percent(held, explained) >= hostLimitPct,
		detail: fmt.Sprintf("The host's own pauses put %s of %s (%s) in a delay class; %g%% would reach p99.", thousands(held), counted(explained, "request"), shareOf(held, explained), hostLimitPct)}
}

func (s *Study) blameValidity() validity {
	blamed, borneOut := sum(s.profiles, func(p *profile) int { return p.blamed }), sum(s.profiles, func(p *profile) int { return p.borneOut })
	return validity{check: "Causes agree with the link's log", measured: blamed > 0, warn: percent(borneOut, blamed) < borneOutLimitPct,
		detail: fmt.Sprintf("The log holds the very packet for %s of %s (%s) blamed on a lost SYN, SYN-ACK or data segment.", thousands(borneOut), counted(blamed, "wait"), shareOf(borneOut, blamed))}
}

func (s *Study) validityTable() *table.Table {
	t := newSheet(nil, textColumns("check", "result", "detail"))
	for _, v := range s.validities() {
		if !v.measured {
			v.detail = "No record holds what this check needs."
		}
		t.say(v.check, v.result(), v.detail)
	}
	return t.finish()
}
