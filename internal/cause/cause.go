// Package cause is the one list of what a request can wait for. Filters,
// findings and figures range over it, and docs/causes.md is tested against it.
package cause

// The names, as archives and JSON hold them.
const (
	SYNLost            = "syn-lost"
	SYNACKLost         = "synack-lost"
	ClientDataLost     = "client-data-lost"
	ServerDataLost     = "server-data-lost"
	ACKLost            = "ack-lost"
	CongestionWindow   = "congestion-window"
	DelayedACK         = "delayed-ack"
	ServerBusy         = "server-busy"
	Host               = "host"
	MTUBlackHole       = "mtu-black-hole"
	ConnectionReset    = "connection-reset"
	ConnectionRefused  = "connection-refused"
	ConnectionClosed   = "connection-closed"
	Bandwidth          = "bandwidth"
	PathDelay          = "path-delay"
	PathMTU            = "path-mtu"
	ReceiveWindow      = "receive-window"
	AmplificationLimit = "amplification-limit"
	Retry              = "retry"
	Pacing             = "pacing"
	None               = "none"
	Unknown            = "unknown"
)

// Cause is one entry of the list.
type Cause struct {
	Name string
	// Words complete "most requests ...". Findings count causes with the same words together.
	Words string
	// Colour is 0xRRGGBB, the same in every figure.
	Colour uint32
	Traits Trait
}

// Trait is something that several causes share.
type Trait uint8

// The traits.
const (
	// Loss says that a packet vanished.
	Loss Trait = 1 << iota
	// Logged says that a link's log must hold the very packet that the wait names.
	Logged
	// OfSYN says that the connection had not yet opened.
	OfSYN
	// NoAnswer says nothing of what held a request up.
	NoAnswer
)

// All lists the causes in the order in which figures stack them.
var All = []Cause{
	{SYNLost, "lost a SYN or SYN-ACK", 0x332288, Loss | Logged | OfSYN},
	{SYNACKLost, "lost a SYN or SYN-ACK", 0x88ccee, Loss | Logged | OfSYN},
	{ClientDataLost, "lost data from the client", 0xddcc77, Loss | Logged},
	{ServerDataLost, "lost data from the server", 0xcc6677, Loss | Logged},
	{ACKLost, "lost an ACK", 0x882255, Loss},
	{CongestionWindow, "waited for the congestion window", 0x44aa99, 0},
	{DelayedACK, "waited for a delayed ACK", 0x999933, 0},
	{ServerBusy, "waited for a busy server", 0xaa4499, 0},
	{Host, "were held up by the lab's own host", 0x117733, 0},
	{MTUBlackHole, "met an MTU black hole", 0x000000, Loss},
	{ConnectionReset, "had their connection reset", 0xee7733, 0},
	{ConnectionRefused, "had their connection refused", 0xcc3311, 0},
	{ConnectionClosed, "had their connection closed without an answer", 0x663333, 0},
	{Bandwidth, "waited for a slow link to carry their bytes", 0x225555, 0},
	{PathDelay, "were delayed on the path", 0x0077bb, 0},
	{PathMTU, "had to learn the path's MTU", 0xee3377, 0},
	{ReceiveWindow, "waited for the receive window", 0x33bbee, 0},
	{AmplificationLimit, "waited at QUIC's amplification limit", 0xe69f00, 0},
	{Retry, "were sent a Retry", 0x6699cc, 0},
	{Pacing, "waited for a sender that paced its packets", 0xbbcc33, 0},
	{None, "had no wait in their packets", 0x999999, NoAnswer},
	{Unknown, "had a wait that the packets cannot explain", 0xdddddd, NoAnswer},
}

// Of looks a name up. One from a later release's archive gets plain words and no traits.
func Of(name string) Cause {
	for _, c := range All {
		if c.Name == name {
			return c
		}
	}
	return Cause{Name: name, Words: "had the cause " + name}
}

// Is reports whether the named cause has a trait.
func Is(name string, trait Trait) bool { return Of(name).Traits&trait != 0 }

// Names lists every cause's name.
func Names() (names []string) {
	for _, c := range All {
		names = append(names, c.Name)
	}
	return names
}
