package grid

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/stack"
)

// axis is one way in which profiles differ.
type axis struct {
	key  string
	help string
	// column is the axis's name in tables, where that is not key.
	column string
	// fallback is the default, in canonical text. IDs depend on it, so it
	// never changes. Empty means that every profile's ID covers the axis.
	fallback string
	// unit follows the canonical text wherever people read it. Axes with a
	// unit take fractions, and so are checked for decimal commas.
	unit string
	// fractional marks an axis that takes fractions and has no such unit.
	fractional bool
	// label goes before the value in the readable part of an ID. An axis
	// without one shows only in the hash.
	label string
	// compared marks axes whose values are run and reported side by side.
	compared bool
	// partOfTLS marks columns that the tls key fills.
	partOfTLS bool
	// fileOnly marks an axis that has no flag.
	fileOnly bool
	// definition is what a value stands for beyond its column. IDs cover it.
	definition func(Profile) string
	// joinsCommas marks an axis on which commas outside a list make one value.
	joinsCommas bool
	// choices replaces the usual reading of one value or a list.
	choices func(document) ([]choice, error)
	codec[Profile]
}

const (
	maxRepeats = 1000
	// bare is the label of a value that explains itself.
	bare = "_"
)

// axes is in column order. Expansion varies the last axis fastest.
var axes = slices.Concat(basicAxes, pathAxes, commandAxes)

var basicAxes = []axis{
	{
		key: "stack", fallback: "go", label: bare, compared: true,
		help:  "TLS software, such as go, system, openssl-3.5.0 or nginx",
		codec: bind(func(p *Profile) *string { return &p.Stack }, stack.CanonicalName, verbatim),
	},
	{
		key: "tls", label: bare, compared: true, choices: tlsChoices,
		help:  "TLS configuration: classical, hybrid or fullpqc",
		codec: bind(func(p *Profile) *string { return &p.TLS }, configurationName, verbatim),
	},
	{
		key: "mtu", fallback: "1500", label: "_mtu",
		help:  "MTU of both hosts, in bytes",
		codec: bind(func(p *Profile) *int { return &p.MTU }, mtuSize, strconv.Itoa),
	},
	{
		key: "rtt", column: "rtt_ms", fallback: "0", unit: "ms", label: "_rtt",
		help:  "round-trip time, such as 50ms",
		codec: bind(func(p *Profile) *time.Duration { return &p.RTT }, roundTrip, milliseconds),
	},
	{
		key: "loss", column: "loss_pct", fallback: "0", unit: "%", label: "_loss",
		help:  "packet loss in each direction, such as 0.5%",
		codec: bind(func(p *Profile) *float64 { return &p.Loss }, fraction, percent),
	},
	{
		key: "repeats", column: "repeat", fallback: "1", label: "_r", choices: repeatChoices,
		help:  "how many times each condition is run, with fresh losses",
		codec: bind(func(p *Profile) *int { return &p.Repeat }, wholeNumber(1, maxRepeats), strconv.Itoa),
	},
	{
		key: "link", fallback: "auto",
		help:  "what delays and drops packets: auto, builtin or netem",
		codec: bind(func(p *Profile) *string { return &p.Link }, oneOf("auto", "builtin", "netem"), verbatim),
	},
	{
		key: "layout", fallback: "routed",
		help:  "where the impairment sits: routed (between the hosts) or direct (on each sender)",
		codec: bind(func(p *Profile) *string { return &p.Layout }, oneOf("routed", "direct"), verbatim),
	},
	{
		key: "client", fallback: "s_client", compared: true, choices: clientChoices,
		help:  "kind of client: s_client, a new process for each request, or persistent, one that stays alive",
		codec: clientCodec,
	},
	{
		key: "group", compared: true, partOfTLS: true,
		help:  "key exchange, such as X25519MLKEM768, in place of --tls",
		codec: bind(func(p *Profile) *string { return &p.Group }, stack.CanonicalGroup, verbatim),
	},
	{
		key: "cert", compared: true, partOfTLS: true, definition: func(p Profile) string { return p.filesDefinition },
		help:  "certificate algorithm, such as rsa2048 or mldsa65, in place of --tls",
		codec: bind(func(p *Profile) *[]string { return &p.Chain }, certFromColumn, chainColumn),
	},
	{
		key: "initcwnd", fallback: "10",
		help:  "initial congestion window, in segments",
		codec: bind(func(p *Profile) *int { return &p.InitCwnd }, wholeNumber(1, 1000, "segments"), strconv.Itoa),
	},
	{
		key: "isolate", fallback: "true",
		help:  "true starts a request only once the server is free; false runs them back to back",
		codec: bind(func(p *Profile) *bool { return &p.Isolate }, boolean, strconv.FormatBool),
	},
	{
		key: "verify", fallback: "true",
		help:  "true verifies the server's certificate; false loads the default CA bundle and enforces nothing",
		codec: bind(func(p *Profile) *bool { return &p.Verify }, boolean, strconv.FormatBool),
	},
	{
		key: "drop", fallback: "none", joinsCommas: true,
		help:  "packets that every request loses, such as syn, synack@2, server-data:3, client-ack:1448 or client-fin",
		codec: bind(func(p *Profile) *[]lab.DropRule { return &p.Drops }, dropRules, dropColumn),
	},
	{
		key: "client_stack", fallback: "same", compared: true,
		help:  "the client's TLS software, where it is not the server's",
		codec: bind(func(p *Profile) *string { return &p.ClientStack }, stack.CanonicalName, verbatim),
	},
	{
		key: "response", fallback: "page", fractional: true,
		help:  "what the server sends: its own page, a size such as 10kB, or none for a handshake with no request",
		codec: bind(func(p *Profile) *int { return &p.Response }, responseSize, responseColumn),
	},
	{
		key: "session", fallback: "fresh", fractional: true,
		help:  "fresh, resumed, 0rtt, kept-alive, or a mix such as \"80% resumed\"",
		codec: codec[Profile]{parse: session, text: sessionColumn},
	},
	{
		key: "workers", fallback: none,
		help:  "requests kept under way at once, each started when another ends",
		codec: bindCountOr(none, func(p *Profile) *int { return &p.Workers }, wholeNumber(1, maxWorkers, "worker", "workers")),
	},
	{
		key: "rate", fallback: none, fractional: true,
		help:  "requests started each second, whether or not earlier ones have ended",
		codec: bind(func(p *Profile) *float64 { return &p.Rate }, arrivalRate, rateColumn),
	},
	{
		key: "mutual", fallback: "false",
		help:  "true makes the server demand a certificate of the client",
		codec: bind(func(p *Profile) *bool { return &p.Mutual }, boolean, strconv.FormatBool),
	},
	{
		key: "hrr", fallback: "false",
		help:  "true forces a HelloRetryRequest, with a first key share that the server refuses",
		codec: bind(func(p *Profile) *bool { return &p.HRR }, boolean, strconv.FormatBool),
	},
	{
		key: "compression", fallback: "false",
		help:  "true compresses certificates, where the stack can",
		codec: bind(func(p *Profile) *bool { return &p.Compression }, boolean, strconv.FormatBool),
	},
	{
		key: "client_cpus", fallback: "any", joinsCommas: true,
		help:  "CPUs that the client may use, such as 0, 2-3 or 0+2",
		codec: bind(func(p *Profile) *[]int { return &p.ClientCPUs }, cpuSet, cpuColumn),
	},
	{
		key: "server_cpus", fallback: "any", joinsCommas: true,
		help:  "CPUs that the server may use, such as 1, 2-3 or 1+3",
		codec: bind(func(p *Profile) *[]int { return &p.ServerCPUs }, cpuSet, cpuColumn),
	},
	{
		key: "primitive", fallback: none,
		help:  "group or cert times that algorithm with openssl speed, in place of requests",
		codec: bind(func(p *Profile) *string { return &p.Primitive }, wordOrNone("group", "cert"), orNone),
	},
}

func (a axis) columnName() string {
	if a.column != "" {
		return a.column
	}
	return a.key
}

// withUnit adds the axis's unit to a column's text, unless that is a word such as none.
func (a axis) withUnit(text string) string {
	if text == none || text == same {
		return text
	}
	return text + a.unit
}

func (a axis) description() string {
	if a.fallback == "" {
		return a.help
	}
	return withDefault(a.help, a.withUnit(a.fallback))
}

func withDefault(help, value string) string { return help + " (default: " + value + ")" }

// setting is a key with one value for the whole grid.
type setting struct {
	key  string
	help string
	// fallback is the default, in canonical text.
	fallback string
	// local marks a setting that may change when a sweep resumes.
	local bool
	codec[Grid]
}

var settings = []setting{
	{
		key: "warmup", fallback: "10",
		help:  "requests of each profile that run first and are not measured",
		codec: bind(func(g *Grid) *int { return &g.Warmup }, wholeNumber(0, maxRequests), strconv.Itoa),
	},
	{
		key: "requests", fallback: "100",
		help:  "measured requests in each profile",
		codec: bind(func(g *Grid) *int { return &g.Requests }, wholeNumber(1, maxRequests), strconv.Itoa),
	},
	{
		key: "batch", fallback: "50",
		help:  "requests in a batch, the unit that is saved and that a resumed sweep skips",
		codec: bind(func(g *Grid) *int { return &g.Batch }, wholeNumber(1, maxBatch), strconv.Itoa),
	},
	{
		key: "timeout", fallback: "5s",
		help:  "a request that takes longer is kept as a failure",
		codec: bind(func(g *Grid) *time.Duration { return &g.Timeout }, timeLimit, time.Duration.String),
	},
	{
		key: "seed", fallback: "1",
		help:  "seeds the losses and the order of the run",
		codec: bind(func(g *Grid) *uint64 { return &g.Seed }, seed, func(n uint64) string { return strconv.FormatUint(n, 10) }),
	},
	{
		key: "capture", fallback: "slow",
		help:  "whose packets are kept: slow (slow and failed requests, and a few clean ones), all or none",
		codec: bind(func(g *Grid) *string { return &g.Capture }, oneOf("slow", "all", "none"), verbatim),
	},
	{
		key: "keep_secrets", fallback: "false",
		help:  "true stores your commands' arguments, and the TLS keys that open what they sent, in the archive",
		codec: bind(func(g *Grid) *bool { return &g.KeepSecrets }, boolean, strconv.FormatBool),
	},
	{
		key: "connections", fallback: "2000",
		help:  "the most connections open at once under rate",
		codec: bind(func(g *Grid) *int { return &g.Connections }, wholeNumber(1, maxLoadBatch), strconv.Itoa),
	},
	{
		key: "timings", fallback: "10",
		help:  "how many times openssl speed times a primitive",
		codec: bind(func(g *Grid) *int { return &g.Timings }, wholeNumber(1, maxRepeats), strconv.Itoa),
	},
	{
		key: "remeasure", fallback: "2", local: true,
		help:  "how many more times a disturbed batch is measured",
		codec: bind(func(g *Grid) *int { return &g.Remeasure }, wholeNumber(0, 9), strconv.Itoa),
	},
	{
		key: "lanes", fallback: "auto", local: true,
		help:  "labs that run at once, or auto",
		codec: bindCountOr("auto", func(g *Grid) *int { return &g.Lanes }, wholeNumber(1, 1024)),
	},
}

// Key is a profile flag.
type Key struct{ Name, Help string }

// Axes lists the keys that describe a single profile, which leaves out repeats and commands.
func Axes() []Key {
	var keys []Key
	for _, a := range axes {
		if a.key != "repeats" && !a.fileOnly {
			keys = append(keys, Key{a.key, a.description()})
		}
		if a.key == "cert" {
			keys = append(keys, Key{"chain", "certificate algorithms from leaf to root, joined by commas, in place of --cert"})
		}
	}
	return keys
}

// fileKeys lists the keys at the top of a grid file.
func fileKeys() []string {
	var keys []string
	for _, a := range axes {
		if !a.partOfTLS {
			keys = append(keys, a.key)
		}
	}
	for _, s := range settings {
		keys = append(keys, s.key)
	}
	return append(keys, excludeKey, expectKey)
}

// isFileOnly reports whether a key's value has more structure than a flag can hold.
func isFileOnly(key string) bool {
	return key == excludeKey || key == expectKey || slices.ContainsFunc(axes, func(a axis) bool { return a.key == key && a.fileOnly })
}

// keyName spells a flag or filter as its key, so that client-stack is client_stack.
func keyName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// isNote reports whether a key is the user's own, such as a home for anchors.
func isNote(key string) bool { return strings.HasPrefix(key, "x-") || key == "$schema" }
