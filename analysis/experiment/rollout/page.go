package rollout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/report"
	"github.com/pqlab/pqlab/archive"
)

const unknown = "?"

// Lead is the check on one page.
func (c *Check) Lead() *report.Lead {
	verdicts := report.Part{Heading: "Each step"}
	for i, s := range c.Steps {
		e := report.Entry{Name: s.Name, Text: capital(s.subject(c.Steps[0])) + ". " + s.Verdict}
		if s.StandIn {
			e.Text = capital(s.subject(c.Steps[0])) + ", as a stand-in. " + s.Verdict
		}
		if s.Safe {
			e.Tone = "good"
		} else if i > 0 && (len(s.LocksOut) > 0 || slices.ContainsFunc(s.transports(), func(t *Transport) bool { return t.Fails || t.Extra.Value > 0 || len(t.slowed()) > 0 })) {
			e.Tone = "bad"
		}
		verdicts.Entries = append(verdicts.Entries, e)
	}
	return &report.Lead{Headline: c.headline(), Parts: []report.Part{
		verdicts,
		{Heading: "What it costs", Grid: c.grid(), Notes: c.gridNotes()},
		{Heading: "Clients and broken paths", Entries: lists.Map(slices.Concat(c.clientLines(), c.untriedLines(), c.pathLines()), func(line string) report.Entry { return report.Entry{Text: line} })},
	}}
}

func (c *Check) headline() string {
	keys := lists.Map(c.Chain.Keys, func(key string) string { return cmp.Or(key, "unknown") })
	answer := "no step was shown to be safe"
	if found := lists.Where(c.Steps, func(s *Step) bool { return s.Safe }); len(found) > 0 {
		answer = english.Listed(lists.Map(found, func(s *Step) string { return s.Name })) + map[bool]string{false: " is", true: " are"}[len(found) > 1] + " safe"
	}
	sentences := []string{fmt.Sprintf("For %s, %s. Each step re-issues its %s (%s).",
		cmp.Or(c.Chain.Name, "your server"), answer, english.Counted(len(keys), "certificate"), strings.Join(lists.Once(keys), ", "))}
	switch {
	case c.Chain.SelfSigned:
		sentences = append(sentences, "It is self-signed, so a CA's chain would cost more than this.")
	case len(keys) == 1:
		sentences = append(sentences, "The file has no intermediate certificate; if your server sends one, check the whole chain, which costs more.")
	}
	if c.Chain.HadRoot {
		sentences = append(sentences, "The file's root is not sent, since clients have it.")
	}
	if !c.Chain.Expired.IsZero() {
		sentences = append(sentences, "The chain expired on "+c.Chain.Expired.Format(time.DateOnly)+", so the copies have new dates.")
	}
	return strings.Join(sentences, " ")
}

func figure(o archive.Optional[int]) string {
	if !o.Known {
		return unknown
	}
	return english.Thousands(o.Value)
}

// columns lists the transports, and each one's networks.
func (c *Check) columns() (transports []string, networks map[string][]Network) {
	networks = map[string][]Network{}
	for _, t := range lists.Gather(c.Steps, (*Step).transports) {
		if transports = append(transports, t.name); len(t.Networks) > len(networks[t.name]) {
			networks[t.name] = t.Networks
		}
	}
	return lists.Once(transports), networks
}

func (c *Check) grid() *report.Grid {
	transports, networks := c.columns()
	g := &report.Grid{Spans: []report.Span{{Columns: 2}}, Headings: []string{"step", "flight"}}
	own := []string{"trips", "room"}
	if !slices.ContainsFunc(lists.Gather(c.Steps, (*Step).transports), func(t *Transport) bool { return t.Cliff != archive.Cliff{} }) {
		own = own[:1]
	}
	for _, name := range transports {
		g.Spans = append(g.Spans, report.Span{Heading: strings.ToUpper(name), Columns: len(own) + len(networks[name])})
		g.Headings = append(append(g.Headings, own...), lists.Map(networks[name], func(n Network) string { return strings.Replace(n.title(), "satellite", "sat.", 1) })...)
	}
	for i, s := range c.Steps {
		row := []string{s.Name + map[bool]string{true: "*"}[s.StandIn], figure(s.FlightBytes)}
		for _, name := range transports {
			t := cmp.Or(s.over(name), &Transport{})
			row = append(row, []string{figure(t.RoundTrips), map[bool]string{true: "~"}[t.Approximate] + figure(t.Room)}[:len(own)]...)
			for _, column := range networks[name] {
				n := append(lists.Where(t.Networks, func(n Network) bool { return n.Name == column.Name }), Network{})[0]
				switch rough := map[bool]string{true: "~"}[n.Disturbed]; {
				case !n.AddedMS.Known:
					row = append(row, unknown)
				case i == 0:
					row = append(row, rough+fmt.Sprintf("%.0f", n.FirstByteMS.Value))
				default:
					row = append(row, rough+fmt.Sprintf("%+d", int(math.Round(n.AddedMS.Value))))
				}
			}
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

func (c *Check) gridNotes() []string {
	notes := []string{"The flight is the server's handshake in bytes, and room is how many more fit before it costs a round trip.",
		"Times are ms to the first byte, and then what each step adds. ~ is roughly."}
	if slices.ContainsFunc(c.grid().Rows, func(row []string) bool { return slices.Contains(row, unknown) }) {
		notes = append(notes, unknown+" could not be measured.")
	}
	if slices.ContainsFunc(c.Steps, func(s *Step) bool { return s.StandIn }) {
		notes = append(notes, "* A stand-in has the real size but not the real CPU time, and no client is tried with it.")
	}
	if slices.ContainsFunc(c.Steps, func(s *Step) bool { return s.StandIn && s.Reissue == "mldsa44" }) {
		notes = append(notes, "The stack "+c.Stack+" has no ML-DSA; `pqlab stack install openssl-3.5.0` gets one that has.")
	}
	if c.ownServer != "" {
		notes = append(notes, "The server is your own "+c.ownServer+".")
	}
	return notes
}

// stretches says what holds over each run of steps that are alike, and skips those of which nothing is said, and any run of the unsaid word.
func (c *Check) stretches(unsaid string, of func(*Step) string) string {
	steps := lists.Where(c.Steps, func(s *Step) bool { return of(s) != "" })
	var clauses []string
	for start, end := 0, 0; start < len(steps); start = end {
		for end < len(steps) && of(steps[end]) == of(steps[start]) {
			end++
		}
		switch first, last := steps[start], steps[end-1]; {
		case of(first) == unsaid:
		case end-start == len(c.Steps) && len(c.Steps) > 1:
			clauses = append(clauses, of(first)+" at every step")
		case first == last && first.Name == "today":
			clauses = append(clauses, of(first)+" today")
		case first == last:
			clauses = append(clauses, of(first)+" at "+first.Name)
		default:
			clauses = append(clauses, of(first)+" from "+first.Name+" to "+last.Name)
		}
	}
	return strings.Join(clauses, ", ")
}

func (c Client) words() string {
	switch {
	case c.Outcome != connects:
		return c.Outcome
	case c.Fallback:
		return c.Group + " with the fallback"
	case c.HelloRetry:
		return c.Group + " after a second hello"
	}
	return cmp.Or(c.Group, connects)
}

// clientLines gives one line to the clients that fared alike.
func (c *Check) clientLines() (lines []string) {
	story := func(client Client) string {
		return c.stretches("", func(s *Step) string { return s.fared(client).words() })
	}
	each := lists.Map(lists.Group(c.clients(), func(client Client) string { return client.Title }), func(alike []Client) Client { return alike[0] })
	for _, alike := range lists.Group(each, story) {
		titles := lists.Map(alike, func(client Client) string { return client.Title + map[bool]string{true: "†"}[client.Pinned] })
		lines = append(lines, english.Listed(titles)+": "+story(alike[0])+".")
	}
	return lines
}

func (c *Check) untriedLines() []string {
	var sentences []string
	if slices.ContainsFunc(c.clients(), func(client Client) bool { return client.Pinned }) {
		sentences = append(sentences, "† It is told to trust the key, and does not verify the chain.")
	}
	// Few builds have HTTP/3, so only a client that met nothing at all is news.
	absent := lists.Where(c.Untried, func(u Untried) bool {
		return !slices.ContainsFunc(c.clients(), func(client Client) bool { return client.Name == u.Name })
	})
	for _, alike := range lists.Group(absent, func(u Untried) string { return u.Reason }) {
		names := lists.Once(lists.Map(alike, func(u Untried) string { return u.Name }))
		sentences = append(sentences, "Not tried: "+english.Listed(names)+", since "+alike[0].Reason+".")
	}
	return lists.WithoutBlanks([]string{strings.Join(sentences, " ")})
}

func (c *Check) pathLines() (lines []string) {
	all := lists.Gather(lists.Gather(c.Steps, (*Step).transports), func(t *Transport) []Path { return t.Paths })
	for _, name := range lists.Once(lists.Map(all, func(p Path) string { return p.Name })) {
		const none = "no step"
		stopped := c.stretches(none, func(s *Step) string {
			tried := lists.Where(s.transports(), func(t *Transport) bool {
				return slices.ContainsFunc(t.Paths, func(p Path) bool { return p.Name == name })
			})
			if len(tried) == 0 {
				return ""
			}
			return cmp.Or(english.Listed(lists.Map(lists.Where(tried, func(t *Transport) bool { return slices.Contains(t.Paths, Path{name, true}) }), (*Transport).title)), none)
		})
		lines = append(lines, capital(name)+" stops "+cmp.Or(stopped, none)+".")
	}
	return lines
}
