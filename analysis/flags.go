package analysis

import (
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

const (
	// falseAlarmRate is the chance that a check flags any profile of a sound study.
	falseAlarmRate = 0.001
	// The wire's round trip includes the hosts' own forwarding.
	rttToleranceMS    = 1.0
	rttToleranceShare = 0.02
)

// checks are the reasons to distrust a profile. alpha is the profile's share
// of falseAlarmRate.
var checks = []struct {
	name, meaning string
	fails         func(p *profile, alpha float64) bool
}{
	{"incomplete", "the profile has fewer requests than were planned; the same sweep resumes it.",
		func(p *profile, _ float64) bool { return p.requests < p.planned.Requests }},
	{"disturbed", "the lab's own machine held up a batch even in its last attempt, so the times may be too high.",
		func(p *profile, _ float64) bool { return p.disturbed() }},
	{"tap-missed", "a tap missed packets, so phases and segment counts may be wrong.",
		func(p *profile, _ float64) bool { return p.tapMissed > 0 }},
	{"server-restarted", "the server did not come free after a request, and was restarted.",
		func(p *profile, _ float64) bool { return p.restarts > 0 }},
	{flagUnconfirmed.Name, flagUnconfirmed.Meaning,
		func(p *profile, _ float64) bool { return p.departs() }},
	{"untimed", "the packets give no time to first byte for some successes, which the percentiles leave out; a client command can write its secrets to {keylog}.",
		func(p *profile, _ float64) bool { return !p.sendsNoRequest() && p.classified() < p.requests }},
	{"too-few-workers", "fewer requests ran at once than workers asks for, so the row shows a lighter load; see peak_open in the load table.",
		func(p *profile, _ float64) bool { return p.shortOfWorkers() }},
	{"generator-limited", "the load generator was the bottleneck, so the row does not show the server's limit; the load table says why.",
		func(p *profile, _ float64) bool { return p.load.Generator != "" }},
	{flagPooledLinks.Name, flagPooledLinks.Meaning,
		func(p *profile, _ float64) bool { return len(p.links) > 1 }},
	{flagPooledHosts.Name, flagPooledHosts.Meaning,
		func(p *profile, _ float64) bool { return len(p.hosts) > 1 }},
	{"loss-mismatch", "the link's loss differs from loss_pct by more than chance; see measured_loss_pct.",
		(*profile).lossDisagrees},
	{"rtt-mismatch", "the round trip on the wire differs from rtt_ms; see wire_rtt_ms.",
		(*profile).rttDisagrees},
}

// judge runs the tests whose error rate is shared among all profiles.
func (s *Study) judge() {
	var alone [][]*profile
	for _, p := range s.profiles {
		for _, check := range checks {
			if check.fails(p, falseAlarmRate/float64(len(s.profiles))) {
				p.distrust = append(p.distrust, table.Flag{Name: check.name, Meaning: check.meaning})
			}
		}
		alone = append(alone, []*profile{p})
	}
	for _, test := range testSYNLoss(alone) {
		test.profiles[0].synVerdict = test.verdict
	}
}

// The warnings that estimates carry.
var (
	flagStraddles = table.Flag{Name: "p99-straddles",
		Meaning: "p99 lies at the border of two delay classes, so another run may give a very different one."}
	flagFewSamples = table.Flag{Name: "few-samples",
		Meaning: "there are too few successes to bound a percentile of this row on both sides."}
	flagFewClusters = table.Flag{Name: "few-clusters",
		Meaning: fmt.Sprintf("under %d profiles are too few to resample, so the interval comes from the requests, and leaves out variation between runs.", stats.FewestClusters)}
	flagFlagged = table.Flag{Name: "flagged-profiles",
		Meaning: "the row draws on a profile that is incomplete or failed a check; the profiles table says which."}
	flagPooledHosts = table.Flag{Name: "mixed-hosts", Meaning: "the row pools requests from different hosts."}
	flagPooledLinks = table.Flag{Name: "mixed-links", Meaning: "the row pools requests from different links."}
)

// poolFlags warns of what a row takes over from its profiles.
func poolFlags(profiles ...*profile) (flags []table.Flag) {
	var hosts, links []string
	for _, p := range profiles {
		hosts, links = append(hosts, p.hosts...), append(links, p.links...)
	}
	flags = flagIf(flags, slices.ContainsFunc(profiles, (*profile).flagged), flagFlagged)
	flags = flagIf(flags, slices.ContainsFunc(profiles, (*profile).departs), flagUnconfirmed)
	flags = flagIf(flags, len(distinct(links)) > 1, flagPooledLinks)
	return flagIf(flags, len(distinct(hosts)) > 1, flagPooledHosts)
}

func (p *profile) flagged() bool { return len(p.distrust) > 0 }

func flagIf(flags []table.Flag, raised bool, flag table.Flag) []table.Flag {
	if !raised {
		return flags
	}
	return append(slices.Clip(flags), flag)
}
