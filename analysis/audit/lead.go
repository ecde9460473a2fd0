package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/report"
)

// shownRows of each table fit the screen.
const shownRows = 4

var number = english.Thousands

// lead is the audit on one screen.
func (a *Audit) lead() *report.Lead {
	t := &a.set.total
	if t.of(handshakes) == 0 {
		return &report.Lead{Headline: "The capture has no TLS or QUIC handshake. Capture whole packets, from before the connections open."}
	}
	said := func(entries ...report.Entry) []report.Entry {
		return lists.Where(entries, func(e report.Entry) bool { return e.Text != "" })
	}
	cost, splits := report.Entry{Name: "Cost", Text: a.costs()}, report.Entry{Name: "Split hellos", Text: a.splits()}
	if c := a.Comparison; c != nil {
		now := said(append(c.lockedOut(), report.Entry{Name: "Now", Text: a.adoption()}, cost, splits)...)
		return &report.Lead{Headline: c.headline(), Parts: []report.Part{c.part(), {Heading: "Now", Entries: now}}}
	}
	lead := &report.Lead{Headline: a.adoption(), Parts: []report.Part{
		{Entries: said(report.Entry{Name: "Offered", Text: a.offers()}, report.Entry{Name: "The rest", Text: a.moves()}, cost, splits, report.Entry{Name: "With ML-DSA", Text: a.outlook()})},
		readiness("Who is not post-quantum yet", groupTitles[a.By], a.Rows),
	}}
	if a.By != ByClient {
		lead.Parts = append(lead.Parts, readiness("Kinds of client", "kind of client, by its hello", a.Kinds))
	}
	return lead
}

var groupTitles = map[string]string{ByClient: "client, and its kind of hello", ByServer: "server", ByName: "server name"}

func (a *Audit) adoption() string {
	t := &a.set.total
	sentence := fmt.Sprintf("%s of %s (%s) used post-quantum key exchange", number(t.of(negotiated)), english.Counted(t.of(handshakes), "handshake"), english.ShareOf(t.of(negotiated), t.of(handshakes)))
	if tcp, quic := (*counts)(a.TCP), &a.set.quic; tcp.of(handshakes) > 0 && quic.of(handshakes) > 0 {
		sentence += fmt.Sprintf(": %s of %s over TCP, and %s of %s over QUIC", number(tcp.of(negotiated)), number(tcp.of(handshakes)), number(quic.of(negotiated)), number(quic.of(handshakes)))
	}
	return english.Paragraph(sentence+".", a.counted(negotiatedDraft, "%s of them used an obsolete Kyber draft, and not ML-KEM."))
}

// counted puts a total in a sentence, or gives none where the total is 0.
func (a *Audit) counted(c count, format string) string {
	return figure.When(a.set.total.of(c) > 0, fmt.Sprintf(format, number(a.set.total.of(c))))
}

func (a *Audit) offers() string {
	t := &a.set.total
	return english.Paragraph(fmt.Sprintf("%s offered a post-quantum group, %s sent a key share for one, and %s offered post-quantum signatures.",
		number(t.of(offered)), number(t.of(sentShare)), number(t.of(offeredSignatures))),
		a.counted(offeredOnlyDraft, "%s offered only an obsolete draft."), a.counted(helloUnread, "The capture lacks all or part of the hello of %s."))
}

func (a *Audit) moves() string {
	move := func(whose string, reasons ...string) string {
		reasons = lists.WithoutBlanks(reasons)
		return figure.When(len(reasons) > 0, "The "+whose+" move: "+english.Listed(reasons)+".")
	}
	return english.Paragraph(
		move("servers'", a.counted(serverPassedOver, "%s passed an offer over"), a.counted(serverTooOld, "%s chose TLS 1.2 or older")),
		move("clients'", a.counted(clientLacksGroup, "%s did not offer ML-KEM"), a.counted(clientTooOld, "%s have no TLS 1.3")),
		a.counted(resumedOnly, "%s resumed with no key exchange."), a.counted(noChoice, "%s failed before the server chose."), a.counted(cannotTell, "Cannot tell for %s."))
}

func (a *Audit) costs() string {
	var sentences []string
	for i, wait := range []string{"a second hello (HelloRetryRequest)", "the congestion window", "QUIC's amplification limit"} {
		if c := a.Costs[costNames[i]]; c.Handshakes > 0 {
			sentences = append(sentences, fmt.Sprintf("%s lost %.0f ms%s to %s.", number(c.Handshakes), c.LostMS/float64(c.Handshakes), figure.When(c.Handshakes > 1, " on average"), wait))
		}
	}
	return english.Paragraph(cmp.Or(english.Paragraph(sentences...), "None was seen to wait for a second hello, a congestion window or an amplification limit."), a.counted(failed, "%s failed."))
}

func (h Hellos) rates() string {
	return fmt.Sprintf("%s of %s that spanned packets went unanswered, against %s of %s that fit one", number(h.SplitFailed), number(h.Split), number(h.WholeFailed), number(h.Whole))
}

func (a *Audit) splits() string {
	switch suspects := lists.Where(a.Networks, func(n Network) bool { return n.Suspect }); {
	case len(suspects) > 0:
		n := suspects[0]
		return fmt.Sprintf("A middlebox or a server may be breaking them: for the %s in %s over %s, %s.", n.Of, n.Name, strings.ToUpper(n.Transport), n.rates()) +
			figure.When(len(suspects) > 1, " "+english.Counted(len(suspects)-1, "other network")+" had the same.")
	case a.Hellos.SplitFailed > 0:
		return a.Hellos.rates() + ". No network stands out from chance."
	case a.Hellos.Split > 0:
		return "All " + number(a.Hellos.Split) + " that spanned packets got an answer."
	}
	return ""
}

func (o Outlook) share(handshakes int) string {
	if o.LeastPaying < o.Paying {
		return english.ShareOf(o.Paying, handshakes) + " (" + english.ShareOf(o.LeastPaying, handshakes) + " without SCTs)"
	}
	return english.ShareOf(o.Paying, handshakes)
}

func (a *Audit) outlook() string {
	open := lists.Where(a.Projections, func(p Projection) bool { return p.Targets != nil })
	if len(open) == 0 {
		return figure.When(len(a.Projections) > 0, "The chains are post-quantum already, or long enough to be, so there is nothing to project.")
	}
	all := lists.Sum(open, func(p Projection) int { return p.Handshakes })
	sum := func(name string) (o Outlook) {
		for _, p := range open {
			o.Paying, o.LeastPaying, o.Unable = o.Paying+p.Targets[name].Paying, o.LeastPaying+p.Targets[name].LeastPaying, o.Unable+p.Targets[name].Unable
		}
		return o
	}
	small, large := sum(targets[0].name), sum(targets[1].name)
	return english.Paragraph(
		fmt.Sprintf("A projection: of %s, %s would pay another round trip with ML-DSA-44, and %s with ML-DSA-65.", english.Counted(all, "connection"), small.share(all), large.share(all)),
		figure.When(large.Unable > 0, english.ShareOf(large.Unable, all)+" did not offer ML-DSA-65, and would need a classical chain."),
		figure.When(slices.ContainsFunc(open, func(p Projection) bool { return !p.ChainSeen }), "An encrypted chain is guessed from its size, and taken to hold two SCTs, the receipts of certificate logs."),
		"`pqlab check` measures your own.")
}

func readiness(heading, title string, rows []Row) report.Part {
	g := &report.Grid{Headings: []string{title, "handshakes", "offered", "used", "client's move", "server's move"}}
	for _, r := range first(rows, shownRows) {
		figures := []int{r.of(handshakes), r.of(offered), r.of(negotiated), r.of(clientLacksGroup, clientTooOld), r.of(serverPassedOver, serverTooOld)}
		g.Rows = append(g.Rows, append([]string{shorten(english.Paragraph(r.Name, r.Hello), 44)}, lists.Map(figures, number)...))
	}
	if len(rows) > shownRows {
		g.Rows = append(g.Rows, []string{"and " + number(len(rows)-shownRows) + " more", "", "", "", "", ""})
	}
	return report.Part{Heading: heading, Grid: g}
}

// shorten takes ASCII, as names from packets are by now.
func shorten(name string, most int) string {
	if len(name) <= most {
		return name
	}
	return name[:most-3] + "..."
}

func (c Change) spell(value float64) string {
	if c.is != nil {
		return fmt.Sprintf("%.1f%%", value)
	}
	return fmt.Sprintf("%.1f ms", value)
}

func (c *Comparison) headline() string {
	if len(c.Changes) == 0 {
		return "Cannot tell what changed: no server name is in both sets of captures."
	}
	var sentences []string
	if len(c.LockedOut) > 0 {
		kinds := lists.Once(lists.Map(c.LockedOut, func(l LockedOut) string { return l.Client }))
		sentences = append(sentences, fmt.Sprintf("%s of client that connected before %s now locked out, in %s.", english.Counted(len(kinds), "kind"),
			[]string{"is", "are"}[order(len(kinds) > 1)], english.Counted(lists.Sum(c.LockedOut, func(l LockedOut) int { return l.RefusedAfter }), "handshake")))
	}
	var byMix []string
	for _, change := range lists.Where(c.Changes, func(c Change) bool { return c.Changed && c.percentile <= 0.5 }) {
		subject := "The share that " + change.title
		if change.is == nil {
			subject = "The " + change.title
		} else if change.Difference > 0 && !strings.HasSuffix(change.title, "packet") && slices.ContainsFunc(byPath, func(m measure) bool { return m.name == change.name }) {
			subject += ", an extra round trip,"
		}
		sentences = append(sentences, fmt.Sprintf("%s went from %s to %s.", subject, change.spell(change.Before), change.spell(change.After)))
		if change.ByMix {
			byMix = append(byMix, change.title)
		}
	}
	if byMix != nil {
		sentences = append(sentences, "The mix of clients changed more than the servers did, and explains most of the change in the share that "+english.Listed(byMix)+".")
	}
	switch {
	case sentences == nil && slices.ContainsFunc(c.Changes, func(c Change) bool { return c.Changed }):
		return "Only the slowest handshakes changed."
	case sentences == nil:
		return "No change shows between the two sets of captures, within the intervals below."
	}
	return strings.Join(sentences, " ")
}

func (c *Comparison) part() report.Part {
	g := &report.Grid{Headings: []string{"like with like", "before", "after", "change", "95% interval", ""}}
	for _, change := range lists.Where(c.Changes, func(c Change) bool { return c.Before > 0 || c.After > 0 || c.name == "failed_pct" }) {
		interval := "too few to tell"
		if change.Low.Known {
			interval = fmt.Sprintf("%+.1f to %+.1f", change.Low.Value, change.High.Value)
		}
		g.Rows = append(g.Rows, []string{change.title, change.spell(change.Before), change.spell(change.After), fmt.Sprintf("%+.1f", change.Difference), interval, figure.When(change.Changed, "changed")})
	}
	p := report.Part{Heading: "Before and after", Notes: []string{fmt.Sprintf(
		"Shares compare each server name with itself, which covers %.0f%% of the handshakes now. Times and waits also need a like round trip, which covers %.0f%%.", c.MatchedPct, c.TimedPct)}}
	if len(g.Rows) > 0 {
		p.Grid = g
	}
	return p
}

func (c *Comparison) lockedOut() []report.Entry {
	return lists.Map(first(c.LockedOut, shownRows), func(l LockedOut) report.Entry {
		return report.Entry{Name: "Locked out", Tone: "bad", Text: fmt.Sprintf("%s, such as %s, at %s: %s refused.", l.Client, l.Example, shorten(l.Server, 60), number(l.RefusedAfter))}
	})
}
