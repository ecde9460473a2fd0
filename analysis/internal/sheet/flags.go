package sheet

import (
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// checks are the reasons to distrust a profile.
var checks = []struct {
	name, meaning string
	fails         func(p *study.Profile) bool
}{
	{"incomplete", "the profile has fewer requests than were planned; the same sweep resumes it.",
		func(p *study.Profile) bool { return p.Requests < p.Planned.Requests }},
	{"disturbed", "the lab's own machine held up a batch even in its last attempt, so the times may be too high.", (*study.Profile).Disturbed},
	{"tap-missed", "a tap missed packets, so phases and packet counts may be wrong.",
		func(p *study.Profile) bool { return p.TapMissed > 0 }},
	{"server-restarted", "the server did not come free after a request, and was restarted.",
		func(p *study.Profile) bool { return p.Restarts > 0 }},
	{Unconfirmed.Name, Unconfirmed.Meaning, (*study.Profile).Departs},
	{"stand-in", "the chain only has the size of the one that was asked for, so its CPU time is not real.",
		func(p *study.Profile) bool { return p.Reissued != nil && p.Reissued.StandIn }},
	{"untimed", "the packets give no time to first byte for some successes, which the percentiles leave out; a client command can write its secrets to {keylog}.",
		func(p *study.Profile) bool { return !p.SendsNoRequest() && p.Classified() < p.Requests }},
	{"too-few-workers", "fewer requests ran at once than workers asks for, so the row shows a lighter load; see peak_open in the load table.", (*study.Profile).ShortOfWorkers},
	{"generator-limited", "the load generator was the bottleneck, so the row does not show the server's limit; the load table says why.",
		func(p *study.Profile) bool { return p.Load.Generator != "" }},
	{flagPooledLinks.Name, flagPooledLinks.Meaning,
		func(p *study.Profile) bool { return len(p.Links) > 1 }},
	{flagPooledHosts.Name, flagPooledHosts.Meaning,
		func(p *study.Profile) bool { return len(p.Hosts) > 1 }},
	{"loss-mismatch", "the link's loss differs from loss_pct by more than chance; see measured_loss_pct.",
		func(p *study.Profile) bool { return p.LossMismatch }},
	{"rtt-mismatch", "the round trip on the wire differs from rtt_ms; see wire_rtt_ms.",
		func(p *study.Profile) bool { return p.RTTMismatch }},
}

// The warnings that estimates carry.
var (
	Straddles = table.Flag{Name: "p99-straddles",
		Meaning: "about 1% of requests waited far longer than the rest, so another run may give a very different p99."}
	FewSamples = table.Flag{Name: "few-samples",
		Meaning: "there are too few successes to bound a percentile of this row on both sides."}
	FewClusters = table.Flag{Name: "few-clusters",
		Meaning: fmt.Sprintf("under %d profiles are too few to resample, so the interval comes from the requests, and leaves out variation between runs.", stats.FewestClusters)}
	DrawsOnFlagged = table.Flag{Name: "flagged-profiles",
		Meaning: "the row draws on a profile that is incomplete or failed a check; the profiles table says which."}
	flagPooledHosts = table.Flag{Name: "mixed-hosts", Meaning: "the row pools requests from different hosts."}
	flagPooledLinks = table.Flag{Name: "mixed-links", Meaning: "the row pools requests from different links."}
)

// PoolFlags warns of what a row takes over from its profiles.
func PoolFlags(profiles ...*study.Profile) (flags []table.Flag) {
	hosts := lists.Gather(profiles, func(p *study.Profile) []string { return p.Hosts })
	links := lists.Gather(profiles, func(p *study.Profile) []string { return p.Links })
	flags = FlagIf(flags, slices.ContainsFunc(profiles, Flagged), DrawsOnFlagged)
	flags = FlagIf(flags, slices.ContainsFunc(profiles, (*study.Profile).Departs), Unconfirmed)
	flags = FlagIf(flags, len(lists.Distinct(links)) > 1, flagPooledLinks)
	return FlagIf(flags, len(lists.Distinct(hosts)) > 1, flagPooledHosts)
}

// Flagged reports whether a profile fails any check.
func Flagged(p *study.Profile) bool { return len(Distrust(p)) > 0 }

// FlagIf adds a flag if it is raised, and leaves its argument as it was.
func FlagIf(flags []table.Flag, raised bool, flag table.Flag) []table.Flag {
	if !raised {
		return flags
	}
	return append(slices.Clip(flags), flag)
}

// Distrust gives a flag for each check that a profile fails.
func Distrust(p *study.Profile) (flags []table.Flag) {
	for _, check := range checks {
		flags = FlagIf(flags, check.fails(p), table.Flag{Name: check.name, Meaning: check.meaning})
	}
	return flags
}

// Unconfirmed marks a row whose packets are not what was asked for.
var Unconfirmed = table.Flag{Name: "unconfirmed",
	Meaning: "the packets show another group, version, session or feature than was asked for; " + axis.Wire + " says what."}

// RowFlags warns of all that bears on a row with a profile's p99.
func RowFlags(p *study.Profile) []table.Flag {
	return FlagIf(FlagIf(Distrust(p), p.Timed() && !p.Tail.Bounded(), FewSamples), p.Straddles(), Straddles)
}
