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
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
)

// Departures asks where the method differs from the paper's.
var Departures = question.Question{
	ID: "departures", Heading: "Departures from the paper",
	Sentence: "Where this method differs from the paper's. Read these before setting a number here beside one of its own.",
	Tables:   []question.Table{{Name: "departures", Build: departuresTable, Title: "Method", Open: true}},
	Reported: func(s *study.Study) bool { return slices.ContainsFunc(s.Sources, isThePapers) },
}

// isThePapers is true for the paper's own data, and for the built-in grids that repeat it.
func isThePapers(from *study.Source) bool {
	return slices.Contains([]string{"paper", "paper-exact", "baseline", "primitives", "packetization", "concurrency"}, from.Manifest.Name) ||
		slices.ContainsFunc(from.Runs, func(run archive.Run) bool { return run.Credit != "" })
}

// departures lists the settings in which a profile can leave the paper's method.
var departures = []struct{ key, value, subject, paper, here string }{
	{"transport", "quic", "Transport", "TCP", "QUIC, to which none of the paper's figures or predictions applies"},
	{"link", "builtin", "Impairment", "netem", "pqlab's builtin link, which holds and drops each frame from a seed"},
	{"layout", "routed", "Place of the loss", "On each sender's interface, where netem can drop a burst as one packet", "Between the hosts, for each $packet on the wire"},
	{"isolate", "true", "Independence of requests", "Back to back, so that one request's lost close can delay the next", "Each waits for the server to come free, and inherits no TCP metrics"},
	{"verify", "true", "Certificate check", "The default CA bundle is loaded, and verification is not enforced", "The chain is verified against its own root alone, which shortens the client's start"},
	{"client", "persistent", "Client", "A new s_client for each request, timed from its launch", "A client that stays alive, timed from dispatch; its times are not comparable with the paper's"},
}

func departuresTable(s *study.Study) *table.Table {
	t := sheet.New(s, nil, sheet.Text("subject", "paper", "here"))
	add := func(subject, paper, here string, applies func(*study.Profile) bool) {
		switch n := len(lists.Where(s.Profiles, applies)); {
		case n == 0:
		case n < len(s.Profiles):
			t.Say(subject, paper, fmt.Sprintf("%s (%d of %s)", here, n, english.Profiles(len(s.Profiles))))
		default:
			t.Say(subject, paper, here)
		}
	}
	for _, d := range departures {
		add(d.subject, d.paper, english.Terms(s.Profiles...).Fill(d.here), func(p *study.Profile) bool { return slices.Contains(strings.Split(p.On(d.key), "+"), d.value) })
	}
	otherStack := func(p *study.Profile) bool {
		return !slices.Contains([]string{"openssl-3.4.1", "openssl-3.4.1+oqs", "openssl-3.5.0"}, p.On("stack"))
	}
	add("TLS stack", "OpenSSL 3.4.1 with oqs-provider, and 3.5.0", english.Listed(study.ValuesOn("stack", lists.Where(s.Profiles, otherStack))), otherStack)
	add("Loss", "By chance alone", "Chosen packets are dropped from every request", (*study.Profile).DropsChosen)
	add("Sample size", "1,000 requests for each impaired profile, and 20 for each baseline", "Fewer than 1,000 requests",
		func(p *study.Profile) bool {
			return p.Timed() && p.Requests < 1000 && p.Asked("rtt_ms")+p.Asked("loss_pct") > 0
		})
	add("Losses of the configurations", "Each meets its own", "All meet the same, request by request", func(p *study.Profile) bool { return p.Planned.Draws != "" })
	add("Causes", "Inferred from timing", "Read from each request's packets", func(p *study.Profile) bool { return len(p.Causes) > 0 && p.On("layout") != "direct" })
	add("Segment counts", "From connections with no HTTP payload", "From the measured requests, response included",
		func(p *study.Profile) bool { return p.TCP() && p.Timed() && len(p.PayloadSegments) > 0 })
	t.Say("Delay classes", "Begin at 100 ms over the median", "The same, and round_trip below them")
	t.Say("Pooled intervals", "A percentile bootstrap over 48 profiles",
		"The same, widened for the number of profiles and never narrower than the exact binomial interval; from the requests where profiles are few")
	return t.Finish("The paper is V. Dubetskyy and M.-D. Cano's study of post-quantum TLS in OpenSSL.")
}
