package grid

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/lab"
)

// Profile is one point of a grid. Compare profiles by ID.
type Profile struct {
	// ID is readable, unique and safe as a file name.
	ID    string
	Stack string
	// TLS names the configuration that Group and Chain spell out.
	TLS   string
	Group string
	// Chain runs from leaf to root. A lone certificate is a chain of one.
	Chain []string
	MTU   int
	RTT   time.Duration
	// Loss is a fraction, in each direction.
	Loss     float64
	InitCwnd int
	Link     string
	Layout   string
	Client   string
	Isolate  bool
	Verify   bool
	// Drops are the packets that every request loses.
	Drops []lab.DropRule
	// Repeat counts from 1.
	Repeat int
	// ClientStack is "same" or a stack's name. Stack is the server's.
	ClientStack string
	// Response is a size in bytes, 0 for the server's own page, or NoResponse.
	Response int
	// Session is fresh, resumed, 0rtt or kept-alive.
	Session string
	// ResumedShare is 1, except in a mix of resumed sessions and fresh ones.
	ResumedShare float64
	// Workers is the size of a closed loop, or 0.
	Workers int
	// Rate is the requests a second of an open loop, or 0.
	Rate        float64
	Mutual      bool
	HRR         bool
	Compression bool
	// ClientCPUs and ServerCPUs are sorted, and nil for any.
	ClientCPUs, ServerCPUs []int
	// Primitive is "group" or "cert" where that is timed in place of requests.
	Primitive string

	// Network is the preset that filled the path's axes, or "".
	Network string
	// PathMTU is 0 where the path carries whatever the hosts send.
	PathMTU int
	// ICMP tells whether the path reports a packet that is too large.
	ICMP       bool
	Clamp      bool
	MTUProbing bool
	// Middlebox is "", "drop" or "reset".
	Middlebox  string
	IPv6       bool
	Congestion string
	// Bandwidth is in bits a second, and 0 for no limit.
	Bandwidth float64
	// Queue is how many packets may wait for the bandwidth.
	Queue  int
	Jitter time.Duration
	// Reorder is a fraction, in each direction.
	Reorder float64
	// Burst is the mean length of a run of losses, and 1 for independent ones.
	Burst float64
	// The way to the server, where it differs from the way back. nil is the same.
	UplinkLoss, UplinkBandwidth *float64
	UplinkDelay                 *time.Duration

	// ClientCommand and ServerCommand are the user's own programs, or nil. Their
	// arguments still hold placeholders, and they run in Grid.Dir.
	ClientCommand, ServerCommand []string
	// ClientCommandName and ServerCommandName are what the columns hold, or "".
	ClientCommandName, ServerCommandName string
	// Files replace Chain, which is then the one word "files".
	Files Files

	// Statuses are the HTTP statuses that the grid expects of the profile, if it names any.
	Statuses []int
	// The definitions spell out what a column only names.
	clientDefinition, serverDefinition, filesDefinition string
}

// Files are the user's own certificates, as absolute paths. Root may be "".
type Files struct{ Chain, Key, Root string }

// HasCommand reports whether a user's program is at either end.
func (p Profile) HasCommand() bool { return p.ClientCommand != nil || p.ServerCommand != nil }

// Columns returns the profile's value on each axis, by column name.
func (p Profile) Columns() map[string]string {
	columns := make(map[string]string, len(axes))
	for _, a := range axes {
		columns[a.columnName()] = a.text(p)
	}
	return columns
}

// Cell is equal for profiles under comparison: those that differ only in
// stacks, TLS configuration, client or commands.
func (p Profile) Cell() string {
	return p.departures(func(a axis) bool { return !a.compared })
}

// ForMap returns the profile that a loss map of p runs: the builtin link loses
// only what the map chooses, of one request at a time. With no client named, it
// has the persistent one, and it always keeps a client command.
func (p Profile) ForMap(client string) Profile {
	p.Loss, p.Repeat, p.Drops, p.Link, p.Layout, p.Isolate = 0, 1, nil, lab.Builtin, lab.Routed, true
	p.Workers, p.Rate, p.Primitive = 0, 0, ""
	p.Burst, p.UplinkLoss = 1, nil
	if p.ClientCommand == nil {
		p.Client = cmp.Or(client, "persistent")
	}
	p.ID = p.identify()
	return p
}

// departures lists the values that are not their axis's default, sorted, so
// that neither a new axis nor the order of the table changes it.
func (p Profile) departures(include func(axis) bool) string {
	var pairs []string
	for _, a := range axes {
		if text := a.text(p); text != a.fallback && include(a) {
			if a.definition != nil {
				text += a.definition(p)
			}
			pairs = append(pairs, a.columnName()+"="+text)
		}
	}
	slices.Sort(pairs)
	return "{" + strings.Join(pairs, ",") + "}"
}

// String describes the profile in a few words.
func (p Profile) String() string {
	words := []string{p.Stack + " " + p.TLS}
	for _, a := range axes {
		if a.label == bare || a.partOfTLS {
			continue
		}
		if text := a.text(p); text != a.fallback || a.unit != "" && a.label != "" {
			name := a.columnName()
			if a.unit != "" {
				name = a.key
			}
			words = append(words, name+" "+a.withUnit(text))
		}
	}
	return strings.Join(words, ", ")
}

var unsafeInFileName = regexp.MustCompile(`[^a-z0-9._-]+`)

func (p Profile) identify() string {
	const longest = 120
	var id strings.Builder
	for _, a := range axes {
		if a.label != "" {
			id.WriteString(a.label + a.text(p))
		}
	}
	readable := unsafeInFileName.ReplaceAllString(strings.ToLower(id.String()), "-")
	readable = strings.TrimLeft(readable[:min(len(readable), longest)], "_.-")
	sum := sha256.Sum256([]byte(p.departures(func(axis) bool { return true })))
	return fmt.Sprintf("%s_%x", readable, sum[:6])
}
