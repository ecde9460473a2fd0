package archive

import (
	"encoding/json"
	"time"
)

// FormatVersion is the version of the format that this release writes.
const FormatVersion = 1

// Manifest says what an archive is meant to hold. An archive that grows adds another, and the latest counts.
type Manifest struct {
	// Format is the version of the format. Create sets it.
	Format int `json:"format"`
	// Name is the grid's name.
	Name string `json:"name"`
	// Settings is the grid in canonical form, by key. Two grids that give the
	// same plan have equal Settings.
	Settings map[string]string `json:"settings"`
	// Defaults has the value of each key that Settings leaves out.
	Defaults map[string]string `json:"defaults,omitempty"`
	// PairedByDefault says that the grid did not ask to be paired, and so can add to an archive that is not.
	PairedByDefault bool `json:"-"`
	// Grid is the grid file as it was typed or, where it may hold a command's
	// arguments, its values without them.
	Grid string `json:"grid"`
	// Seed seeds the losses and the order of the run.
	Seed uint64 `json:"seed"`
	// Axes lists the keys of every Profile.Axes, in column order.
	Axes []string `json:"axes"`
	// Profiles is the plan.
	Profiles []Profile `json:"profiles"`
}

// Profile is one point of a grid: what was asked for, never what happened.
type Profile struct {
	// ID is unique in the archive and safe as a file name.
	ID string `json:"id"`
	// Axes holds the profile's value on each axis, by column name: stack, tls,
	// mtu, rtt_ms, loss_pct, repeat, group, cert, and so on.
	Axes map[string]string `json:"axes"`
	// Requests is how many measured requests were planned, in Batches batches.
	Requests int `json:"requests"`
	Batches  int `json:"batches"`
	// Earlier has the sizes that the profile grew from. What each growth added is shared evenly among its batches.
	Earlier []Size `json:"earlier,omitempty"`
	// Draws is equal for profiles whose requests meet the same random losses, number by number.
	// It is empty where a profile draws its own.
	Draws string `json:"draws,omitempty"`
}

// Run is the provenance of one invocation that added to an archive.
type Run struct {
	// ID is unique in the archive and safe as a file name. NewRunID makes one.
	ID string `json:"id"`
	// Started is when the measuring began, or zero if unknown.
	Started time.Time `json:"started,omitzero"`
	// Version is pqlab's, and Command its command line.
	Version string   `json:"pqlab_version"`
	Command []string `json:"command"`
	// Host is the machine that measured, and Stacks the software that it used.
	Host   Host    `json:"host"`
	Stacks []Stack `json:"stacks"`
	// Shard is "I/N" for a run of the Ith of N parts of the plan, counted from 1.
	Shard string `json:"shard,omitempty"`
	// CertificateCommands made the run's keys and certificates.
	CertificateCommands [][]string `json:"certificate_commands,omitempty"`
	// Gaps lists what the run was asked for and could not measure.
	Gaps []Gap `json:"gaps,omitempty"`
	// Credit names the authors and the licence of measurements that pqlab
	// imported and did not make. Whatever shows them must show it too.
	Credit string `json:"credit,omitempty"`
}

// Host describes the machine of a run.
type Host struct {
	// Name is the host name, Kernel the release of its kernel, and CPU the model.
	Name   string `json:"name"`
	Kernel string `json:"kernel"`
	CPU    string `json:"cpu"`
	// CPUs counts those that pqlab could use, and Governor is their frequency governor.
	CPUs     int    `json:"cpus,omitzero"`
	Governor string `json:"governor"`
	// TCP holds the TCP sysctls as read inside a lab.
	TCP map[string]string `json:"tcp,omitempty"`
}

// Stack identifies the TLS software behind a stack's name.
type Stack struct {
	// Name is as a grid has it. The versions are as the software reports them.
	Name            string `json:"name"`
	Version         string `json:"version"`
	ProviderVersion string `json:"provider_version,omitempty"`
	LiboqsVersion   string `json:"liboqs_version,omitempty"`
	// SHA256 holds the hash of each binary, library and module, by file name.
	SHA256 map[string]string `json:"sha256,omitempty"`
}

// Gap names profiles that a run could not measure.
type Gap struct {
	// Profiles holds their IDs.
	Profiles []string `json:"profiles"`
	// Reason says why, and Remedy what would let them run.
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

// Batch is a run of consecutive requests of one profile through one lab. It is
// the unit that is written, and that a resumed sweep skips.
type Batch struct {
	// Profile is the profile's ID, and Index counts its batches from 0.
	Profile string `json:"profile"`
	Index   int    `json:"index"`
	// Run is the ID of the run that measured it, from Started and for so many Seconds.
	Run     string    `json:"run"`
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds,omitzero"`
	// Attempt counts how often the batch was measured before. Disturbed is why
	// the guard distrusts this attempt, or empty.
	Attempt   int    `json:"attempt,omitempty"`
	Disturbed string `json:"disturbed,omitempty"`
	// Link is the link that carried the batch, never "auto".
	Link string `json:"link"`
	// Warmup counts the requests that ran first and were not recorded.
	Warmup int `json:"warmup"`
	// ServerCommand and ClientCommand are the endpoints' command lines. A user's
	// own is its program and a hash of its arguments, unless the grid has keep_secrets.
	ServerCommand []string `json:"server_command,omitempty"`
	ClientCommand []string `json:"client_command,omitempty"`
	// BrowserGroup is the group that a user's server chose for a client that
	// offered what browsers offer, or "none" where it refused that client.
	BrowserGroup string `json:"browser_group,omitempty"`
	// Client is the title and version of a ready-made client, such as "Java 17".
	Client string `json:"client,omitempty"`
	// ClientPinned says that it trusted the leaf's key, and so did not verify the chain.
	ClientPinned bool `json:"client_pinned,omitempty"`
	// Reissued is set where the chain was re-issued from another.
	Reissued *Reissued `json:"reissued,omitempty"`
	// Cliff is set in the first batch of a profile whose first cliff was looked for.
	Cliff *Cliff `json:"cliff,omitempty"`
	// Priority is "real-time" or "denied" where the ends asked to run ahead of
	// other work, and "normal" where they did not ask.
	Priority string `json:"priority,omitempty"`
	// LinkLateP99 is the 99th percentile, over the batch's packets, of how late
	// the builtin link released them, in ms.
	LinkLateP99 Optional[float64] `json:"link_late_p99_ms,omitzero"`
	// Load is set where the requests ran all at once. Seconds then leaves out the warm-up.
	Load *Load `json:"load,omitempty"`
	// Source is the published file that an imported batch came from.
	Source string `json:"source,omitempty"`
	// Messages holds the ClientHello and the server's flight, for a batch with no capture.
	Messages []Message `json:"messages,omitempty"`
	// Operations holds the timings of a primitive. Such a batch has no requests.
	Operations []Operation `json:"operations,omitempty"`
	// Requests holds the measured requests, failures included.
	Requests []Request `json:"-"`
}

// Reissued describes the chain that a served one was made from.
type Reissued struct {
	// Name is a host that its leaf is for, and Keys has the algorithm of each certificate that is sent, leaf first.
	Name string   `json:"name"`
	Keys []string `json:"keys"`
	// Expired is when the first of them expired, if one had.
	Expired time.Time `json:"expired,omitzero"`
	// SelfSigned is said of the leaf. HadRoot says that the file held the root too, which was not sent.
	SelfSigned bool `json:"self_signed,omitempty"`
	HadRoot    bool `json:"had_root,omitempty"`
	// StandIn says that the served chain only had the size of the one asked for,
	// and StandInGroup names the group that stood in for the profile's.
	StandIn      bool   `json:"stand_in,omitempty"`
	StandInGroup string `json:"stand_in_group,omitempty"`
}

// Cliff is where a growing flight first costs another round trip.
type Cliff struct {
	// Room is the bytes to spare, and negative past the cliff. Without it, Unknown says why.
	Room    Optional[int] `json:"room_bytes"`
	Unknown string        `json:"unknown,omitempty"`
	// Approximate says that a chain with another key found it, or that the server was slow, so it may lie a segment or two off.
	Approximate bool `json:"approximate,omitempty"`
}

// Message is one TLS message of a handshake.
type Message struct {
	// Name is the message's, such as ServerHello.
	Name string `json:"name"`
	// Bytes is its size on the wire, less record headers, as in a capture.
	Bytes int `json:"bytes"`
	// Segments counts the TCP segments that it spans.
	Segments int `json:"segments"`
	// Inferred says that the message was encrypted, and is named by its place.
	Inferred bool `json:"inferred"`
}

// Operation holds repeated timings of one cryptographic operation.
type Operation struct {
	// Algorithm is a group or a kind of key.
	Algorithm string `json:"algorithm"`
	// Name is keygen, encaps, decaps, sign or verify.
	Name string `json:"name"`
	// Micros holds each timing of one operation, in microseconds.
	Micros []float64 `json:"micros"`
}

// Load says what limited a batch whose requests ran all at once.
type Load struct {
	// These are the mean numbers of cores in use, of the Cores that there are.
	ClientCores  float64 `json:"client_cores"`
	ServerCores  float64 `json:"server_cores"`
	MachineCores float64 `json:"machine_cores"`
	Cores        int     `json:"cores"`
	// Saturated is the side that ran out of CPU: none, client, server or both,
	// or "machine" where other work filled it.
	Saturated string `json:"saturated"`
	// PeakOpen is the most connections that were open at once.
	PeakOpen int `json:"peak_open"`
	// SteadySuccesses ended within the SteadySeconds for which the whole load
	// was applied, which leave out its ramp and its drain.
	SteadySeconds   float64 `json:"steady_seconds,omitzero"`
	SteadySuccesses int     `json:"steady_successes,omitzero"`
	// Generator is why the load generator was the bottleneck, or empty.
	Generator string `json:"generator,omitempty"`
}

// Request is one measured request. Times are in milliseconds.
type Request struct {
	// Index counts a profile's measured requests from 0.
	Index int `column:"request"`
	// OK says that it succeeded, and Error why it did not.
	OK    bool   `column:"ok"`
	Error string `column:"error"`

	// TTFB runs from the client's launch to its first response byte. It is the sum of
	// Startup (to the first SYN), Connect, Handshake and the remainder, Response.
	// QUIC has no Connect, and its Handshake starts with its first Initial.
	TTFB      Optional[float64] `column:"ttfb_ms"`
	Startup   Optional[float64] `column:"startup_ms"`
	Connect   Optional[float64] `column:"connect_ms"`
	Handshake Optional[float64] `column:"handshake_ms"`
	Response  Optional[float64] `column:"response_ms"`
	// Total is the whole request.
	Total Optional[float64] `column:"total_ms"`

	// WireRTT is the round trip that the two taps measured.
	WireRTT Optional[float64] `column:"wire_rtt_ms"`
	// Group is the key exchange that the ServerHello chose.
	Group string `column:"negotiated_group"`

	// WireSession is fresh, resumed, 0rtt or kept-alive, and WireFeatures joins
	// retry, hrr, mutual, compression and fallback with "+", as the packets show them.
	WireSession  string `column:"wire_session"`
	WireFeatures string `column:"wire_features"`
	// Unconfirmed names what the packets do not show as the profile asked for it.
	Unconfirmed string `column:"unconfirmed"`
	// StartLag is how long after its place in a schedule the request began. The
	// request's other times count from that place.
	StartLag Optional[float64] `column:"start_lag_ms"`
	// ServerBytes is all the TCP or UDP payload that the server sent, repeats included.
	ServerBytes Optional[int] `column:"server_bytes"`

	// Each side's segments, or datagrams, are counted at its own tap, repeats included.
	ClientSegments        Optional[int] `column:"client_segments"`
	ServerSegments        Optional[int] `column:"server_segments"`
	ClientPayloadSegments Optional[int] `column:"client_payload_segments"`
	ServerPayloadSegments Optional[int] `column:"server_payload_segments"`
	ClientRetransmissions Optional[int] `column:"client_retransmissions"`
	ServerRetransmissions Optional[int] `column:"server_retransmissions"`
	// ServerFlightBytes runs from ServerHello to Finished, with record headers.
	ServerFlightBytes Optional[int] `column:"server_flight_bytes"`

	// LinkPackets were offered to the link, which lost LinkDrops of them.
	LinkPackets Optional[int] `column:"link_packets"`
	LinkDrops   Optional[int] `column:"link_drops"`
	// Drops is the builtin link's own log.
	Drops []Drop `column:"drops"`
	// LinkLate is the latest that the builtin link released any packet.
	LinkLate Optional[float64] `column:"link_late_ms"`
	// TapMissed counts packets that the taps themselves failed to keep.
	TapMissed Optional[int] `column:"tap_missed"`
	// RunQueueWait is how long the client and the server were ready to run and
	// had no CPU, and ClientCPU and ServerCPU how long they did run.
	RunQueueWait Optional[float64] `column:"run_queue_wait_ms"`
	ClientCPU    Optional[float64] `column:"client_cpu_ms"`
	ServerCPU    Optional[float64] `column:"server_cpu_ms"`
	// Stolen is the most that a hypervisor took from a CPU in any tenth of a second of the request.
	Stolen Optional[float64] `column:"stolen_ms"`
	// Disturbed says that the lab's own interference passed the guard's limits.
	Disturbed bool `column:"disturbed"`
	// ServerRestarted says that the server did not come free after this request.
	ServerRestarted bool `column:"server_restarted"`

	// RoundTrips is how many the first byte took: one for each turn, and one for
	// each wait on a full congestion window.
	RoundTrips Optional[int] `column:"round_trips"`
	// Diagnosis says, for a failure, what the packets show.
	Diagnosis string `column:"diagnosis"`
	// Cause names the largest wait, and Waits lists all before the first byte.
	Cause string `column:"cause"`
	Waits []Wait `column:"waits"`

	// ClientPort finds the connection in the batch's captures, if Captured.
	ClientPort Optional[int] `column:"client_port"`
	Captured   bool          `column:"captured"`

	// Status is the response's HTTP status, where the client or the packets showed it.
	Status Optional[int] `column:"status"`
	// Version is the TLS version that the server chose, such as "TLS 1.3".
	Version string `column:"negotiated_version"`
	// Alert names the fatal TLS alert that ended a failure, and AlertFrom is "client" or "server".
	Alert     string `column:"alert"`
	AlertFrom string `column:"alert_from"`
	// WireTransport is "tcp" or "quic", as the packets show it.
	WireTransport string `column:"wire_transport"`
}

// Wait is a stretch of a request in which nothing moved, as the packets explain it.
type Wait struct {
	// Cause is one of package capture's causes, and Cost the time that it added, in ms.
	Cause string  `json:"cause"`
	Cost  float64 `json:"cost_ms"`
	// Packet names the lost packet as --drop does, and Message the TLS messages in it.
	Packet  string `json:"packet,omitempty"`
	Message string `json:"message,omitempty"`
	// Recovery is how TCP repaired the loss.
	Recovery string `json:"recovery,omitempty"`
}

// Drop is one packet that the link lost.
type Drop struct {
	// At counts milliseconds from the request's first SYN.
	At float64 `json:"at_ms"`
	// Packet names it as --drop does: "syn", "server-data:3", "synack@2".
	Packet string `json:"packet"`
	// Offset and Length place its payload in the sender's byte stream.
	Offset int `json:"offset"`
	Length int `json:"length"`
	// Reason is loss, chosen, overflow, mtu or middlebox.
	Reason string `json:"reason"`
}

// Optional is a figure that may not have been measured. The zero value is
// unknown, so a forgotten field reads as empty and never as 0.
type Optional[T int | float64] struct {
	// Value means something only where Known is true.
	Value T
	Known bool
}

// Known wraps a measured figure.
func Known[T int | float64](value T) Optional[T] {
	return Optional[T]{Value: value, Known: true}
}

// MarshalJSON writes the figure, or null.
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	if !o.Known {
		return []byte("null"), nil
	}
	return json.Marshal(o.Value)
}

// UnmarshalJSON reads a figure, or null.
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	*o = Optional[T]{Known: string(data) != "null"}
	return json.Unmarshal(data, &o.Value)
}
