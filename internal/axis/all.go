package axis

import (
	"strings"
	"time"

	"github.com/pqlab/pqlab/internal/axis/value"
)

const (
	// Wire holds what a profile's packets showed in place of what it asked for.
	// Since it is an axis, no row pools such a profile with a sound one.
	Wire = "wire_instead"
	// NoResponse is the Response of a profile that sends no request.
	NoResponse = -1
	// CommandClient is the Client of a profile with a client_command.
	CommandClient = "command"
	// TCP is the default Transport.
	TCP = "tcp"
	// QUIC is the other Transport.
	QUIC = "quic"
	// Inapplicable is a QUIC profile's column on a TCPOnly axis.
	Inapplicable = "n/a"

	none, same = value.None, value.Same
)

var (
	mtu       = value.Count(576, 9000, "b", "byte", "bytes")
	bandwidth = value.Or(value.Bandwidth, none, 0)
	packets   = value.Kind[string]{Parse: value.Name.Parse, Format: value.Name.Format, Traits: value.Traits{Form: value.TextForm(`none|(syn|synack|(client|server)-)[^,]*`), JoinsCommas: true}}
)

// clients offers no CommandClient to editors, since that follows from another key.
func clients() value.Kind[string] {
	kind := value.OneOf("s_client", "persistent", CommandClient)
	kind.Form.Examples = kind.Form.Examples[:2]
	return kind
}

// Values are a profile's value on each axis, for the code that acts on them.
// A word such as none is the zero value, except where a comment says otherwise, and in Drop.
type Values struct {
	Stack string
	TLS   string
	Group string
	// Chain runs from leaf to root. A lone certificate is a chain of one.
	Chain []string
	MTU   int
	RTT   time.Duration
	// Loss and Reorder are fractions, in each direction.
	Loss, Reorder float64
	InitCwnd      int
	Link          string
	Layout        string
	Client        string
	Isolate       bool
	Verify        bool
	Drop          string
	Repeat        int
	// ClientStack is "same" or a stack's name. Stack is the server's.
	ClientStack string
	// Response is a size in bytes, 0 for the server's own page, or NoResponse.
	Response int
	value.Sessions
	Workers                int
	Rate                   float64
	Mutual                 bool
	HRR                    bool
	Compression            bool
	ClientCPUs, ServerCPUs []int
	Primitive              string

	// Transport is TCP or QUIC.
	Transport string
	// Retry makes a QUIC server validate the client's address before it answers.
	Retry bool

	// TLS12 makes that the client's highest version.
	TLS12 bool
	// Offer and Accept are the two ends' lists of groups, and nil for Group alone.
	Offer, Accept []string
	// Reissue has the algorithms that the chain is re-issued with, from the leaf up. FallbackName describes a second chain.
	Reissue      []string
	FallbackName string

	// Network is the preset that filled the path's axes, or "".
	Network string
	// PathMTU is 0 where the path carries whatever the hosts send.
	PathMTU    int
	ICMP       bool
	Clamp      bool
	MTUProbing bool
	Middlebox  string
	IPv6       bool
	Congestion string
	// Bandwidth is in bits a second, and 0 for no limit.
	Bandwidth float64
	Queue     int
	Jitter    time.Duration
	Burst     float64
	// The way to the server, where it differs from the way back. nil is the same.
	UplinkLoss, UplinkBandwidth *float64
	UplinkDelay                 *time.Duration

	// ClientCommandName and ServerCommandName name the user's own programs, or are "".
	ClientCommandName, ServerCommandName string
}

// All is in column order. A grid's expansion varies the last axis fastest.
var All = []Axis{
	{Key: "archive", Roles: Derived | Name | SetUp | Stated},
	{
		Key: "stack", Default: "go", Label: Bare, Names: Stacks, Roles: Fixed | Name | Pooled | Compared | Method | SetUp | Stated | End,
		Help:  "TLS software, such as go, system, openssl-3.5.0 or nginx",
		Field: value.At(func(v *Values) *string { return &v.Stack }, value.Name, "openssl-3.5.0", "openssl-3.4.1+oqs", "nginx", "system", "go"),
	},
	{
		Key: "tls", Label: Bare, Names: Configurations, Roles: Fixed | Name | Compared | TLS | MatchedIfKnown,
		Help:  "TLS configuration: classical, hybrid or fullpqc",
		Field: value.At(func(v *Values) *string { return &v.TLS }, value.Name, "classical", "hybrid", "fullpqc"),
	},
	{
		Key: "mtu", Default: "1500", Label: "_mtu", Roles: Fixed | Pooled | Stated | MatchedIfKnown,
		Help:  "MTU of both hosts, in bytes",
		Words: Words{"MTU", " bytes", "MTU (bytes)"},
		Field: value.At(func(v *Values) *int { return &v.MTU }, mtu, 1500, 1400, 1280),
	},
	{
		Key: "rtt", Default: "0", Label: "_rtt", Roles: Fixed | Pooled | Stated | Timing, Heading: "rtt\nms",
		Help:  "round-trip time, such as 50ms",
		Words: Words{"RTT", " ms", "Round-trip time (ms)"},
		Field: value.At(func(v *Values) *time.Duration { return &v.RTT }, value.Delay, "0ms", "50ms"),
	},
	{
		Key: "loss", Default: "0", Label: "_loss", Roles: Fixed | Stated | Timing | SpannedByMap, Heading: "loss\n%",
		Help:  "packet loss in each direction, such as 0.5%",
		Words: Words{"loss", "%", "Loss in each direction (%)"},
		Field: value.At(func(v *Values) *float64 { return &v.Loss }, value.Percent, "0%", "0.5%"),
	},
	{
		Key: "repeats", column: "repeat", Default: "1", Label: "_r", Roles: Fixed | Pooled | Timing | SpannedByMap, Heading: "rep",
		Help:  "how many times each condition is run, with fresh losses",
		Field: value.At(func(v *Values) *int { return &v.Repeat }, value.Count(1, 1000), 2),
	},
	{Key: "host", Roles: Derived | Fixed | Name | Pooled | Method | SetUp | Timing},
	{
		Key: "link", Default: "auto", Roles: Fixed | Name | Method | SetUp | Stated | Timing | SetByMap | NoMapFlag,
		Help:  "what delays and drops packets: auto, builtin or netem",
		Field: value.At(func(v *Values) *string { return &v.Link }, value.OneOf("auto", "builtin", "netem")),
	},
	{
		Key: "layout", Default: "routed", Roles: Fixed | Method | SetUp | Timing | SetByMap | NoMapFlag,
		Help:  "where the impairment sits: routed (between the hosts) or direct (on each sender)",
		Field: value.At(func(v *Values) *string { return &v.Layout }, value.OneOf("routed", "direct")),
	},
	{
		Key: "client", Default: "s_client", Roles: Fixed | Assumed | Compared | SetUp | Stated | SetByMap,
		Help:  "kind of client: s_client, a new process for each request, or persistent, one that stays alive",
		Field: value.At(func(v *Values) *string { return &v.Client }, clients()),
	},
	{
		Key: "transport", Default: TCP, Roles: Compared | SetUp,
		Help:  "what carries TLS: tcp or quic",
		Words: Words{"transport", "", "Transport"},
		Field: value.At(func(v *Values) *string { return &v.Transport }, value.OneOf(TCP, QUIC)),
	},
	{
		Key: "group", Names: Groups, Roles: Compared | TLS | PartOfTLS | MatchedIfKnown,
		Help:  "key exchange, such as X25519MLKEM768, in place of --tls",
		Field: value.At(func(v *Values) *string { return &v.Group }, value.Name, "X25519", "X25519MLKEM768", "MLKEM768", "P-256"),
	},
	{
		Key: "cert", Names: Chains, Roles: Compared | TLS | PartOfTLS | MatchedIfKnown,
		Help:  "certificate algorithm, such as rsa2048 or mldsa65, in place of --tls",
		Field: value.At(func(v *Values) *[]string { return &v.Chain }, value.Names, "rsa2048", "ecdsa-p256", "mldsa44", "mldsa65", "mldsa87"),
	},
	{Key: "chain", Roles: Derived | TLS | PartOfTLS | MatchedIfKnown},
	{
		Key: "initcwnd", Default: "10", Roles: Timing | TCPOnly,
		Help:  "TCP's initial congestion window, in segments",
		Words: Words{"initial window", " segments", "Initial congestion window (segments)"},
		Field: value.At(func(v *Values) *int { return &v.InitCwnd }, value.Count(1, 1000, "segments"), 10, 20),
	},
	{
		Key: "isolate", Default: "true", Roles: Method | Timing | SetByMap | NoMapFlag,
		Help:  "true starts a request only once the server is free; false runs them back to back",
		Field: value.At(func(v *Values) *bool { return &v.Isolate }, value.Switch),
	},
	{
		Key: "verify", Default: "true", Roles: Method | Timing,
		Help:  "true verifies the server's certificate; false loads the default CA bundle and enforces nothing",
		Field: value.At(func(v *Values) *bool { return &v.Verify }, value.Switch),
	},
	{
		Key: "drop", Default: none, Names: Packets, Roles: Timing | SetByMap | NoMapFlag,
		Help:  "packets that every request loses, such as syn, synack@2, server-data:3, client-ack:1448 or client-fin",
		Field: value.At(func(v *Values) *string { return &v.Drop }, packets, none, "syn", "syn+synack", "server-data:3"),
	},
	{
		Key: "client_stack", Default: same, Names: Stacks, Roles: Compared | End,
		Help:  "the client's TLS software, where it is not the server's",
		Field: value.At(func(v *Values) *string { return &v.ClientStack }, value.Name, same, "openssl-3.5.0", "go"),
	},
	{
		Key: "response", Default: "page",
		Help:  "what the server sends: its own page, a size such as 10kB, or none for a handshake with no request",
		Words: Words{"response", " bytes", "Size of the response"},
		Field: value.At(func(v *Values) *int { return &v.Response }, value.Or(value.Or(value.Size, "page", 0), none, NoResponse), "10kB"),
	},
	{
		Key: "session", Default: "fresh", Roles: Handshake,
		Help:  "fresh, resumed, 0rtt, kept-alive, or a mix such as \"80% resumed\"",
		Words: Words{"session", "", "Session asked for"},
		Field: value.At(func(v *Values) *value.Sessions { return &v.Sessions }, value.Session),
	},
	{
		Key: "workers", Default: none, Roles: Timing | SetByMap | NoMapFlag,
		Help:  "requests kept under way at once, each started when another ends",
		Words: Words{"workers", "", "Concurrent workers"},
		Field: value.At(func(v *Values) *int { return &v.Workers }, value.Or(value.Count(1, 10_000, "worker", "workers"), none, 0), 10),
	},
	{
		Key: "rate", Default: none, Roles: Timing | SetByMap | NoMapFlag,
		Help:  "requests started each second, whether or not earlier ones have ended",
		Words: Words{"rate", " a second", "Arrivals a second"},
		Field: value.At(func(v *Values) *float64 { return &v.Rate }, value.Or(value.Rate, none, 0), "300/s"),
	},
	{
		Key: "mutual", Default: "false", Roles: Handshake,
		Help:  "true makes the server demand a certificate of the client",
		Field: value.At(func(v *Values) *bool { return &v.Mutual }, value.Switch),
	},
	{
		Key: "hrr", Default: "false", Roles: Handshake,
		Help:  "true forces a HelloRetryRequest, with a first key share that the server refuses",
		Field: value.At(func(v *Values) *bool { return &v.HRR }, value.Switch),
	},
	{
		Key: "retry", Default: "false", Roles: Handshake,
		Help:  "true makes a QUIC server check the client's address with a Retry before it answers",
		Field: value.At(func(v *Values) *bool { return &v.Retry }, value.Switch),
	},
	{
		Key: "compression", Default: "false", Roles: Handshake,
		Help:  "true compresses certificates, where the stack can",
		Field: value.At(func(v *Values) *bool { return &v.Compression }, value.Switch),
	},
	{
		Key: "client_cpus", Default: "any", Roles: Method | Timing,
		Help:  "CPUs that the client may use, such as 0, 2-3 or 0+2",
		Field: value.At(func(v *Values) *[]int { return &v.ClientCPUs }, value.CPUs),
	},
	{
		Key: "server_cpus", Default: "any", Roles: Method | Timing,
		Help:  "CPUs that the server may use, such as 1, 2-3 or 1+3",
		Field: value.At(func(v *Values) *[]int { return &v.ServerCPUs }, value.CPUs),
	},
	{
		Key: "primitive", Default: none, Roles: SetByMap | NoMapFlag,
		Help:  "group or cert times that algorithm with openssl speed, in place of requests",
		Field: value.At(func(v *Values) *string { return &v.Primitive }, value.NoneOr("group", "cert")),
	},
	{
		Key: "network", Default: none, Roles: Timing,
		Help:  "a preset for rtt and both bandwidths: " + strings.Join(networkNames, ", "),
		Field: value.At(func(v *Values) *string { return &v.Network }, value.NoneOr(networkNames...)),
	},
	{
		Key: "path_mtu", Default: same, Roles: Path, Heading: "path\nmtu",
		Help:  "the largest packet that the path carries, in bytes, where that is less than mtu",
		Words: Words{"path MTU", " bytes", "Path MTU (bytes)"},
		Field: value.At(func(v *Values) *int { return &v.PathMTU }, value.Or(mtu, same, 0), 1280),
	},
	{
		Key: "icmp", Default: "on", Roles: Path,
		Help:  "on reports a packet above path_mtu to its sender; off drops it silently",
		Field: value.At(func(v *Values) *bool { return &v.ICMP }, value.OnOff),
	},
	{
		Key: "clamp", Default: "false", Roles: Path | TCPOnly,
		Help:  "true makes the path lower each SYN's MSS to fit path_mtu",
		Field: value.At(func(v *Values) *bool { return &v.Clamp }, value.Switch),
	},
	{
		Key: "mtu_probing", Default: "false", Roles: Path | TCPOnly, Heading: "mtu\nprobing",
		Help:  "true lets both hosts try smaller segments when large ones vanish",
		Field: value.At(func(v *Values) *bool { return &v.MTUProbing }, value.Switch),
	},
	{
		Key: "middlebox", Default: none, Roles: Path,
		Help:  "drop or reset breaks a ClientHello that spans segments",
		Field: value.At(func(v *Values) *string { return &v.Middlebox }, value.NoneOr("drop", "reset")),
	},
	{
		Key: "ip", Default: "4",
		Help:  "IP version: 4 or 6",
		Field: value.At(func(v *Values) *bool { return &v.IPv6 }, value.IPv6),
	},
	{
		Key: "congestion", Default: "cubic", Roles: Timing | TCPOnly,
		Help:  "TCP's congestion control on both hosts, such as cubic, reno or bbr",
		Field: value.At(func(v *Values) *string { return &v.Congestion }, value.Congestion, "cubic", "reno", "bbr"),
	},
	{
		Key: "bandwidth", Default: none, Roles: Timing,
		Help:  "the path's rate in bits a second, such as 10Mbit or 500kbit",
		Words: Words{"bandwidth", " Mbit/s", "Bandwidth (Mbit/s)"},
		Field: value.At(func(v *Values) *float64 { return &v.Bandwidth }, bandwidth, "10Mbit", "500kbit"),
	},
	{
		Key: "queue", Default: "100", Roles: Timing,
		Help:  "packets that may wait for the bandwidth, in each direction",
		Words: Words{"queue", " packets", "Queue (packets)"},
		Field: value.At(func(v *Values) *int { return &v.Queue }, value.Count(1, 10_000, "p", "packet", "packets"), 100),
	},
	{
		Key: "jitter", Default: "0", Roles: Timing,
		Help:  "the most by which a packet's delay varies either way, such as 5ms",
		Words: Words{"jitter", " ms", "Jitter (ms)"},
		Field: value.At(func(v *Values) *time.Duration { return &v.Jitter }, value.Delay, "5ms"),
	},
	{
		Key: "reorder", Default: "0", Roles: Timing,
		Help:  "packets that skip the delay and overtake others, such as 1%",
		Words: Words{"reordering", "%", "Packets reordered (%)"},
		Field: value.At(func(v *Values) *float64 { return &v.Reorder }, value.Percent, "1%"),
	},
	{
		Key: "burst", Default: "1", Roles: Timing | SetByMap,
		Help:  "mean length of a run of losses, in packets; 1 is independent loss",
		Words: Words{"burst length", " packets", "Mean length of a burst of loss (packets)"},
		Field: value.At(func(v *Values) *float64 { return &v.Burst }, value.Packets, 1, 2.5),
	},
	{
		Key: "uplink_loss", Default: same, Roles: Timing | SetByMap,
		Help:  "packet loss towards the server, where it is not that of --loss",
		Words: Words{"uplink loss", "%", "Loss towards the server (%)"},
		Field: value.At(func(v *Values) **float64 { return &v.UplinkLoss }, value.OrSame(value.Percent), "1%"),
	},
	{
		Key: "uplink_bandwidth", Default: same, Roles: Timing,
		Help:  "the rate towards the server, where it is not that of --bandwidth",
		Words: Words{"uplink bandwidth", " Mbit/s", "Bandwidth towards the server (Mbit/s)"},
		Field: value.At(func(v *Values) **float64 { return &v.UplinkBandwidth }, value.OrSame(bandwidth), "10Mbit", "500kbit"),
	},
	{
		Key: "uplink_delay", Default: same, Roles: Timing,
		Help:  "the part of rtt spent towards the server, where it is not half",
		Words: Words{"uplink delay", " ms", "Delay towards the server (ms)"},
		Field: value.At(func(v *Values) **time.Duration { return &v.UplinkDelay }, value.OrSame(value.Delay), "20ms"),
	},
	{
		Key: "client_command", Default: none, Names: Commands, Roles: Compared | End | Command,
		Help: "a real program as the client: the name of a ready-made one, such as curl, or in a grid a list of arguments, or a name for each of several lists",
		Field: value.At(func(v *Values) *string { return &v.ClientCommandName }, value.Or(value.Name, none, ""),
			[]any{"curl", "-s", "--cacert", "{root}", "--connect-to", "::{host}", "https://{name}:{port}/"}, map[string]any{none: none, "mine": []any{"./client", "{address}"}}),
	},
	{
		Key: "server_command", Default: none, Names: Commands, Roles: Compared | End | Command,
		Help: "your own program as the server: a list of arguments, or a name for each of several lists",
		Field: value.At(func(v *Values) *string { return &v.ServerCommandName }, value.Or(value.Name, none, ""),
			[]any{"nginx", "-p", "{dir}", "-c", "{render:nginx.conf}"}),
	},
	{
		Key: "tls_version", Default: "1.3", Roles: Name, Heading: "tls\nversion",
		Help:  "the highest version of TLS that the client offers: 1.3 or 1.2",
		Words: Words{"TLS", "", "Highest TLS version of the client"},
		Field: value.At(func(v *Values) *bool { return &v.TLS12 }, value.TLS12),
	},
	{
		Key: "offer", Default: same, Names: GroupLists, Roles: Compared | TLS | PartOfTLS,
		Help:  "the client's groups in order, such as X25519MLKEM768,X25519, or default for its library's own; same is the group alone",
		Field: value.At(func(v *Values) *[]string { return &v.Offer }, value.NamesOr(same), same, "default", "X25519MLKEM768", "X25519", "P-256"),
	},
	{
		Key: "accept", Default: same, Names: GroupLists, Roles: Compared | TLS | PartOfTLS,
		Help:  "the server's groups in order; same is the group alone",
		Field: value.At(func(v *Values) *[]string { return &v.Accept }, value.NamesOr(same), same, "X25519MLKEM768", "X25519", "P-256"),
	},
	{
		Key: "fallback", Default: none, Roles: Compared | TLS | PartOfTLS,
		Help:  "the algorithm of a second chain, for clients that cannot take the first",
		Field: value.At(func(v *Values) *string { return &v.FallbackName }, value.NameOr(none), "rsa2048", "ecdsa-p256"),
	},
	{
		Key: "reissue", Default: none, Names: Reissues, Roles: Compared | TLS | PartOfTLS,
		Help:  "algorithms to re-issue the chain with, from the leaf up; the last stands for the rest, and same keeps one",
		Field: value.At(func(v *Values) *[]string { return &v.Reissue }, value.NamesOr(none), none, same, "mldsa44", "mldsa65", "merkle", "falcon512", "mldsa65-p256"),
	},
	{Key: Wire, Default: none, Roles: Derived, Heading: "wire\ninstead"},
}
