package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Validity asks whether the lab did what the grid asked for.
var Validity = question.Question{
	ID: "validity", Heading: "Validity",
	Sentence: "The lab's checks on itself: whether what happened on the wire is what the grid asked for.",
	Tables:   []question.Table{{Name: "validity", Build: validityTable, Title: "Checks", Open: true}},
	Closing:  warnings, Rank: 10,
}

const (
	// The lab is sound while its link releases packets within lateLimitMS, its host
	// delays under hostLimitPct of requests, and borneOutLimitPct of its blame is right.
	lateLimitMS      = 1.0
	hostLimitPct     = 1.0
	borneOutLimitPct = 95.0

	checkSampleSize = "There are enough successes for p99"
	checkLateness   = "The link released packets on time"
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

func validities(s *study.Study) []validity {
	planned := lists.Sum(s.Sources, func(from *study.Source) int { return len(from.Manifest.Profiles) })
	complete := len(s.Primitives) + len(lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Requests >= p.Planned.Requests }))
	timed := lists.Where(s.Profiles, (*study.Profile).Timed)
	bounded := len(lists.Where(timed, func(p *study.Profile) bool { return p.Tail.Bounded() }))
	everyProfile := func(*study.Profile) bool { return true }
	tapped := func(p *study.Profile) bool { return p.TapsChecked || p.Restarts > 0 }
	return []validity{
		{check: "The plan is complete", measured: true, warn: complete < planned, detail: fmt.Sprintf("All planned requests are there in %d of %s.", complete, english.Profiles(planned))},
		{check: checkSampleSize, measured: len(timed) > 0, warn: bounded < len(timed), detail: fmt.Sprintf("p99 is bounded on both sides in %d of %s.", bounded, english.Profiles(len(timed)))},
		flagValidity(s, "Loss on the link is as asked", "loss-mismatch", (*study.Profile).ShowsLoss),
		flagValidity(s, "The round trip on the wire is as asked", "rtt-mismatch", (*study.Profile).ShowsRTT),
		wireValidity(s),
		flagValidity(s, "Every success has a time to first byte", "untimed", func(p *study.Profile) bool { return !p.SendsNoRequest() && p.Failures() < p.Requests }),
		flagValidity(s, "As many workers ran at once as were asked for", "too-few-workers", func(p *study.Profile) bool { return p.Load.Saturated != "" && !p.AtDefault("workers") }),
		flagValidity(s, "The load generator kept up", "generator-limited", func(p *study.Profile) bool { return p.Load.Saturated != "" }),
		flagValidity(s, "The taps kept every packet", "tap-missed", tapped),
		flagValidity(s, "The server came free after each request", "server-restarted", tapped),
		flagValidity(s, "Each profile ran on one link", "mixed-links", everyProfile),
		flagValidity(s, "Each profile ran on one host", "mixed-hosts", everyProfile),
		guardValidity(s), latenessValidity(s), hostValidity(s), blameValidity(s),
	}
}

func flagValidity(s *study.Study, check, flag string, applies func(*study.Profile) bool) validity {
	checked := lists.Where(s.Profiles, applies)
	failing := lists.Where(checked, func(p *study.Profile) bool {
		return slices.ContainsFunc(sheet.Distrust(p), func(f table.Flag) bool { return f.Name == flag })
	})
	v := validity{check: check, measured: len(checked) > 0, warn: len(failing) > 0, detail: fmt.Sprintf("This holds in the %s checked.", english.Profiles(len(checked)))}
	if v.warn {
		v.detail = fmt.Sprintf("The flag %s marks %d of the %s checked.", flag, len(failing), english.Profiles(len(checked)))
	}
	return v
}

func latenessValidity(s *study.Study) validity {
	checked, worst := lists.Where(s.Profiles, func(p *study.Profile) bool { return p.LinkLateP99.Known }), 0.0
	for _, p := range checked {
		worst = max(worst, p.LinkLateP99.Value)
	}
	late := lists.Where(checked, func(p *study.Profile) bool { return p.LinkLateP99.Value > lateLimitMS })
	return validity{check: checkLateness, measured: len(checked) > 0, warn: len(late) > 0,
		detail: fmt.Sprintf("Lateness at p99 was %.2f ms in the worst batch, and passed %g ms in a batch of %d of %s.", worst, lateLimitMS, len(late), english.Profiles(len(checked)))}
}

func hostValidity(s *study.Study) validity {
	var held, explained int
	for _, p := range lists.Where(s.Profiles, func(p *study.Profile) bool { return p.On("layout") != "direct" && !p.Loaded() && !p.SendsNoRequest() }) {
		for key, found := range p.Causes {
			if explained += found.Count; key.Cause == cause.Host && key.Class != study.ClassNone {
				held += found.Count
			}
		}
	}
	return validity{check: "The host kept up", measured: explained > 0, warn: stats.Percent(held, explained) >= hostLimitPct,
		detail: fmt.Sprintf("The host's own pauses put %s of %s (%s) in a delay class; %g%% would reach p99.", english.Thousands(held), english.Counted(explained, "request"), english.ShareOf(held, explained), hostLimitPct)}
}

func blameValidity(s *study.Study) validity {
	blamed, borneOut := lists.Sum(s.Profiles, func(p *study.Profile) int { return p.Blamed }), lists.Sum(s.Profiles, func(p *study.Profile) int { return p.BorneOut })
	return validity{check: "Causes agree with the link's log", measured: blamed > 0, warn: stats.Percent(borneOut, blamed) < borneOutLimitPct,
		detail: fmt.Sprintf("The log holds the very packet for %s of %s (%s) blamed on the loss of one.", english.Thousands(borneOut), english.Counted(blamed, "wait"), english.ShareOf(borneOut, blamed))}
}

func validityTable(s *study.Study) *table.Table {
	t := sheet.New(s, nil, sheet.Text("check", "result", "detail"))
	for _, v := range validities(s) {
		if !v.measured {
			v.detail = "No record holds what this check needs."
		}
		t.Say(v.check, v.result(), v.detail)
	}
	return t.Finish()
}

// guardValidity says in one sentence how far the run can be trusted.
func guardValidity(s *study.Study) validity {
	all := s.Interference()
	v := validity{check: "The guard trusts every batch that counts", measured: all.Batches > 0, warn: all.Distrusted > 0}
	verdict, still, batches := "The guard, which watches for delays that this machine caused, trusts this run", "none", "batches"
	if len(all.RunQueueWait) == 0 {
		verdict = "The guard could not see waits for a CPU, and found nothing else against this run"
	}
	if v.warn {
		verdict = "The guard, which watches for delays that this machine caused, distrusts " + english.Profiles(len(lists.Where(s.Profiles, (*study.Profile).Disturbed))) + ", flagged disturbed"
		still = english.Thousands(all.Distrusted)
	}
	if all.Batches == 1 {
		batches = "batch"
	}
	v.detail = fmt.Sprintf("%s: it had %s of %s %s measured again, found %s still disturbed, and marked %s of %s",
		verdict, english.Thousands(all.Remeasured), english.Thousands(all.Batches), batches, still, english.Thousands(all.Marked), english.Counted(all.Requests, "request"))
	var held []string
	if ms, known := all.RunQueueWait.P99(); known {
		held = append(held, fmt.Sprintf("waited %.2f ms for a CPU", ms))
	}
	if ms, known := all.LinkLate.P99(); known {
		held = append(held, fmt.Sprintf("had a packet leave the link %.2f ms late", ms))
	}
	if held != nil {
		v.detail += "; at p99, a request " + english.Listed(held)
	}
	v.detail += "."
	return v
}

func wireValidity(s *study.Study) validity {
	v := flagValidity(s, "The wire shows the group, version, session and features that were asked for", sheet.Unconfirmed.Name,
		func(p *study.Profile) bool { return p.Wire.Seen > 0 })
	departing := lists.Where(s.Profiles, (*study.Profile).Departs)
	if v.fail = len(departing) > 0; v.fail {
		v.detail = fmt.Sprintf("Not measured as asked: %s. The flag unconfirmed marks %s, which no difference uses.",
			english.ListedUpTo(english.MostConfigurations, lists.Distinct(lists.Map(departing, func(p *study.Profile) string {
				return fmt.Sprintf("%s shows %s on the wire", p.On("tls"), strings.ReplaceAll(p.Wire.Instead(), "+", " with "))
			}))), english.Profiles(len(departing)))
	}
	return v
}

// warnings has the failed checks, which bear on every figure.
func warnings(s *study.Study) []string {
	var sentences []string
	for _, v := range validities(s) {
		// The notes on the sample size say more than its check, a failed check is a headline, and a late link counts through the guard.
		if v.measured && v.warn && !v.fail && v.check != checkSampleSize && v.check != checkLateness {
			sentences = append(sentences, v.detail)
		}
	}
	if s.Any((*study.Profile).LosesByChance) {
		sentences = slices.Concat(sentences, english.StraddleNotes(s), english.SampleNotes(s))
	}
	if len(sentences) == 0 {
		return nil
	}
	return []string{"Take care. " + english.Paragraph(sentences...)}
}
