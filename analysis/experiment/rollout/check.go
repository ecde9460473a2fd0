// Package rollout answers `pqlab check`: what each step of a post-quantum roll-out costs one site, and whom it locks out.
package rollout

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/stats"
)

// Check is all that a study shows of a roll-out. Each TLS configuration is a step, and is set against the first.
type Check struct {
	Chain archive.Reissued `json:"chain"`
	Stack string           `json:"stack"`
	Steps []*Step          `json:"steps"`
	// Untried are the clients that met no step.
	Untried []Untried `json:"clients_not_tried"`

	ownServer string
}

// Step is one TLS configuration.
type Step struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	// Safe says that it adds no round trip, that real clients were tried, and that none of them suffered.
	Safe    bool   `json:"safe"`
	Group   string `json:"group"`
	Reissue string `json:"reissue"`
	// FlightBytes is that of the first transport.
	FlightBytes  archive.Optional[int] `json:"flight_bytes"`
	StandIn      bool                  `json:"stand_in"`
	StandInGroup string                `json:"stand_in_group,omitempty"`
	TCP          *Transport            `json:"tcp"`
	QUIC         *Transport            `json:"quic"`
	Clients      []Client              `json:"clients"`
	// LocksOut names the clients that are refused here, and were not at the first step.
	LocksOut []string `json:"locks_out"`
}

// Transport is a step over TCP or QUIC.
type Transport struct {
	// Problem, if set, is why the step has no figures, and Fails says that this is a result.
	Problem     string                `json:"problem,omitempty"`
	Fails       bool                  `json:"fails,omitempty"`
	FlightBytes archive.Optional[int] `json:"flight_bytes"`
	RoundTrips  archive.Optional[int] `json:"round_trips"`
	// Extra is the round trips beyond the first step's.
	Extra archive.Optional[int] `json:"extra_round_trips"`
	archive.Cliff
	Networks []Network `json:"networks"`
	Paths    []Path    `json:"broken_paths"`
	// Remedy is the first in the grid that saves all the extra round trips, or else the one that saves the most.
	Remedy *Remedy `json:"remedy"`
	// BrowserGroup is what a user's server gave a browser's hello.
	BrowserGroup string `json:"browser_group,omitempty"`

	name     string
	base     *study.Profile
	remedies []Remedy
}

// Network is the median time from the first packet to the first byte, and what that adds to the first step's.
type Network struct {
	Name        string                    `json:"name"`
	FirstByteMS archive.Optional[float64] `json:"first_byte_ms"`
	AddedMS     archive.Optional[float64] `json:"added_ms"`
	// A bandwidth spaces packets out, so the round trips can differ from the transport's own.
	RoundTrips archive.Optional[int] `json:"round_trips"`
	Extra      archive.Optional[int] `json:"extra_round_trips"`
	// Disturbed says that the guard distrusts one of the two times.
	Disturbed bool `json:"disturbed,omitempty"`
}

// Path is a broken path.
type Path struct {
	Name  string `json:"name"`
	Stops bool   `json:"stops"`
}

// Remedy is a change with the round trips that it leaves.
type Remedy struct {
	Name       string `json:"name"`
	RoundTrips int    `json:"round_trips"`
}

// What became of a client.
const (
	connects = "connects"
	refused  = "refused"
	unclear  = "cannot tell"
)

// Client is how one client fared at one step.
type Client struct {
	Name      string `json:"name"`
	Title     string `json:"title"`
	Transport string `json:"transport"`
	Outcome   string `json:"outcome"`
	Group     string `json:"group,omitempty"`
	// HelloRetry says that it paid a round trip for a HelloRetryRequest, and Fallback that it got the second chain.
	HelloRetry bool   `json:"hello_retry,omitempty"`
	Fallback   bool   `json:"fallback,omitempty"`
	Pinned     bool   `json:"pinned,omitempty"`
	Reason     string `json:"reason,omitempty"`

	profile *study.Profile
}

// Untried is a client, and why it met no step.
type Untried struct {
	Name      string `json:"name"`
	Transport string `json:"transport"`
	Reason    string `json:"reason"`
	Remedy    string `json:"remedy"`
}

// A profile belongs to a kind if it differs from its step's first profile on one of the kind's own axes, and otherwise only on those beside.
type kind struct{ own, beside []string }

var (
	networks = kind{[]string{"network", "rtt_ms"}, []string{"bandwidth_mbit", "uplink_bandwidth_mbit"}}
	paths    = kind{axis.Columns(axis.Path), []string{"rtt_ms", "mtu"}}
	remedies = kind{[]string{"initcwnd", "session", "compression", "retry"}, []string{"client"}}
	clients  = kind{[]string{"client_command", "tls_version", "client_stack"}, []string{"client", "rtt_ms"}}
)

func (k kind) has(p, base archive.Profile) (own bool) {
	for column, value := range p.Axes {
		if value != base.Axes[column] && !slices.Contains(k.beside, column) {
			if own = slices.Contains(k.own, column); !own {
				return false
			}
		}
	}
	return own
}

// reader looks planned profiles up.
type reader struct {
	from     *study.Source
	measured map[string]*study.Profile
}

// Of returns nil unless the study is one archive with a re-issued chain.
func Of(s *study.Study) *Check {
	r := reader{s.Sources[0], map[string]*study.Profile{}}
	plan := r.from.Manifest.Profiles
	at := slices.IndexFunc(s.Profiles, func(p *study.Profile) bool { return p.Reissued != nil })
	if len(s.Sources) > 1 || at < 0 {
		return nil
	}
	for _, p := range s.Profiles {
		r.measured[p.Planned.ID] = p
	}
	c := &Check{Chain: *s.Profiles[at].Reissued, Stack: plan[0].Axes["stack"], Untried: []Untried{}}
	if c.Chain.StandIn, c.Chain.StandInGroup = false, ""; !axis.AtDefault("server_command", plan[0].Axes["server_command"]) {
		c.ownServer = plan[0].Axes["server_command"]
	}
	for _, planned := range lists.Group(plan, func(p archive.Profile) string { return p.Axes["tls"] }) {
		c.Steps = append(c.Steps, r.step(c, planned))
	}
	c.Untried = slices.DeleteFunc(c.Untried, func(u Untried) bool {
		return slices.ContainsFunc(c.clients(), func(met Client) bool { return met.Name == u.Name && met.Transport == u.Transport })
	})
	for i, step := range c.Steps {
		step.compare(c.Steps[0])
		step.Verdict, step.Safe = c.verdict(i)
	}
	return c
}

func (c *Check) clients() []Client {
	return lists.Gather(c.Steps, func(s *Step) []Client { return s.Clients })
}

func (s *Step) transports() []*Transport {
	return lists.Where([]*Transport{s.TCP, s.QUIC}, func(t *Transport) bool { return t != nil })
}

func (s *Step) over(name string) *Transport {
	if name == axis.QUIC {
		return s.QUIC
	}
	return s.TCP
}

func (r reader) step(c *Check, planned []archive.Profile) *Step {
	s := &Step{Name: planned[0].Axes["tls"], Group: planned[0].Axes["group"], Reissue: planned[0].Axes["reissue"], Clients: []Client{}, LocksOut: []string{}}
	for _, alike := range lists.Group(planned, func(p archive.Profile) string { return p.Axes["transport"] }) {
		t := r.transport(alike)
		if t.name == axis.QUIC {
			s.QUIC = t
		} else {
			s.TCP = t
		}
		if s.FlightBytes = cmp.Or(s.FlightBytes, t.FlightBytes); t.base != nil && t.base.Reissued != nil {
			s.StandIn, s.StandInGroup = t.base.Reissued.StandIn, t.base.Reissued.StandInGroup
		}
		for _, p := range alike {
			if !clients.has(p, alike[0]) && (p.ID != alike[0].ID || axis.AtDefault("client_command", p.Axes["client_command"])) {
				continue
			}
			if measured := r.measured[p.ID]; measured != nil {
				s.Clients = append(s.Clients, clientOf(measured))
			} else if name := clientName(p); !slices.ContainsFunc(c.Untried, func(u Untried) bool { return u.Name == name && u.Transport == t.name }) {
				gap := r.gap(p)
				c.Untried = append(c.Untried, Untried{name, t.name, gap.Reason, gap.Remedy})
			}
		}
	}
	return s
}

func (r reader) gap(p archive.Profile) archive.Gap {
	return append(r.from.Gaps([]string{p.ID}), archive.Gap{Reason: "the run stopped before it", Remedy: "run the check again"})[0]
}

func (r reader) transport(planned []archive.Profile) *Transport {
	t := &Transport{name: planned[0].Axes["transport"], base: r.measured[planned[0].ID], Networks: []Network{}, Paths: []Path{}}
	switch base := t.base; {
	case base == nil:
		t.Problem = r.gap(planned[0]).Reason
	case 2*base.Failures() > base.Requests:
		t.Problem, t.Fails = failureOf(base), true
	case !asAsked(base):
		t.Problem = "the packets show " + base.Wire.Instead()
	}
	if t.Problem != "" {
		return t
	}
	t.FlightBytes.Value, t.FlightBytes.Known = stats.Mode(t.base.FlightBytes)
	t.RoundTrips, t.Cliff, t.BrowserGroup = roundTrips(t.base), *cmp.Or(t.base.Cliff, &archive.Cliff{}), strings.Join(t.base.BrowserGroups, " or ")
	for _, planned := range planned[1:] {
		switch p := r.measured[planned.ID]; {
		case p == nil:
		case networks.has(planned, t.base.Planned):
			n := Network{Name: p.On("network"), Disturbed: p.Disturbed()}
			if p.AtDefault("network") {
				n.Name = p.On("rtt_ms") + "ms"
			}
			if p.Failures() == 0 && asAsked(p) && !math.IsNaN(p.FromSYN.P50) {
				n.FirstByteMS, n.RoundTrips = archive.Known(math.Round(10*p.FromSYN.P50)/10), roundTrips(p)
			}
			t.Networks = append(t.Networks, n)
		case paths.has(planned, t.base.Planned):
			t.Paths = append(t.Paths, Path{pathName(p), p.Failures() > 0})
		case remedies.has(planned, t.base.Planned) && p.Failures() == 0 && asAsked(p) && roundTrips(p).Known:
			t.remedies = append(t.remedies, Remedy{remedyName(p, t.base), roundTrips(p).Value})
		}
	}
	return t
}

// asAsked allows for the group that stood in for one that the stack lacks.
func asAsked(p *study.Profile) bool {
	return p.AsAsked() || p.Reissued != nil && p.Wire.Instead() == p.Reissued.StandInGroup
}

// roundTrips is unknown where the requests disagree so far that their median is no count.
func roundTrips(p *study.Profile) archive.Optional[int] {
	if p.CountedTrips != math.Trunc(p.CountedTrips) {
		return archive.Optional[int]{}
	}
	return archive.Known(int(p.CountedTrips))
}

func failureOf(p *study.Profile) string {
	return cmp.Or(stats.Commonest(p.Diagnoses), stats.Commonest(p.Errors), "the request failed")
}

func clientName(p archive.Profile) string {
	for _, column := range []string{"client_command", "client_stack"} {
		if !axis.AtDefault(column, p.Axes[column]) {
			return p.Axes[column]
		}
	}
	return "tls" + p.Axes["tls_version"]
}

func clientOf(p *study.Profile) Client {
	c := Client{Name: clientName(p.Planned), Transport: p.On("transport"), Outcome: connects, Pinned: p.ClientPinned, profile: p}
	if c.Title = cmp.Or(p.Client, c.Name); c.Name == "tls1.2" {
		c.Title = "TLS 1.2 clients"
	}
	if p.QUIC() {
		c.Title += " over QUIC"
	}
	features := stats.Commonest(p.Features)
	switch ending := study.FailureCause(p); {
	case strings.Contains(p.Wire.Instead(), "another chain"):
		c.Outcome, c.Reason = unclear, "the server sent another chain than it was given"
	case p.Failures() == 0:
		c.Group, c.HelloRetry, c.Fallback = stats.Commonest(p.Wire.Groups), strings.Contains(features, "hrr"), strings.Contains(features, "fallback")
	// A timeout or a crash says nothing of what a client supports.
	case p.Failures() == p.Requests && (p.UsualAlert().Alert != "" || p.Completed == 0 && (ending == cause.ConnectionClosed || ending == cause.ConnectionReset)):
		c.Outcome, c.Reason = refused, failureOf(p)
	default:
		c.Outcome, c.Reason = unclear, failureOf(p)
	}
	return c
}

func beyond(count, before archive.Optional[int]) archive.Optional[int] {
	if !count.Known || !before.Known {
		return archive.Optional[int]{}
	}
	return archive.Known(count.Value - before.Value)
}

// slowed are the networks on which the step takes more round trips than the first.
func (t *Transport) slowed() []Network {
	return lists.Where(t.Networks, func(n Network) bool { return n.Extra.Value > 0 })
}

// compare fills in what a step adds to the first.
func (s *Step) compare(first *Step) {
	for _, t := range s.transports() {
		before := cmp.Or(first.over(t.name), &Transport{})
		if t.Extra = beyond(t.RoundTrips, before.RoundTrips); t.Extra.Value > 0 && t.remedies != nil {
			left := func(r Remedy) int { return max(r.RoundTrips, before.RoundTrips.Value) }
			if best := slices.MinFunc(t.remedies, func(a, b Remedy) int { return left(a) - left(b) }); best.RoundTrips < t.RoundTrips.Value {
				t.Remedy = &best
			}
		}
		for i := range t.Networks {
			now := &t.Networks[i]
			if at := slices.IndexFunc(before.Networks, func(n Network) bool { return n.Name == now.Name }); at >= 0 && now.FirstByteMS.Known && before.Networks[at].FirstByteMS.Known {
				now.AddedMS = archive.Known(math.Round(10*(now.FirstByteMS.Value-before.Networks[at].FirstByteMS.Value)) / 10)
				now.Extra, now.Disturbed = beyond(now.RoundTrips, before.Networks[at].RoundTrips), now.Disturbed || before.Networks[at].Disturbed
			}
		}
	}
	for _, c := range s.Clients {
		if before := first.fared(c).Outcome; c.Outcome == refused && (before == connects || before == "") {
			s.LocksOut = append(s.LocksOut, c.Title)
		}
	}
}

// fared is how the same client did at this step. It is zero if it was not tried.
func (s *Step) fared(client Client) Client {
	return append(lists.Where(s.Clients, func(c Client) bool { return c.Name == client.Name && c.Transport == client.Transport }), Client{})[0]
}
