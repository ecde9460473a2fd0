package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
)

var networkTitles = map[string]string{"mobile-2g": "2G", "mobile-3g": "3G", "mobile-4g": "4G", "mobile-lte": "LTE", "dsl": "DSL"}

func (n Network) title() string { return cmp.Or(networkTitles[n.Name], n.Name) }

func (t *Transport) title() string { return strings.ToUpper(t.name) }

var algorithmTitles = strings.NewReplacer("mldsa65-p256", "composite ML-DSA-65", "mldsa", "ML-DSA-", "falcon512", "FN-DSA-512")

// subject says what a step has, as far as that differs from the first.
func (s *Step) subject(first *Step) string {
	leaf, issuers, mixed := strings.Cut(algorithmTitles.Replace(s.Reissue), "+")
	switch {
	case s.Group == first.Group && s.Reissue == first.Reissue && study.PostQuantum.MatchString(s.Group):
		return s.Group + " key exchange"
	case s.Group == first.Group && s.Reissue == first.Reissue:
		return "classical key exchange"
	case s.Reissue == first.Reissue && strings.HasPrefix(s.Group, "X25519MLKEM"):
		return "hybrid ML-KEM key exchange"
	case s.Reissue == first.Reissue || axis.AtDefault("reissue", s.Reissue):
		return s.Group + " key exchange"
	case strings.HasSuffix(s.Reissue, "merkle"):
		return "a Merkle Tree Certificate"
	case mixed && issuers == "same":
		return leaf + " in the leaf only"
	case mixed:
		return leaf + " under " + issuers
	case strings.HasPrefix(s.Group, "MLKEM"):
		return leaf + " and only " + strings.Replace(s.Group, "MLKEM", "ML-KEM-", 1)
	}
	return leaf + " throughout"
}

func pathName(p *study.Profile) string {
	switch altered := strings.Join(p.Altered(axis.Path), " "); altered {
	case "path_mtu icmp":
		return "a tunnel that silently drops packets over " + p.On("path_mtu") + " bytes"
	case "middlebox":
		return "a middlebox that " + p.On("middlebox") + "s a hello of two packets"
	}
	return "a path with " + strings.Join(english.Conditions(p, p.Altered(axis.Path)), " ")
}

func remedyName(p, base *study.Profile) string {
	changed := lists.Where(remedies.own, func(column string) bool { return p.On(column) != base.On(column) })
	switch strings.Join(changed, " ") {
	case "initcwnd":
		return "an initial window of " + p.On("initcwnd")
	case "session":
		return "a " + p.On("session") + " session"
	}
	return strings.Join(english.Conditions(p, changed), " ")
}

func capital(text string) string {
	return strings.ToUpper(text[:min(len(text), 1)]) + text[min(len(text), 1):]
}

func trips(n int) string {
	if n == 1 {
		return "one more round trip"
	}
	return cmp.Or(map[int]string{2: "two", 3: "three"}[n], fmt.Sprint(n)) + " more round trips"
}

// verdict says what was measured of a step, and calls it safe only if nothing was found and clients were tried.
func (c *Check) verdict(index int) (_ string, safe bool) {
	s := c.Steps[index]
	var sentences, counts, sound []string
	for _, alike := range lists.Group(s.transports(), func(t *Transport) string { return t.Problem }) {
		over := " over " + english.Listed(lists.Map(alike, (*Transport).title))
		if t := alike[0]; t.Fails {
			sentences = append(sentences, "Fails"+over+" even on a sound path: "+t.Problem+".")
		} else if t.Problem != "" {
			sentences = append(sentences, "Cannot tell"+over+": "+t.Problem+".")
		}
	}
	for _, t := range lists.Where(s.transports(), func(t *Transport) bool { return t.Problem == "" }) {
		switch {
		case index == 0 && t.RoundTrips.Known:
			counts = append(counts, fmt.Sprintf("%d over %s", t.RoundTrips.Value, t.title()))
		case !t.Extra.Known:
			sentences = append(sentences, "Cannot tell what it adds over "+t.title()+".")
		case t.Extra.Value > 0 || len(t.slowed()) > 0:
			sentences = append(sentences, t.cost())
		default:
			sound = append(sound, t.title())
		}
	}
	if counts != nil {
		sentences = append(sentences, "Round trips to the first byte: "+english.Listed(counts)+".")
	}
	if index == 0 {
		return strings.Join(sentences, " "), false
	}
	sentences = append(c.clientSentences(index), sentences...)
	switch connected := slices.ContainsFunc(s.Clients, func(c Client) bool { return c.Outcome == connects && c.profile.OwnClient() }); {
	case sentences == nil && connected:
		return "Safe: no extra round trip, and no client that was tried is locked out." + c.newlyStopped(index), true
	case sentences == nil && s.StandIn:
		sentences = []string{"No extra round trip."}
	case sentences == nil:
		sentences = []string{"No extra round trip, but no real client was tried."}
	case len(sound) == len(s.transports()):
		sentences = append(sentences, "No extra round trip.")
	}
	return strings.Join(sentences, " ") + c.newlyStopped(index), false
}

// cost prices the extra round trips on 4G, or else on the first network, and names their remedy.
func (t *Transport) cost() string {
	sentence := capital(trips(t.Extra.Value)) + " over " + t.title()
	among := t.Networks
	if t.Extra.Value <= 0 {
		among = t.slowed()
		sentence = fmt.Sprintf("On the edge over %s, where it takes %s on %s", t.title(), trips(among[0].Extra.Value), english.Listed(lists.Map(among, Network.title)))
	}
	timed := lists.Where(among, func(n Network) bool { return n.AddedMS.Known })
	if len(timed) > 0 {
		n := timed[max(slices.IndexFunc(timed, func(n Network) bool { return n.Name == "mobile-4g" }), 0)]
		sentence += fmt.Sprintf(": %s%.0f ms on %s", map[bool]string{true: "roughly "}[n.Disturbed], n.AddedMS.Value, n.title())
	}
	switch {
	case t.Remedy != nil && t.RoundTrips.Value-t.Remedy.RoundTrips < t.Extra.Value:
		sentence += fmt.Sprintf("; %s saves %d", t.Remedy.Name, t.RoundTrips.Value-t.Remedy.RoundTrips)
	case t.Remedy != nil:
		sentence += "; " + t.Remedy.Name + " saves that"
	case t.remedies != nil && t.Extra.Value > 0:
		sentence += "; no remedy that was tried helps"
	}
	return sentence + "."
}

func (c *Check) clientSentences(index int) (sentences []string) {
	s, earlier := c.Steps[index], c.Steps[index-1]
	added := slices.DeleteFunc(slices.Clone(s.LocksOut), func(title string) bool { return slices.Contains(earlier.LocksOut, title) })
	switch asBefore := len(earlier.LocksOut) > 1 && len(s.LocksOut)-len(added) == len(earlier.LocksOut); {
	case len(s.LocksOut) == 0:
	case len(s.LocksOut) == len(s.Clients) && len(s.Clients) > 2:
		sentences = append(sentences, "Locks out every client that was tried.")
	case asBefore:
		sentences = append(sentences, "Locks out "+english.Listed(append([]string{"the same clients"}, added...))+".")
	default:
		sentences = append(sentences, "Locks out "+english.Listed(s.LocksOut)+".")
	}
	named := func(test func(Client) bool) string {
		return english.Listed(lists.Map(lists.Where(s.Clients, test), func(c Client) string { return c.Title }))
	}
	if who := named(func(client Client) bool { return client.HelloRetry && !c.Steps[0].fared(client).HelloRetry }); who != "" {
		sentences = append(sentences, "Costs "+who+" a round trip for a second hello.")
	}
	if who := named(func(client Client) bool {
		return client.Outcome == unclear && c.Steps[0].fared(client).Outcome == connects
	}); who != "" {
		sentences = append(sentences, "Cannot tell why "+who+" failed.")
	}
	for _, group := range lists.Once(lists.Map(s.transports(), func(t *Transport) string { return t.BrowserGroup })) {
		if group == "none" {
			sentences = append(sentences, "The server refuses a browser's hello.")
		} else if group != "" && group != s.Group {
			sentences = append(sentences, "The server gives a browser "+group+" instead.")
		}
	}
	return sentences
}

// newlyStopped names the broken paths that this step is the first to fail on.
func (c *Check) newlyStopped(index int) string {
	stopping := func(s *Step) []string {
		return lists.Gather(s.transports(), func(t *Transport) []string {
			return lists.Map(lists.Where(t.Paths, func(p Path) bool { return p.Stops }), func(p Path) string { return p.Name })
		})
	}
	known := lists.Gather(c.Steps[:index], stopping)
	if found := lists.Where(lists.Once(stopping(c.Steps[index])), func(name string) bool { return !slices.Contains(known, name) }); len(found) > 0 {
		return " It does fail behind " + english.Listed(found) + "."
	}
	return ""
}
