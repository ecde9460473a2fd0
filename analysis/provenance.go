package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
)

// departures lists the settings in which a profile can leave the paper's method.
var departures = []struct{ key, value, subject, paper, here string }{
	{"link", "builtin", "Impairment", "netem", "pqlab's builtin link, which holds and drops each frame from a seed"},
	{"layout", "routed", "Place of the loss", "On each sender's interface, where netem can drop a burst as one packet", "Between the hosts, for each segment on the wire"},
	{"isolate", "true", "Independence of requests", "Back to back, so that one request's lost close can delay the next", "Each waits for the server to come free, and inherits no TCP metrics"},
	{"verify", "true", "Certificate check", "The default CA bundle is loaded, and verification is not enforced", "The chain is verified against its own root alone, which shortens the client's start"},
	{"client", "persistent", "Client", "A new s_client for each request, timed from its launch", "A client that stays alive, timed from dispatch; its times are not comparable with the paper's"},
}

func (s *Study) departuresTable() *table.Table {
	t := newSheet(nil, textColumns("subject", "paper", "here"))
	add := func(subject, paper, here string, applies func(*profile) bool) {
		switch n := len(where(s.profiles, applies)); {
		case n == 0:
		case n < len(s.profiles):
			t.say(subject, paper, fmt.Sprintf("%s (%d of %s)", here, n, profileCount(len(s.profiles))))
		default:
			t.say(subject, paper, here)
		}
	}
	for _, d := range departures {
		add(d.subject, d.paper, d.here, func(p *profile) bool { return slices.Contains(strings.Split(p.on(d.key), "+"), d.value) })
	}
	otherStack := func(p *profile) bool {
		return !slices.Contains([]string{"openssl-3.4.1", "openssl-3.4.1+oqs", "openssl-3.5.0"}, p.on("stack"))
	}
	add("TLS stack", "OpenSSL 3.4.1 with oqs-provider, and 3.5.0", listed(valuesOn("stack", where(s.profiles, otherStack))), otherStack)
	add("Loss", "By chance alone", "Chosen packets are dropped from every request", (*profile).dropsChosen)
	add("Sample size", "1,000 requests for each impaired profile, and 20 for each baseline", "Fewer than 1,000 requests",
		func(p *profile) bool {
			return p.timed() && p.requests < 1000 && p.asked("rtt_ms")+p.asked("loss_pct") > 0
		})
	add("Causes", "Inferred from timing", "Read from each request's packets", func(p *profile) bool { return len(p.causes) > 0 && p.on("layout") != "direct" })
	add("Segment counts", "From connections with no HTTP payload", "From the measured requests, response included",
		func(p *profile) bool { return p.timed() && len(p.payloadSegments) > 0 })
	t.say("Delay classes", "Begin at 100 ms over the median", "The same, and round_trip below them")
	t.say("Pooled intervals", "A percentile bootstrap over 48 profiles",
		"The same, widened for the number of profiles and never narrower than the exact binomial interval; from the requests where profiles are few")
	return t.finish("The paper is V. Dubetskyy and M.-D. Cano's study of post-quantum TLS in OpenSSL.")
}

var priorityWords = map[string]string{"denied": "normal, because real-time priority was denied"}

func (s *Study) provenanceTable() *table.Table {
	t := newSheet(nil, textColumns("archive", "item", "value"))
	for _, from := range s.sources {
		// A lone archive goes by its own name, so that moving it changes nothing.
		name, m := from.Dir, from.Manifest
		if len(s.sources) == 1 {
			name = cmp.Or(m.Name, "archive")
		}
		said := map[[2]string]bool{}
		add := func(item, value string) {
			if key := [2]string{item, value}; value != "" && !said[key] {
				said[key] = true
				t.say(name, item, value)
			}
		}
		add("name", m.Name)
		add("format", strconv.Itoa(m.Format))
		if m.Seed != 0 {
			add("seed", strconv.FormatUint(m.Seed, 10))
		}
		add("profiles", fmt.Sprintf("%d measured of %d planned", len(m.Profiles)-len(from.unmeasured), len(m.Profiles)))
		settings := m.PublicSettings()
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			add("grid "+key, settings[key])
		}
		for _, p := range where(s.profiles, func(p *profile) bool { return p.source == from }) {
			for _, priority := range p.priorities {
				add("priority of the endpoints", cmp.Or(priorityWords[priority], priority))
			}
		}
		for _, run := range from.Runs {
			describeRun(run, add)
		}
	}
	return t.finish("What several runs have in common is listed once.")
}

func describeRun(run archive.Run, add func(item, value string)) {
	if run.Started.IsZero() {
		add("run", run.ID)
	} else {
		add("run", run.ID+", started "+run.Started.UTC().Format(time.RFC3339))
	}
	add("pqlab version", run.Version)
	add("command", strings.Join(run.Command, " "))
	host := run.Host
	add("host", host.Name)
	on := " of " + cmp.Or(host.Name, "the host")
	add("kernel"+on, host.Kernel)
	add("CPU"+on, host.CPU)
	if host.CPUs > 0 {
		add("CPUs"+on, strconv.Itoa(host.CPUs))
	}
	add("governor"+on, host.Governor)
	var settings []string
	for _, key := range slices.Sorted(maps.Keys(host.TCP)) {
		settings = append(settings, key+"="+strings.Join(strings.Fields(host.TCP[key]), " "))
	}
	add("TCP settings"+on, strings.Join(settings, ", "))
	for _, stack := range run.Stacks {
		add("stack "+stack.Name, stack.Version)
		add("provider of "+stack.Name, stack.ProviderVersion)
		add("liboqs of "+stack.Name, stack.LiboqsVersion)
		for _, file := range slices.Sorted(maps.Keys(stack.SHA256)) {
			add("SHA-256 of "+file+" in "+stack.Name, stack.SHA256[file])
		}
	}
}
