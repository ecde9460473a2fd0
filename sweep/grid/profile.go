package grid

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint/ready"
)

// Profile is one point of a grid. Compare profiles by ID.
type Profile struct {
	// ID is readable, unique and safe as a file name.
	ID string
	axis.Values
	// Drops are the packets that Drop names.
	Drops []lab.DropRule
	// ClientCommand and ServerCommand are the user's own programs, or nil. Their
	// arguments still hold placeholders, and they run in Grid.Dir.
	ClientCommand, ServerCommand []string
	// Files replace Chain, which is then the one word "files".
	Files Files
	// Fallback is zero unless the server has a second chain.
	Fallback Certificates
	// Ready is the ready-made client that ClientCommand only names, or nil.
	Ready *ready.Client

	// caseIndex counts the grid's cases. requests and timeout are the case's, or else 0.
	caseIndex, requests int
	timeout             time.Duration
	// Statuses are the HTTP statuses that the grid expects of the profile, if it names any.
	Statuses []int
	// The definitions spell out what a column only names.
	clientDefinition, serverDefinition, filesDefinition string
}

// Files are the user's own certificates, as absolute paths. Root may be "".
type Files struct{ Chain, Key, Root string }

// Certificates are those that the server sends first.
func (p Profile) Certificates() Certificates {
	return Certificates{Chain: p.Chain, Files: p.Files, Reissue: p.Reissue}
}

// HasCommand reports whether a user's program is at either end.
func (p Profile) HasCommand() bool { return p.ClientCommand != nil || p.ServerCommand != nil }

// Columns returns the profile's value on each axis, by column name.
func (p Profile) Columns() map[string]string {
	columns := make(map[string]string, len(axes))
	for _, a := range axes {
		columns[a.Column()] = p.column(a)
	}
	return columns
}

// column is the profile's value on an axis, as tables show it.
func (p *Profile) column(a axis.Axis) string {
	if p.OverQUIC() && a.Has(axis.TCPOnly) {
		return axis.Inapplicable
	}
	return a.Text(&p.Values)
}

func (p Profile) on(column string) string { return axis.Of(column).Text(&p.Values) }

// set takes text from an axis's declaration, which always parses.
func (p *Profile) set(key, text string) {
	a, _ := axisNamed(key)
	set, _ := a.Parse(text)
	set(&p.Values)
}

// Cell is equal for profiles under comparison: those that differ only in
// stacks, TLS configuration, client, transport or commands.
func (p Profile) Cell() string { return p.departures(axis.Compared) }

// ForMap returns the profile that a loss map of p runs: the builtin link loses
// only what the map chooses, of one request at a time. With no client named, it
// has the persistent one, and it always keeps a client command.
func (p Profile) ForMap(client string) Profile {
	for _, a := range axes {
		if a.Has(axis.SetByMap|axis.SpannedByMap) && a.Key != "client" {
			p.set(a.Column(), a.Default)
		}
	}
	if p.Link = lab.Builtin; p.ClientCommand == nil {
		p.Client = cmp.Or(client, "persistent")
	}
	p.complete()
	return p
}

// departures lists the values that are not their axis's default, but for the axes with a role.
// They are sorted, so that neither a new axis nor the order of the table changes them.
func (p Profile) departures(but axis.Role) string {
	definitions := map[string]string{"cert": p.filesDefinition, "fallback": p.Fallback.definition, "client_command": p.clientDefinition, "server_command": p.serverDefinition}
	var pairs []string
	for _, a := range axes {
		if text := a.Text(&p.Values); text != a.Default && !a.Has(but) {
			pairs = append(pairs, a.Column()+"="+text+definitions[a.Key])
		}
	}
	slices.Sort(pairs)
	return "{" + strings.Join(pairs, ",") + "}"
}

// String describes the profile in a few words.
func (p Profile) String() string {
	words := []string{p.Stack + " " + p.TLS}
	for _, a := range axes {
		if a.Label == axis.Bare || a.Has(axis.PartOfTLS) {
			continue
		}
		if text := a.Text(&p.Values); text != a.Default || a.Unit != "" && a.Label != "" {
			name := a.Column()
			if a.Unit != "" {
				name = a.Key
			}
			words = append(words, name+" "+a.WithUnit(text))
		}
	}
	return strings.Join(words, ", ")
}

var unsafeInFileName = regexp.MustCompile(`[^a-z0-9._-]+`)

// complete fills the fields that follow from the values.
func (p *Profile) complete() {
	const longest = 120
	var id strings.Builder
	for _, a := range axes {
		if a.Label != "" {
			id.WriteString(a.Label + a.Text(&p.Values))
		}
	}
	if p.OverQUIC() {
		id.WriteString(axis.Bare + axis.QUIC)
	}
	readable := unsafeInFileName.ReplaceAllString(strings.ToLower(id.String()), "-")
	readable = strings.TrimLeft(readable[:min(len(readable), longest)], "_.-")
	sum := sha256.Sum256([]byte(p.departures(0)))
	p.ID = fmt.Sprintf("%s_%x", readable, sum[:6])
	p.Drops, _ = dropRules(p.Drop) // The column came from rules that parsed.
}

// LabConfig describes the profile's lab. Its Link is as asked, and may be "auto".
func (p Profile) LabConfig() lab.Config {
	down := lab.Impairment{
		Delay: p.RTT / 2, Jitter: p.Jitter, Reorder: p.Reorder,
		Loss: p.Loss, Burst: p.Burst, Rate: p.Bandwidth, Queue: p.Queue,
	}
	up := down
	if p.UplinkLoss != nil {
		up.Loss = *p.UplinkLoss
	}
	if p.UplinkBandwidth != nil {
		up.Rate = *p.UplinkBandwidth
	}
	if p.UplinkDelay != nil {
		up.Delay, down.Delay = *p.UplinkDelay, p.RTT-*p.UplinkDelay
	}
	return lab.Config{
		Link: p.Link, Layout: p.Layout, MTU: p.MTU, InitCwnd: p.InitCwnd, Congestion: p.Congestion,
		PathMTU: p.PathMTU, NoICMP: !p.ICMP, ClampMSS: p.Clamp, MTUProbing: p.MTUProbing,
		Middlebox: p.Middlebox, IPv6: p.IPv6, ToServer: up, ToClient: down,
	}
}
