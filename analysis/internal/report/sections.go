package report

// section is one part of the page. It is left out where none of its figures
// and tables has data.
type section struct {
	id, heading, sentence string
	figures               []string
	tables                []listing
	// unclaimed marks the section that takes the figures no other names, and
	// ladders the one that draws the slowest requests.
	unclaimed, ladders bool
}

// listing names a table of the study, and titles it.
type listing struct {
	name, title string
	// open keeps a long table unfolded.
	open bool
	// lead, if set, makes the table sortable and filterable, and names the
	// measures shown until the reader asks for all.
	lead []string
}

// sections follow the findings, in this order but for Content.Leading. A new experiment adds one entry.
var sections = []section{
	{
		id: "loss", heading: "Loss and the tail",
		sentence: "How the 99th percentile of the time to first byte grows with loss, and how long the delayed requests wait. " +
			"A lost SYN or SYN-ACK costs about 1 s whatever the algorithm, so at loss p that class is tested against 1 − (1 − p)², where losses are independent.",
		figures: []string{"p99-vs-loss", "delay-classes"},
		tables: []listing{
			{name: "classes", title: "Share of requests in each delay class"},
			{name: "syn", title: "Lost SYNs and SYN-ACKs against the prediction"},
		},
	},
	{
		id: "lossmap", heading: "Loss map and prediction",
		sentence: "What losing each packet costs, and the tail that those costs predict for any loss rate. Where a sweep measured the same profile, the two are laid together.",
		figures:  []string{"loss-map", "prediction"},
		tables: []listing{
			{name: "agreement", title: "Predictions against measurements"},
			{name: "lossmap", title: "The cost of each packet"},
			{name: "prediction", title: "Predictions"},
		},
	},
	{
		id: "packetization", heading: "Packetization",
		sentence: "How many TCP segments each configuration takes. Each is one more that can be lost.",
		figures:  []string{"packetization"},
		tables: []listing{
			{name: "packetization", title: "Payload segments of a connection"},
			{name: "messages", title: "Bytes and segments of each TLS message"},
		},
	},
	{
		id: "differences", heading: "Differences",
		sentence: "Each TLS configuration against a baseline measured under the same conditions. An interval that spans zero leaves even the sign unsettled.",
		tables: []listing{
			{name: "differences", title: "Differences pooled over matched profiles", open: true},
			{name: "overhead", title: "Median overhead of each profile"},
		},
	},
	{
		id: "stacks", heading: "Stacks",
		sentence: "The same configuration on different TLS stacks. The split by phase shows how much of a gap is the client's start-up, before any packet is sent.",
		tables:   []listing{{name: "stacks", title: "Differences between stacks, by phase"}},
	},
	{
		id: "matched", heading: "Key exchange and authentication",
		sentence: "Pairs that differ only in their group, or only in their certificate, so that each change is priced alone.",
		tables:   []listing{{name: "matched", title: "Matched differences"}},
	},
	{
		id: "paths", heading: "Broken paths",
		sentence: "Which configurations survive a smaller path MTU or a middlebox, and for those that do not, what vanished and why.",
		tables:   []listing{{name: "paths", title: "Survival on each path", open: true}},
	},
	{
		id: "load", heading: "Under load",
		sentence: "How many requests succeed each second when many run at once, how long the slowest wait, and which side ran out of CPU.",
		figures:  []string{"load-workers", "load-rate"},
		tables:   []listing{{name: "load", title: "Throughput, tail and CPU"}},
	},
	{
		id: "sessions", heading: "Sessions and handshake features",
		sentence: "What resuming a session or keeping a connection saves, and whether the packets show what was asked for.",
		figures:  []string{"sessions"},
		tables:   []listing{{name: "sessions", title: "Asked for, and seen on the wire"}},
	},
	{
		id: "payload", heading: "Response size",
		sentence: "How the handshake's cost compares with that of the response, as the response grows.",
		figures:  []string{"payload"},
		tables:   []listing{{name: "payload", title: "First byte and whole request"}},
	},
	{
		id: "chains", heading: "Certificate chains",
		sentence: "A server's flight that outgrows the initial congestion window waits for an acknowledgement, which costs a round trip with no loss at all.",
		figures:  []string{"chains"},
		tables:   []listing{{name: "chains", title: "Flights and round trips"}},
	},
	{
		id: "primitives", heading: "Primitives",
		sentence: "What each algorithm's own operations cost, beside the time of a whole connection and the time to first byte.",
		tables:   []listing{{name: "primitives", title: "Cryptographic operations"}},
	},
	{
		id: "repeats", heading: "Repeats",
		sentence: "How much a result moves when it is measured again, beside how much it varies within one run.",
		tables:   []listing{{name: "repeats", title: "Variation between and within repeats"}},
	},
	{
		id: "comparison", heading: "Archives compared",
		sentence: "The profiles that the archives share, side by side. Requests from different archives are never pooled.",
		tables:   []listing{{name: "comparison", title: "Matched profiles", open: true}},
	},
	{
		id: "distribution", heading: "Distributions",
		sentence: "The share of requests slower than each time. The log scale gives the tail as much room as the median.",
		figures:  []string{"distribution"},
	},
	{id: "grid", heading: "Heat map", sentence: "Where in the grid the tail is long.", figures: []string{"heat-map"}},
	{
		id: "causes", heading: "Causes",
		sentence: "Where the time goes, and what the delayed requests waited for, as read from their packets.",
		figures:  []string{"causes", "phases"},
		tables: []listing{
			{name: "causes", title: "Causes of each delay class"},
			{name: "losses", title: "What was lost, and how TCP recovered"},
		},
	},
	{id: "further", heading: "Further figures", unclaimed: true},
	{
		id: "slowest", heading: "Slowest requests",
		sentence: "Slow requests whose packets were kept, packet by packet. Times in a ladder count from the first SYN, so they leave out the client's start-up.",
		ladders:  true,
	},
	{
		id: "profiles", heading: "Profiles",
		sentence: "One row for each measured profile. Percentiles are of the time to first byte, over successes.",
		tables: []listing{{name: "profiles", title: "Every profile", open: true,
			lead: []string{"requests", "failures", "p50_ms", "p95_ms", "p99_ms", "round_trip_pct", "sub_second_pct", "one_second_pct"}}},
	},
	{
		id: "validity", heading: "Validity",
		sentence: "The lab's checks on itself: whether what happened on the wire is what the grid asked for.",
		tables:   []listing{{name: "validity", title: "Checks", open: true}},
	},
	{
		id: "departures", heading: "Departures from the paper",
		sentence: "Where this method differs from the paper's. Read these before setting a number here beside one of its own.",
		tables:   []listing{{name: "departures", title: "Method", open: true}},
	},
	{
		id: "provenance", heading: "Provenance",
		sentence: "What measured these results, as the archive recorded it.",
		tables:   []listing{{name: "provenance", title: "Software, hosts and settings"}},
	},
}
